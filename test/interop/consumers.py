#!/usr/bin/env python3
"""consumers.py MODULE numpy|torch|cupy: exchanges arrays with that library through DLPack.

MODULE is the built python_module.cpp. The exit status is 77 if the library is missing, too old, or needs a GPU.
"""

import array
import importlib
import os
import pathlib
import sys
import threading

CUDA, CUDA_HOST = 2, 3
FIRST_WITH_DLPACK_1 = {"numpy": (2, 3), "torch": (2, 9), "cupy": (14, 0)}
LENT = [[6.0 * row + column for row in range(1, 4)] for column in range(2, 6)]

sys.path.insert(0, str(pathlib.Path(sys.argv[1]).parent))
lender = importlib.import_module("lender")


class Lent:
    """What a consumer's from_dlpack takes."""

    def __init__(self, device_type, writable=False):
        self.device_type = device_type
        self.writable = writable

    def __dlpack_device__(self):
        return self.device_type, 0

    def __dlpack__(self, *, stream=None, max_version=None, dl_device=None, copy=None):
        assert max_version[0] >= 1 and not copy
        if self.device_type == CUDA_HOST:
            return lender.lend_pinned(self.writable)
        return lender.lend_device(self.writable, stream)


def borrowed(tensor, on_device):
    """The tensor's elements, as Sluice has read them."""

    def export(stream):
        return tensor.__dlpack__(stream=stream if on_device else None, max_version=(1, 0))

    return array.array("f", lender.borrow(on_device, export)).tolist()


def refusal(action):
    try:
        action()
    except (RuntimeError, ValueError) as error:
        return str(error)
    return "nothing was refused"


def check_lifetime(library, device_type):
    tensors = [library.from_dlpack(Lent(device_type))]
    assert lender.held_buffers() == 1
    dropper = threading.Thread(target=tensors.clear)
    dropper.start()
    dropper.join()
    assert lender.held_buffers() == 0

    survivor = library.from_dlpack(Lent(device_type))
    lender.restart()
    assert survivor.tolist() == LENT


def check_numpy(numpy):
    table = numpy.from_dlpack(Lent(CUDA_HOST))
    assert table.tolist() == LENT
    assert (table.dtype, table.strides, table.flags.owndata) == (numpy.float32, (4, 24), False)
    assert "read-only" in refusal(lambda: table.fill(0))

    table = numpy.from_dlpack(Lent(CUDA_HOST, writable=True))
    table *= 2
    assert borrowed(table[::2, 1:], on_device=False) == [28, 40, 32, 44]
    assert "reversed" in refusal(lambda: borrowed(table[::-1], on_device=False))
    assert "not all pinned" in refusal(lambda: borrowed(table.copy(), on_device=False))
    lender.lend_pinned(False)  # Nobody takes this capsule, so it must delete its tensor.


def check_on_device(library, on_own_stream):
    def exchange():
        table = library.from_dlpack(Lent(CUDA, writable=True))
        table *= 2
        assert borrowed(table[::2, 1:], on_device=True) == [28, 40, 32, 44]
        assert library.from_dlpack(Lent(CUDA)).tolist() == LENT

    exchange()
    with on_own_stream:
        exchange()


def main(name):
    if name != "numpy" and "sluice-sim" in os.environ.get("LD_PRELOAD", ""):
        print(f"skipped: {name} needs a GPU")
        return 77
    try:
        library = importlib.import_module(name)
    except ImportError as error:
        print(f"skipped: {error}")
        return 77
    if tuple(int(part) for part in library.__version__.split(".")[:2]) < FIRST_WITH_DLPACK_1[name]:
        print(f"skipped: {name} {library.__version__} is too old")
        return 77
    if name == "torch" and not library.cuda.is_available():
        print("skipped: this PyTorch cannot use a GPU")
        return 77

    lender.restart()
    if name == "numpy":
        check_numpy(library)
    elif name == "torch":
        check_on_device(library, library.cuda.stream(library.cuda.Stream()))
    else:
        check_on_device(library, library.cuda.Stream(non_blocking=True))
    check_lifetime(library, CUDA_HOST if name == "numpy" else CUDA)
    print(f"{name} {library.__version__} agrees")
    return 0


sys.exit(main(sys.argv[2]))

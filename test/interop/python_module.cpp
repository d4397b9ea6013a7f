// A Python module that lends and borrows arrays through DLPack, for consumers.py. It keeps to Python's stable
// interface, so that one build serves any interpreter.
#include <numeric>
#include <optional>
#include <stdexcept>
#include <tuple>
#include <vector>

#include <Python.h>

#include <sluice/dlpack.hpp>

namespace {

using sluice::Context;

std::optional<sluice::Runtime> runtime;

PyObject* into_capsule(sluice::DlpackTensor tensor) {
  // A consumer renames the capsule when it takes the tensor over.
  PyObject* const capsule = PyCapsule_New(tensor.get(), "dltensor_versioned", [](PyObject* self) {
    if (PyCapsule_IsValid(self, "dltensor_versioned") == 0) return;
    const sluice::DlpackTensor unused{
        static_cast<DLManagedTensorVersioned*>(PyCapsule_GetPointer(self, "dltensor_versioned"))};
  });
  if (capsule != nullptr) std::ignore = tensor.release();
  return capsule;
}

sluice::DlpackTensor out_of_capsule(PyObject* capsule) {
  void* const tensor = PyCapsule_GetPointer(capsule, "dltensor_versioned");
  if (tensor == nullptr) throw std::runtime_error{"this is no capsule of DLPack 1"};
  PyCapsule_SetName(capsule, "used_dltensor_versioned");
  return sluice::DlpackTensor{static_cast<DLManagedTensorVersioned*>(tensor)};
}

// The deleter of a borrowed tensor needs Python's lock, so nothing may wait for Sluice while it has that.
class Unlocked {
 public:
  Unlocked() = default;
  ~Unlocked() { PyEval_RestoreThread(state_); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  PyThreadState* state_ = PyEval_SaveThread();
};

// The numbers 0 to 29 in six columns.
sluice::Array<float, 2> numbers(Context& ctx) {
  std::vector<float> values(30);
  std::iota(values.begin(), values.end(), 0.0F);
  auto all = ctx.allocate_pitched<float>(sluice::Shape{5, 6});
  ctx.upload(values, all);
  return all;
}

sluice::DlpackAccess access_for(int writable) {
  return writable != 0 ? sluice::DlpackAccess::writable : sluice::DlpackAccess::read_only;
}

// lend_pinned(writable) and lend_device(writable, stream) give the numbers' [1:4, 2:6], transposed.
PyObject* lend_pinned(PyObject* arguments) {
  int writable = 0;
  if (PyArg_ParseTuple(arguments, "p", &writable) == 0) return nullptr;
  const auto table = runtime->enqueue(
      [](Context& ctx) { return ctx.download(numbers(ctx)).region({1, 2}, {3, 4}).transposed({1, 0}); });
  return into_capsule(sluice::to_dlpack(*runtime, table, access_for(writable)));
}

PyObject* lend_device(PyObject* arguments) {
  int writable = 0;
  PyObject* stream = nullptr;
  if (PyArg_ParseTuple(arguments, "pO", &writable, &stream) == 0) return nullptr;
  const auto table =
      runtime->enqueue([](Context& ctx) { return numbers(ctx).region({1, 2}, {3, 4}).transposed({1, 0}); });
  const sluice::DlpackAccess access = access_for(writable);
  const auto number = stream == Py_None ? std::nullopt : std::optional{PyLong_AsLongLong(stream)};
  return into_capsule(sluice::to_dlpack(*runtime, table, sluice::dlpack_stream(number), access));
}

// borrow(on_device, export) calls export(stream) for a capsule, and gives a copy of its elements as bytes.
PyObject* borrow(PyObject* arguments) {
  int on_device = 0;
  PyObject* exporter = nullptr;
  if (PyArg_ParseTuple(arguments, "pO", &on_device, &exporter) == 0) return nullptr;
  const auto copied = runtime->enqueue([&](Context& ctx) {
    const std::unique_ptr<PyObject, void (*)(PyObject*)> capsule{
        PyObject_CallFunction(exporter, "n", reinterpret_cast<Py_ssize_t>(ctx.stream())), Py_DecRef};
    if (capsule == nullptr) throw std::runtime_error{"the export failed"};
    if (on_device == 0) {
      return ctx.download(ctx.upload(
          sluice::from_dlpack<sluice::SharedHostArray<float, 2>>(ctx, out_of_capsule(capsule.get()))));
    }
    const auto image = sluice::from_dlpack<sluice::SharedArray<float, 2>>(ctx, out_of_capsule(capsule.get()));
    return ctx.download(image);
  });
  {
    const Unlocked unlocked;
    copied.wait();
    runtime->drain();
  }
  const auto elements = copied.get().flat();
  return PyBytes_FromStringAndSize(reinterpret_cast<const char*>(elements.data()),
                                   static_cast<Py_ssize_t>(elements.size_bytes()));
}

PyObject* held_buffers(PyObject* /*arguments*/) {
  std::size_t buffers = 0;
  {
    const Unlocked unlocked;
    runtime->drain();
    for (const sluice::HeldMemory& held : runtime->held_memory()) buffers += held.buffers;
  }
  return PyLong_FromSize_t(buffers);
}

// Destroys the runtime, and makes another.
PyObject* restart(PyObject* /*arguments*/) {
  {
    const Unlocked unlocked;
    runtime.emplace();
  }
  return Py_BuildValue("");
}

template <PyObject* (*Function)(PyObject*)>
PyObject* catching(PyObject* /*module*/, PyObject* arguments) try {
  return Function(arguments);
} catch (const std::exception& error) {
  if (PyErr_Occurred() == nullptr) PyErr_SetString(PyExc_RuntimeError, error.what());
  return nullptr;
}

PyMethodDef functions[] = {{"lend_pinned", catching<lend_pinned>, METH_VARARGS, nullptr},
                           {"lend_device", catching<lend_device>, METH_VARARGS, nullptr},
                           {"borrow", catching<borrow>, METH_VARARGS, nullptr},
                           {"held_buffers", catching<held_buffers>, METH_VARARGS, nullptr},
                           {"restart", catching<restart>, METH_VARARGS, nullptr},
                           {}};
PyModuleDef definition{
    PyModuleDef_HEAD_INIT, "lender", nullptr, -1, functions, nullptr, nullptr, nullptr, nullptr};

}  // namespace

PyMODINIT_FUNC PyInit_lender() {  // NOLINT(readability-identifier-naming): Python asks for this name.
  return PyModule_Create(&definition);
}

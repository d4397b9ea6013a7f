// Passes by exiting with 0. A kernel cache in a global must survive a fork, and an end of main that comes in
// the middle of a compile.

#include <chrono>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include <sluice_sim/control.hpp>

#include "jit/answer.hpp"
#include "jit/support.hpp"

namespace {

// Made first, so destroyed last.
struct CallWatch {
  ~CallWatch() {
    // Time for a compile that was not waited for to trip over what the exit handlers have destroyed.
    std::this_thread::sleep_for(std::chrono::milliseconds{300});
    if (!sluice_sim::active() || sluice_sim::calls("cudaLibraryUnload") == 0) return;
    std::fputs("a module was unloaded after main\n", stderr);
    std::_Exit(1);
  }
} watch;

std::optional<sluice::Runtime> runtime;
std::optional<sluice::KernelCache> kernels;
sluice::Kernel kernel;
thread_local sluice::Kernel threads_kernel;

bool child_is_refused(const sluice::KernelSource& source) {
  try {
    kernels->get(0, source, "answer");
    return false;
  } catch (const sluice::Error& error) {
    kernels->trim();
    kernels.reset();
    kernel = threads_kernel = {};
    return error.kind() == sluice::ErrorKind::forked;
  }
}

}  // namespace

int main() {
  const sluice::KernelSource source{jit_test::answer_kernel("42")};
  threads_kernel = {};
  kernels.emplace(runtime.emplace(), sluice::CacheOptions{.stores = {}});
  kernel = threads_kernel = kernels->get_async(0, source, "answer").get();
  if (jit_test::run_child([&] { return child_is_refused(source); }) != 0) return 2;
  if (jit_test::answer_of(*runtime, kernel) != 42) return 3;
  runtime->drain();
  const sluice::KernelSource slow{"#include <cuda/std/complex>\n" + jit_test::answer_kernel("1")};
  static_cast<void>(kernels->get_async(0, slow, "answer").wait_for(std::chrono::milliseconds{200}));
  if (sluice_sim::active()) sluice_sim::set_unloading();
  return 0;
}

// Passes by exiting with 0. A kernel cache in a global must survive a fork, and an end of main that comes in
// the middle of a compile.

#include <atomic>
#include <cstdint>
#include <cstdio>
#include <cstdlib>
#include <optional>
#include <thread>

#include <dlfcn.h>
#include <nvrtc.h>

#include <sluice/core/process.hpp>
#include <sluice_sim/control.hpp>

#include "jit/answer.hpp"
#include "jit/support.hpp"

namespace {

enum class CompileState : std::uint8_t { unwatched, expected, begun, ended };
std::atomic<CompileState> compile_state{CompileState::unwatched};

// Made first, so destroyed last.
struct CallWatch {
  ~CallWatch() {
    if (compile_state == CompileState::begun) {
      std::fputs("the exit did not wait for a compile\n", stderr);
      std::_Exit(1);
    }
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

// Stands in front of NVRTC's, to keep the expected compile from starting until the exit has.
// NOLINTNEXTLINE(readability-inconsistent-declaration-parameter-name)
nvrtcResult nvrtcCompileProgram(nvrtcProgram program, int count, const char* const* options) {
  const auto real = reinterpret_cast<decltype(&nvrtcCompileProgram)>(dlsym(RTLD_NEXT, "nvrtcCompileProgram"));
  if (compile_state != CompileState::expected) return real(program, count, options);
  compile_state = CompileState::begun;
  while (sluice::cuda_allowed()) std::this_thread::yield();
  const nvrtcResult result = real(program, count, options);
  compile_state = CompileState::ended;
  return result;
}

int main() {
  const sluice::KernelSource source{jit_test::answer_kernel("42")};
  threads_kernel = {};
  kernels.emplace(runtime.emplace(), sluice::KernelCacheOptions{.stores = {}});
  kernel = threads_kernel = kernels->get_async(0, source, "answer").get();
  if (jit_test::run_child([&] { return child_is_refused(source); }) != 0) return 2;
  if (jit_test::answer_of(*runtime, kernel) != 42) return 3;
  runtime->drain();
  compile_state = CompileState::expected;
  kernels->get_async(0, sluice::KernelSource{jit_test::answer_kernel("1")}, "answer");
  while (compile_state != CompileState::begun) std::this_thread::yield();
  if (sluice_sim::active()) sluice_sim::set_unloading();
  return 0;
}

#pragma once

#include <algorithm>
#include <array>
#include <atomic>
#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string_view>

namespace null_cuda {

inline constexpr auto call_names = std::to_array<std::string_view>({
    "cuCtxGetCurrent",
    "cuCtxSetCurrent",
    "cudaDeviceGetAttribute",
    "cudaDeviceGetMemPool",
    "cudaDeviceGetStreamPriorityRange",
    "cudaEventCreateWithFlags",
    "cudaEventDestroy",
    "cudaEventQuery",
    "cudaEventRecord",
    "cudaEventSynchronize",
    "cudaFree",
    "cudaFreeAsync",
    "cudaFreeHost",
    "cudaFuncGetAttributes",
    "cudaFuncGetParamInfo",
    "cudaGetDevice",
    "cudaGetDeviceCount",
    "cudaGetDriverEntryPointByVersion",
    "cudaGetLastError",
    "cudaGraphDestroy",
    "cudaGraphExecDestroy",
    "cudaGraphGetNodes",
    "cudaGraphInstantiate",
    "cudaGraphLaunch",
    "cudaHostAlloc",
    "cudaLaunchKernel",
    "cudaLibraryGetKernel",
    "cudaLibraryLoadData",
    "cudaLibraryUnload",
    "cudaMalloc",
    "cudaMallocAsync",
    "cudaMemGetInfo",
    "cudaMemPoolTrimTo",
    "cudaMemcpyAsync",
    "cudaMemsetAsync",
    "cudaPeekAtLastError",
    "cudaPointerGetAttributes",
    "cudaSetDevice",
    "cudaStreamBeginCapture",
    "cudaStreamCreateWithFlags",
    "cudaStreamCreateWithPriority",
    "cudaStreamDestroy",
    "cudaStreamEndCapture",
    "cudaStreamIsCapturing",
    "cudaStreamQuery",
    "cudaStreamSynchronize",
    "cudaStreamWaitEvent",
    "cudaThreadExchangeStreamCaptureMode",
    "cufftCreate",
    "cufftDestroy",
    "cufftMakePlanMany64",
    "cufftSetAutoAllocation",
    "cufftSetStream",
    "cufftSetWorkArea",
});

/// What a call costs the host in the model of a driver. docs/performance.md gives the sources.
consteval std::chrono::nanoseconds cost_of(std::string_view call) {
  using namespace std::chrono_literals;
  if (call == "cudaLaunchKernel" || call == "cudaMemcpyAsync" || call == "cudaMemsetAsync") return 1570ns;
  if (call == "cudaGraphLaunch") return 5600ns;
  if (call.ends_with("Query") || call.ends_with("Synchronize")) return 1000ns;
  if (call == "cudaStreamWaitEvent") return 250ns;
  if (call == "cudaEventRecord") return 240ns;
  if (call == "cudaSetDevice") return 120ns;
  return 0ns;
}

/// A name that is not in the list does not compile.
struct Call {
  consteval Call(const char* name)
      : index{static_cast<std::size_t>(std::ranges::find(call_names, name) - call_names.begin())},
        cost{cost_of(name)} {
    static_cast<void>(call_names.at(index));
  }
  std::size_t index;
  std::chrono::nanoseconds cost;
};

/// Only one thread writes it, which needs no locked instruction. It has no constructor, since malloc counts
/// before any has run.
class Counter {
 public:
  std::int64_t add(std::int64_t amount = 1) noexcept {
    const std::int64_t sum = get() + amount;
    std::atomic_ref{value_}.store(sum, std::memory_order_relaxed);
    return sum;
  }
  [[nodiscard]] std::int64_t get() const noexcept {
    return std::atomic_ref{value_}.load(std::memory_order_relaxed);
  }

 private:
  mutable std::int64_t value_;
};

struct alignas(128) ThreadCounters {
  std::array<Counter, call_names.size()> calls;
  Counter allocations;
};

[[gnu::tls_model("initial-exec")]] inline thread_local constinit ThreadCounters* own_counters = nullptr;

[[gnu::cold, gnu::visibility("hidden")]] ThreadCounters& claim_counters() noexcept;

inline ThreadCounters& counters() noexcept {
  return own_counters != nullptr ? *own_counters : claim_counters();
}

[[gnu::visibility("hidden")]] inline constinit std::atomic<bool> charging{false};

/// Keeps the processor busy for `cost`.
[[gnu::visibility("hidden")]] void charge(std::chrono::nanoseconds cost) noexcept;

/// Gives 0, which is success in each of NVIDIA's result types.
template <class Result>
Result count(Call call) noexcept {
  counters().calls[call.index].add();
  if (call.cost.count() > 0 && charging.load(std::memory_order_relaxed)) charge(call.cost);
  return Result{};
}

}  // namespace null_cuda

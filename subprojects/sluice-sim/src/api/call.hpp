#pragma once

#include <cstdint>
#include <type_traits>

#include <cuda_runtime_api.h>

#include "simulator.hpp"

namespace sluice::sim {

/// How much must be in working order for a call to succeed.
enum class Needs {
  nothing,  ///< Cannot fail, unless a fault names it.
  runtime,  ///< Asks about the machine or the thread; works after a device fault.
  device,   ///< Fails after a device fault.
  context,  ///< The same, and gives the thread its current device's context.
};

/// What the rules common to all calls must know about one.
struct Call {
  const char* name;
  Needs needs = Needs::context;
  bool unsafe_in_capture = false;
  bool may_synchronize = false;
  std::uint64_t releases = 0;  ///< The handle or address that the call gives back.
};

using Body = cudaError_t (*)(const void* closure, Simulator& sim);

/// Counts the call, applies faults, and runs `body` under the simulator's lock.
Refusal dispatch(const Call& call, Body body, const void* closure) noexcept;

template <class Function>
Refusal attempt(const Call& call, const Function& function) {
  const Body body = [](const void* closure, Simulator& sim) {
    const auto& run = *static_cast<const Function*>(closure);
    if constexpr (std::is_void_v<decltype(run(sim))>) {
      run(sim);
      return cudaSuccess;
    } else {
      return run(sim);
    }
  };
  return dispatch(call, body, &function);
}

/// Runs `function` under the simulator's lock, for an entry point that is no CUDA call.
template <class Function>
auto locked(const Function& function) {
  Simulator& sim = Simulator::instance();
  const std::lock_guard lock{sim.mutex};
  return function(sim);
}

/// Notes a failure as the thread's last error.
cudaError_t remember(cudaError_t error);

/// The whole of a runtime call. `function` takes the simulator, and returns nothing or an error.
template <class Function>
cudaError_t call(const Call& call, const Function& function) {
  return remember(attempt(call, function).error);
}

}  // namespace sluice::sim

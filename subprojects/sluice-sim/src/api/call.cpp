#include "api/call.hpp"

#include <new>

namespace sluice::sim {
namespace {

/// The name as written in source, without a suffix that a header's macro added.
std::string_view source_name(std::string_view name) { return name.substr(0, name.find("_v")); }

void apply_faults(Simulator& sim, const Call& call, std::string_view name) {
  std::optional<ArmedFault> fired;
  for (ArmedFault& fault : sim.armed_faults) {
    if (fault.call.empty() ? call.needs == Needs::nothing : fault.call != name) continue;
    if (fault.nth > 1) {
      --fault.nth;
    } else if (!fired && fault.times > 0) {
      --fault.times;
      fired = fault;
    }
  }
  if (!fired) return;
  std::erase_if(sim.armed_faults, [](const ArmedFault& fault) { return fault.times == 0; });
  sim.history.failed_call = name;
  const auto error = static_cast<cudaError_t>(fired->error);
  if (fired->sticky) {
    sim.raise_fault(error);
    sim.scheduler.wait_for_slice();
  }
  throw Refusal{error, fired->fft_error};
}

void require_runtime(Simulator& sim) {
  require(!sim.finished && !sim.settings.unloading, cudaErrorCudartUnloading);
  require(!sim.forked, cudaErrorInitializationError);
  require(sim.settings.driver_version != 0, cudaErrorInsufficientDriver);
  sim.initialized = true;
  require(!sim.devices.empty(), cudaErrorNoDevice);
}

void refuse_in_callback(Simulator& sim, const Call& call) {
  const Label* callback = this_thread().callback;
  if (callback == nullptr) return;
  sim.findings.report("call-in-callback",
                      call.name + (" was called inside the function queued by " + callback->describe()));
  throw Refusal{cudaErrorNotPermitted};
}

void refuse_during_captures(Simulator& sim) {
  const cudaStreamCaptureMode mode = this_thread().capture_mode;
  if (mode == cudaStreamCaptureModeRelaxed) return;
  sim.forbid_captures([&](const Capture& capture) {
    return capture.on_this_thread()
               ? capture.mode != cudaStreamCaptureModeRelaxed
               : capture.mode == cudaStreamCaptureModeGlobal && mode == cudaStreamCaptureModeGlobal;
  });
}

void admit(Simulator& sim, const Call& call) {
  ThreadState& thread = this_thread();
  thread.call = call.name;
  if (thread.resets_seen != sim.resets) thread.last_error = cudaSuccess;
  thread.resets_seen = sim.resets;
  const std::string_view name = source_name(call.name);
  if (!thread.exempt) ++sim.history.calls[name];
  refuse_in_callback(sim, call);
  if (call.needs != Needs::nothing) require_runtime(sim);
  if (call.needs == Needs::context && !thread.exempt) sim.scheduler.pass_driver_lock();
  if (!thread.exempt) apply_faults(sim, call, name);
  if (call.needs >= Needs::device) require(sim.sticky_error == cudaSuccess, sim.sticky_error);
  if (call.needs == Needs::context) sim.activate(sim.current_device());
  if (call.unsafe_in_capture) refuse_during_captures(sim);
  if (call.may_synchronize) sim.may_synchronize(thread.device);
}

}  // namespace

Refusal dispatch(const Call& call, Body body, const void* closure) noexcept {
  Simulator& sim = Simulator::instance();
  const std::lock_guard lock{sim.mutex};
  try {
    admit(sim, call);
    const cudaError_t result = body(closure, sim);
    if (call.needs >= Needs::device) sim.scheduler.throttle();
    return {result};
  } catch (const Refusal& refusal) {
    if (call.releases != 0) sim.uncounted.insert(call.releases);
    return refusal;
  } catch (const std::bad_alloc&) {
    return {cudaErrorMemoryAllocation};
  } catch (const std::exception& error) {
    sim.findings.report("unsupported", call.name + std::string{" cannot be simulated: "} + error.what());
    return {cudaErrorUnknown};
  }
}

cudaError_t remember(cudaError_t error) {
  if (error != cudaSuccess && error != cudaErrorNotReady) this_thread().last_error = error;
  return error;
}

}  // namespace sluice::sim

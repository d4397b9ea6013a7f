// The other side of <sluice_sim/control.hpp>, and of the stubs for calls that are not simulated.
#include <cstring>

#include <sluice_sim/detail/controls.hpp>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

using sluice_sim::detail::Setting;

std::uint64_t calls(const char* name) {
  return locked([&](Simulator& sim) {
    std::uint64_t total = 0;
    for (const auto& [call, count] : sim.history.calls) total += name == nullptr || call == name ? count : 0;
    return total;
  });
}

/// Fills as much of the structure as the program's header knew of.
void live(sluice_sim::Live* out, std::size_t size) {
  const sluice_sim::Live all = locked([](Simulator& sim) { return sim.live(); });
  std::memcpy(static_cast<void*>(out), &all, std::min(size, sizeof all));
}

bool has_context(int device) {
  return locked([&](Simulator& sim) {
    return std::ranges::any_of(sim.devices,
                               [&](const Device& each) { return each.index == device && each.has_context; });
  });
}

void fail(const char* call, std::uint64_t nth, std::uint64_t times, int error, int fft_error, bool sticky) {
  locked([&](Simulator& sim) { sim.armed_faults.push_back({call, nth, times, error, fft_error, sticky}); });
}

const char* failed_call() {
  thread_local std::array<char, 128> name;
  name = {};
  locked([&](Simulator& sim) { sim.history.failed_call.copy(name.data(), name.size() - 1); });
  return name.data();
}

void raise_fault(int error) {
  locked([&](Simulator& sim) {
    if (sim.forked) return;
    sim.raise_fault(static_cast<cudaError_t>(error));
    sim.scheduler.wait_for_slice();
  });
}

void set(Setting setting, std::uint64_t value, int device) {
  locked([&](Simulator& sim) {
    for (Device& each : sim.devices) {
      if (setting == Setting::memory_size && each.index == device) each.memory = value;
    }
    if (setting == Setting::unloading) sim.settings.unloading = value != 0;
    if (setting == Setting::driver_version) sim.settings.driver_version = static_cast<int>(value);
    if (setting == Setting::strict_free) sim.settings.strict_free = value != 0;
    if (setting == Setting::strict_capture) sim.settings.strict_capture = value != 0;
    if (setting == Setting::hardware_queues) sim.settings.hardware_queues = value;
    if (setting == Setting::driver_lock) sim.settings.driver_lock = value != 0;
    if (setting == Setting::fft_default_stream) sim.settings.planning_uses_default_stream = value != 0;
    if (setting == Setting::reuse) sim.settings.reuse = value != 0;
    if (setting == Setting::hidden_synchronization) sim.settings.hidden_synchronization = value != 0;
  });
}

void take_findings(void (*receive)(void* to, const char* kind, const char* text), void* to) {
  for (const auto& entry : locked([](Simulator& sim) { return sim.findings.take(); })) {
    receive(to, entry.kind, entry.text.c_str());
  }
}

void reset() {
  locked([](Simulator& sim) {
    sim.settings = sim.options.settings;
    for (std::size_t i = 0; i < sim.devices.size(); ++i)
      sim.devices[i].memory = sim.options.devices[i].memory;
    sim.armed_faults.clear();
    sim.sticky_error = cudaSuccess;
    sim.history = {};
    ++sim.resets;
  });
}

}  // namespace

extern "C" {

extern const sluice_sim::detail::Controls sluice_sim_controls_v1;
const sluice_sim::detail::Controls sluice_sim_controls_v1{
    .calls = calls,
    .live = [](sluice_sim::Live* out) { live(out, offsetof(sluice_sim::Live, graphs)); },
    .has_context = has_context,
    .used_legacy_stream =
        [] { return locked([](Simulator& sim) { return sim.history.used_legacy_stream; }); },
    .used_device_sync = [] { return locked([](Simulator& sim) { return sim.history.used_device_sync; }); },
    .fail = fail,
    .failed_call = failed_call,
    .raise_fault = raise_fault,
    .set = set,
    .take_findings = take_findings,
    .reset = reset,
    .exempt_this_thread = [](bool on) { this_thread().exempt = on; },
    .live_sized = live,
};

int refuse_unsupported_call(const char* name) {
  const Refusal refusal = attempt({name, Needs::nothing}, [&](Simulator& sim) {
    sim.unsupported(
        name + std::string{" is not simulated; run this on a GPU, or skip it when sluice_sim::active()"});
  });
  constexpr int cufft_not_supported = 16;
  return std::string_view{name}.starts_with("cufft") ? cufft_not_supported : remember(refusal.error);
}

}  // extern "C"
}  // namespace sluice::sim

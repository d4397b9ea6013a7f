#include "runtime/observe/observer.hpp"

#include <cstdlib>
#include <string_view>

namespace sluice::detail {
namespace {

bool environment_synchronizes() {
  const char* const set = std::getenv("SLUICE_SYNCHRONIZE");
  const std::string_view value = set != nullptr ? set : "";
  if (!value.empty() && value != "0" && value != "1") {
    raise(ErrorKind::invalid_argument, "SLUICE_SYNCHRONIZE is '{}', but must be 0 or 1", value);
  }
  return value == "1";
}

}  // namespace

std::unique_ptr<Observer> Observer::make(const ObserveOptions& options, Health& health) {
  const bool profile = options.profile || !options.trace.empty();
  const bool nvtx = options.nvtx.value_or(Nvtx::tool_attached());
  const bool synchronize = options.synchronize ? *options.synchronize : environment_synchronizes();
  if (!profile && !nvtx && !synchronize) return nullptr;
  auto observer = std::make_unique<Observer>(health);
  observer->profiling_ = profile;
  if (!options.trace.empty()) observer->trace_.emplace(options.trace);
  if (nvtx) observer->nvtx_.emplace();
  if (synchronize) observer->synchronizer_.emplace(health);
  return observer;
}

DeviceClock& Observer::clock(int device) {
  const std::scoped_lock lock{mutex_};
  return clocks_[device];
}

void Observer::complain(const std::exception_ptr& error) noexcept {
  // A fault is news that the scopes and the watcher bring.
  if (is_device_fault(error) || complained_.exchange(true)) return;
  or_report([&] { raise(ErrorKind::cuda, "some device work could not be timed: {}", describe(error)); });
}

void Observer::flush_trace() noexcept {
  if (trace_) trace_->flush();
}

void Observer::end_trace() noexcept {
  if (trace_) trace_->end();
}

void Observer::close() noexcept {
  for (auto& entry : clocks_) {
    if (entry.second.has_events()) attempt_on(entry.first, [&] { entry.second.destroy_events(); });
  }
  end_trace();
}

}  // namespace sluice::detail

#include "observe/observer.hpp"

#include <string_view>

#include "core/switches.hpp"
#include "observe/probe.hpp"

namespace sluice::detail {

std::unique_ptr<RuntimeHooks> RuntimeHooks::make(const ObserveOptions& options, Health& health) {
  const ObserveOptions chosen{.profile = options.profile || !options.trace.empty(),
                              .trace = options.trace,
                              .nvtx = options.nvtx.value_or(Nvtx::tool_attached()),
                              .synchronize = turned_on(options.synchronize, "SLUICE_SYNCHRONIZE"),
                              .check = turned_on(options.check, "SLUICE_CHECK")};
  if (!chosen.profile && !*chosen.nvtx && !*chosen.synchronize && !*chosen.check) return nullptr;
  return std::make_unique<Observer>(chosen, health);
}

Observer::Observer(const ObserveOptions& options, Health& health)
    : health_{health}, profiling_{options.profile} {
  if (!options.trace.empty()) trace_.emplace(options.trace);
  if (*options.check) checker_.emplace();
  if (*options.nvtx) nvtx_.emplace();
  if (*options.synchronize) synchronizer_.emplace(health);
}

std::unique_ptr<ScopeHooks> Observer::scope_opened(Account& account, std::string_view name,
                                                   const ScopeInfo& info) {
  if (!profiling_ && !nvtx_ && !synchronizer_) return nullptr;
  return std::make_unique<Probe>(*this, account, name, info);
}

DeviceClock& Observer::clock(int device) {
  const std::scoped_lock lock{mutex_};
  return clocks_.try_emplace(device, device, health_).first->second;
}

void Observer::complain(const std::exception_ptr& error) noexcept {
  // A fault is news that the scopes and the watcher bring.
  if (is_device_fault(error) || complained_.exchange(true)) return;
  or_report([&] { raise(ErrorKind::cuda, "some device work could not be timed: {}", describe(error)); });
}

void Observer::drained() noexcept {
  if (trace_) trace_->flush();
}

void Observer::abandoned() noexcept {
  if (trace_) trace_->end();
}

void Observer::closed() noexcept {
  for (auto& entry : clocks_) entry.second.close();
  if (trace_) trace_->end();
}

}  // namespace sluice::detail

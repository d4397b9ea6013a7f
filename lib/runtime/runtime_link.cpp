#include <utility>

#include <sluice/runtime/runtime.hpp>

#include "runtime/core.hpp"

namespace sluice {

RuntimeLink::RuntimeLink(const Runtime& runtime) noexcept : core_{runtime.core_} {}

void RuntimeLink::attach(std::weak_ptr<Resource> resource) const { core_->attach(std::move(resource)); }

void RuntimeLink::defer(Task& task) const noexcept {
  if (detail::process_running()) core_->services().defer(task);
}

void RuntimeLink::reclaim(int device, std::size_t bytes) const {
  static_cast<void>(core_->devices().streams(device));
  core_->reclaim(core_->memory(device), bytes);
}

void RuntimeLink::require_usable() const { core_->health().require_usable(); }

bool RuntimeLink::faulted() const noexcept { return core_->health().faulted(); }

const std::vector<int>& RuntimeLink::devices() const noexcept { return core_->devices().ids(); }

std::shared_ptr<Executor> RuntimeLink::executor() const noexcept { return core_->executor(); }

}  // namespace sluice

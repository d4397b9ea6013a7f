#include <utility>

#include <sluice/runtime/runtime.hpp>

#include "runtime/scope.hpp"

namespace sluice {

RuntimeLink::RuntimeLink(const Runtime& runtime) noexcept : state_{runtime.state_} {}

void RuntimeLink::attach(std::weak_ptr<Resource> resource) const { state_->attach(std::move(resource)); }

void RuntimeLink::defer(Task& task) const noexcept {
  if (detail::process_running()) state_->memory().services().defer(task);
}

void RuntimeLink::reclaim(int device, std::size_t bytes) const {
  static_cast<void>(state_->devices().streams(device));
  detail::MemoryManager& memory = state_->memory();
  memory.make_room_for_others(memory.pool_of(device), bytes, detail::Scope::requester_here(*state_));
}

void RuntimeLink::require_usable() const { state_->health().require_usable(); }

bool RuntimeLink::faulted() const noexcept { return state_->health().faulted(); }

const std::vector<int>& RuntimeLink::devices() const noexcept { return state_->devices().ids(); }

std::shared_ptr<Executor> RuntimeLink::executor() const noexcept { return state_->executor(); }

}  // namespace sluice

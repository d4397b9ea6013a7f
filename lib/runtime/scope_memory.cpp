// The memory that a Scope allocates, uses and drops.
#include <utility>

#include "runtime/capture.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

// A scope outside a pipeline joins the users only once it may hold memory.
MemoryUser& Scope::memory_user() noexcept {
  if (owner_.frame != nullptr) return *owner_.frame;
  if (!own_user_) state_.memory().users().add(own_user_.emplace());
  return *own_user_;
}

Requester Scope::requester() noexcept {
  auto* const outer = static_cast<Scope*>(outer_);
  const bool inside_a_holder =
      outer != nullptr && &outer->state_ == &state_ && outer->requester().holds_memory();
  return {&memory_user(), &blocks_, stream_, inside_a_holder};
}

Requester Scope::requester_here(const RuntimeState& state) noexcept {
  auto* const scope = static_cast<Scope*>(this_thread.keeper);
  return scope != nullptr && &scope->state_ == &state ? scope->requester() : Requester{};
}

Storage Scope::allocate(Space space, std::size_t bytes) {
  require_open();
  Stream* const on_stream = space == Space::device ? &stream() : nullptr;
  const int on_device = on_stream != nullptr ? on_stream->device() : Storage::host;
  if (bytes == 0) return {{}, nullptr, 0, on_device};
  if (capture_ != nullptr) return hand_out(capture_->allocate(space, bytes, account()), bytes, on_device);
  MemoryManager& memory = state_.memory();
  MemoryPool& pool = on_stream != nullptr ? memory.pool_of(on_device) : memory.pinned_pool();
  const Request request{bytes, on_stream, account(),
                        owner_.frame != nullptr ? owner_.frame->tally.get() : nullptr};
  blocks_.reserve_one();
  return hand_out(memory.allocate(pool, request, requester()), bytes, on_device);
}

Storage Scope::adopt(Space space, void* data, std::size_t bytes, std::function<void()> deleter) {
  require_open();
  refuse_in_capture("adopt memory");
  const int on_device = space == Space::device ? stream().device() : Storage::host;
  MemoryPool& pool =
      space == Space::device ? state_.memory().pool_of(on_device) : state_.memory().pinned_pool();
  blocks_.reserve_one();
  return hand_out(pool.adopt(data, {bytes, nullptr, account()}, std::move(deleter)), bytes, on_device);
}

Storage Scope::hand_out(Block& block, std::size_t bytes, int device) {
  keep(block);
  Storage storage{Ref<Counted>{&block}, block.data, bytes, device};
  if (device == Storage::host && state_.checks() != nullptr) storage.set_checked();
  return storage;
}

bool Scope::has_arrived(const void* first, std::size_t bytes) noexcept {
  CheckHooks* const checks = state_.checks();
  return checks == nullptr || checks->has_arrived({static_cast<const std::byte*>(first), bytes});
}

void Scope::use(Block& block) {
  require_open();
  if (capture_ != nullptr) return capture_->keep(block);
  if (!block.earlier_uses.complete()) throw std::bad_alloc{};
  blocks_.reserve_one();
  owner_.work.holds.reserve_one();
  keep(block);
  for (const Point point : block.earlier_uses) wait_on_any_stream(point);
}

void Scope::keep(Counted& object) noexcept {
  auto& block = static_cast<Block&>(object);
  if (capture_ != nullptr) {
    capture_->keep(block);
  } else if (block.pool().serves(state_.devices())) {
    blocks_.keep(block);
    if (owner_.frame == nullptr) memory_user().kept_bytes += block.size;
    needs_event_ = needs_event_ || !block.reusable();  // It is to be freed as soon as its work ends.
  } else {
    // Another runtime's pool cannot keep points on this one's streams.
    owner_.work.holds.keep(block);
    needs_event_ = true;
  }
}

void Scope::recycle(const Counted* only) {
  require_open();
  if (capture_ != nullptr) return capture_->recycle(only);
  blocks_.recycle(stream_, only);
}

void Scope::hold(Counted& object, bool promptly) {
  require_open();
  if (capture_ != nullptr) return capture_->hold(object);
  owner_.work.holds.hold(object);
  owner_.work.may_free_memory = true;
  needs_event_ = needs_event_ || promptly;
}

}  // namespace sluice::detail

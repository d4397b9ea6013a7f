#include <utility>

#include <sluice/runtime/runtime.hpp>

#include "core/thread.hpp"
#include "runtime/scope.hpp"

namespace sluice {

using detail::RuntimeState;

Runtime::Runtime(RuntimeOptions options) : state_{std::make_shared<RuntimeState>(std::move(options))} {}

Runtime::~Runtime() {
  bool closed = false;
  if (detail::process_running()) {
    detail::or_report([&] {
      if (detail::inside_library()) {
        // This thread is among the things to wait for, and nobody is left to join another.
        detail::start_thread("sluice-closer", [state = state_] {
          detail::or_report([&] { state->close(); });
        }).detach();
      } else {
        state_->close();
      }
      closed = true;
    });
  }
  if (closed) return;
  if (detail::RuntimeHooks* const hooks = state_->hooks()) hooks->abandoned();
  detail::leak(std::move(state_));
}

detail::Storage Runtime::allocate_pinned(std::size_t count, std::size_t size) {
  const RuntimeState::Entry entry{*state_};
  const std::size_t bytes = detail::byte_count(count, size);
  if (bytes == 0) return {};
  detail::MemoryManager& memory = state_->memory();
  detail::Block& block =
      memory.allocate(memory.pinned_pool(), {bytes, nullptr, state_->ledger().open("allocate_host")},
                      detail::Scope::requester_here(*state_));
  return {Ref<Counted>{&block}, block.data, bytes, detail::Storage::host};
}

detail::Storage Runtime::adopt_pinned(void* data, std::size_t count, std::size_t size,
                                      std::function<void()> deleter) {
  const RuntimeState::Entry entry{*state_};
  const std::size_t bytes = detail::byte_count(count, size);
  detail::require_pinned(state_->devices().first(), data, bytes);
  detail::Block& block = state_->memory().pinned_pool().adopt(
      data, {bytes, nullptr, state_->ledger().open("adopt_host")}, std::move(deleter));
  return {Ref<Counted>{&block}, block.data, bytes, detail::Storage::host};
}

StreamLease Runtime::lease_stream(int device, Priority priority) {
  const RuntimeState::Entry entry{*state_};
  return StreamLease{detail::passkey, state_->devices().streams(device).acquire(priority)};
}

const std::vector<int>& Runtime::devices() const noexcept { return state_->devices().ids(); }

const std::string& Runtime::why_no_devices() const noexcept { return state_->devices().why_none(); }

std::shared_ptr<Executor> Runtime::executor() const noexcept { return state_->executor(); }

void Runtime::warm_up(std::size_t scopes) {
  const RuntimeState::Entry entry{*state_};
  for (const int device : devices()) {
    detail::StreamPool& streams = state_->devices().streams(device);
    streams.warm_up(scopes);
    streams.events().warm_up(scopes);
    const DeviceGuard guard{device};
    check(detail::load_copy_kernel(), "loading the kernel of copies and fills");
  }
  state_->futures().warm_up(scopes);
}

void Runtime::warm_up_buffers(Space space, std::size_t bytes, std::size_t count) {
  const RuntimeState::Entry entry{*state_};
  detail::MemoryManager& memory = state_->memory();
  if (space == Space::host) return memory.warm_up(memory.pinned_pool(), bytes, count);
  for (const int device : devices()) memory.warm_up(memory.pool_of(device), bytes, count);
}

void Runtime::drain() { state_->drain(); }

void Runtime::trim() { state_->trim(); }

std::vector<HeldMemory> Runtime::close() {
  detail::require_cuda_allowed();
  state_->close();
  return held_memory();
}

std::vector<PoolStats> Runtime::pool_stats() const { return state_->pool_stats(); }

std::vector<HeldMemory> Runtime::held_memory() const { return state_->held_memory(); }

}  // namespace sluice

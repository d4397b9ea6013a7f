#include "memory/block.hpp"

#include "core/this_thread.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

Block::Block() {
  Index one{this};
  index_node = one.extract(one.begin());
}

void Block::unreferenced() noexcept {
  if (!process_running()) return;
  // A scope that queued nothing may have taken a drop that was meant for the one around it.
  if (Keeper* const keeper = this_thread.keeper) {
    keeper->keep(*this);
  } else {
    pool().put(*this);
  }
}

// A scope may drop memory that it moved out of a product, or out of its producer's state, with kernels still
// queued on it. So a drop counts as a use by the scope that is open on this thread.
void Storage::leave_to_open_scope() noexcept {
  Keeper* const keeper = this_thread.keeper;
  if (keeper != nullptr && process_running()) keeper->keep(*block_);
}

void Storage::forget_block() noexcept {
  leave_to_open_scope();
  block_ = {};
}

void Storage::release() {
  if (block_ && process_running()) block_of(*this)->pool().add_all_queued_work(*block_of(*this));
  *this = Storage{{}, nullptr, 0, device_};
  released_ = true;
}

bool Storage::has_arrived(const void* first, std::size_t bytes) noexcept {
  Keeper* const keeper = this_thread.keeper;
  return keeper == nullptr || !process_running() || keeper->has_arrived(first, bytes);
}

void Storage::refuse_early_read() {
  raise(
      ErrorKind::invalid_use,
      "'{}' reads a download before it has arrived: declare it with consumes_on_host, or wait for its future",
      this_thread.keeper->name());
}

void Storage::refuse_released() { raise(ErrorKind::invalid_use, "this buffer was released"); }

}  // namespace sluice::detail

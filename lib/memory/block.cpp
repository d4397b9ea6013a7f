#include "memory/block.hpp"

#include "core/hold_list.hpp"
#include "core/this_thread.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

void Block::unreferenced() noexcept {
  if (!process_running()) return;
  // A scope that has just ended may have taken a drop that was meant for the one around it.
  if (HoldList* const scope = this_thread.open_scope) {
    scope->keep(*this);
  } else {
    pool->put(*this);
  }
}

void Block::run() noexcept {
  const std::shared_ptr<MemoryPool> owner = pool;
  owner->free(*this);
}

// A scope may drop memory that it moved out of a product, or out of its producer's state, with kernels still
// queued on it. Whoever else refers to it, such as the scope that allocated it, may end first.
void Storage::leave_to_open_scope() noexcept {
  HoldList* const scope = this_thread.open_scope;
  if (scope != nullptr && process_running()) scope->keep(*block_);
}

void Storage::release() {
  if (block_ && process_running()) {
    static_cast<Block&>(*block_).pool->services().devices.hold_until_drained(*block_);
  }
  *this = Storage{{}, nullptr, 0, device_};
  released_ = true;
}

void Storage::refuse_released() { raise(ErrorKind::invalid_use, "this buffer was released"); }

}  // namespace sluice::detail

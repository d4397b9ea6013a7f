#include "memory/block.hpp"

#include "core/hold_list.hpp"
#include "core/this_thread.hpp"
#include "memory/memory_pool.hpp"

namespace sluice::detail {

void Block::unreferenced() noexcept {
  if (!process_running()) return;
  // A scope may drop memory that it moved out of a product, or out of its producer's state, with kernels
  // still queued on it.
  if (HoldList* const scope = this_thread.open_scope) {
    or_report([&] { scope->hold(*this); });
  } else {
    pool->put(*this);
  }
}

void Block::run() noexcept {
  const std::shared_ptr<MemoryPool> owner = pool;
  owner->free(*this);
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

#include "memory/give_up.hpp"

#include <sluice/memory/parts.hpp>

#include "memory/memory_pool.hpp"

namespace sluice::detail {
namespace {

class GiveUp final : public OwnedBufferVisitor {
 public:
  GiveUp(const ProductType& type, const PointSet& uses, DeviceSet& devices) noexcept
      : type_{type}, uses_{uses}, devices_{devices} {}

  void visit(Storage& storage) noexcept override {
    Block* const block = block_of(storage);
    if (block == nullptr) return;
    if (!block->pool().serves(devices_)) {
      result.some_kept = true;
      return;
    }
    // Another member's destructor could read pinned memory.
    if (!type_.passive && storage.device() == Storage::host) return;
    result.some_to_free = result.some_to_free || !block->reusable();
    block->pool().add_uses(*block, uses_);
    storage.forget_block();
  }

  GivenUp result;

 private:
  const ProductType& type_;
  const PointSet& uses_;
  DeviceSet& devices_;
};

}  // namespace

void OwnedBufferVisitor::open(void* object, void (*hook)(void*, Parts&)) {
  Parts parts{passkey, *this};
  hook(object, parts);
}

GivenUp give_up_buffers(void* value, const ProductType& type, const PointSet& uses,
                        DeviceSet& devices) noexcept {
  if (type.visit_buffers == nullptr || !uses.complete() || !process_running()) return {};
  GiveUp visitor{type, uses, devices};
  or_report([&] { type.visit_buffers(value, visitor); });
  return visitor.result;
}

}  // namespace sluice::detail

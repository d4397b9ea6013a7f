#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "pipeline/delay_line.hpp"
#include "pipeline/device_copies.hpp"
#include "runtime/product.hpp"

namespace sluice::detail {

/// A lane's place for one value: a product, or what a synchronizing producer hands on to itself. Only the
/// lane touches it, except that any thread may `release`.
struct Slot {
  enum class State : std::uint8_t { absent, staged, present, failed };

  /// A value with no destructor needs none of the counting below.
  [[nodiscard]] bool counted() const noexcept { return type->destroy != nullptr || carried || copies; }

  /// Whether the value has nothing left that matters once it has given up its buffers. Its users then neither
  /// hold nor release it, and the lane destroys it at the end of the frame.
  [[nodiscard]] bool lasts_the_frame() const noexcept {
    return type->passive && type->visit_buffers != nullptr && !carried && !copies;
  }

  void begin_frame() noexcept {
    users_to_run = users.size();
    holds.store(users.size() + (kept ? 2 : 1), std::memory_order_relaxed);
  }

  /// Gives the storage, in which the caller constructs the value without fail.
  void* stage() noexcept {
    state = State::staged;
    if (carried) {
      carried_value->value.mark_constructed();
    } else {
      constructed = true;
    }
    return value;
  }

  /// Unless the value lasts the frame, each user does this when its work has ended, and so does the frame if
  /// it keeps the value. The lane does it too, once all the users have run. The last of them destroys the
  /// value.
  void release() noexcept {
    if (holds.fetch_sub(1, std::memory_order_acq_rel) == 1) destroy();
  }

  void destroy() noexcept {
    if (copies) copies->destroy();
    if (std::exchange(constructed, false) && type->destroy != nullptr) type->destroy(value);
  }

  void* value = nullptr;
  const ProductType* type = &product_type<void>;
  std::string_view name;
  const Origin* origin = nullptr;    ///< The maker's.
  std::vector<const Origin*> users;  ///< The maker and the readers, once for each port.
  bool kept = false;                 ///< Whether it is an output of the graph.
  bool parameter = false;
  /// Whether frames share the value. `carried_value` then owns it, and it never counts as `constructed` here.
  bool carried = false;
  std::vector<DelayLine*> delay_lines;   ///< To the ports that read it in later frames.
  std::unique_ptr<DeviceCopies> copies;  ///< It is null unless the pipeline fetches products.

  State state = State::absent;
  bool constructed = false;
  Ref<CarriedValue> carried_value;
  std::size_t users_to_run = 0;
  std::atomic<std::size_t> holds{0};
};

/// Lays values out one after another.
struct Layout {
  /// Gives the new value's offset.
  std::size_t add(std::size_t bytes, std::size_t align) noexcept {
    const std::size_t offset = (size + align - 1) / align * align;
    size = offset + bytes;
    alignment = std::max(alignment, align);
    return offset;
  }
  std::size_t add(const ValueType& type) noexcept { return add(type.size, type.alignment); }

  std::size_t size = 0;
  std::size_t alignment = 1;
};

}  // namespace sluice::detail

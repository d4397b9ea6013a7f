#pragma once

#include <algorithm>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <utility>

#include <sluice/core/value_type.hpp>

#include "async/cell.hpp"

namespace sluice::detail {

/// A lane's place for one product. Only the lane touches `state`; any thread may release.
struct Slot {
  enum class State : std::uint8_t { absent, staged, present, failed };

  /// The maker, each reader, and the frame if it is an output, all do this once a frame. It is not needed for
  /// a value with no destructor.
  void release() noexcept {
    if (users.fetch_sub(1, std::memory_order_acq_rel) != 1) return;
    users.store(total_users, std::memory_order_relaxed);
    if (std::exchange(constructed, false)) type.destroy(value);
  }

  void* stage() noexcept {
    state = State::staged;
    constructed = true;
    return value;
  }

  [[nodiscard]] bool counted() const noexcept { return type.destroy != nullptr; }

  void* value = nullptr;
  ValueType type = value_type<void>;
  const Origin* origin = nullptr;  ///< The maker's.
  std::string_view name;
  std::atomic<std::uint32_t> users{0};
  std::uint32_t total_users = 0;
  State state = State::absent;
  bool constructed = false;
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

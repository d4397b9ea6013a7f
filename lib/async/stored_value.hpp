#pragma once

#include <cstddef>
#include <new>
#include <utility>

#include <sluice/core/value_type.hpp>

namespace sluice::detail {

/// Room for one value of a user's type, and whether the value is there. One thread at a time may change it.
class StoredValue {
 public:
  /// Uses memory that belongs to the caller.
  void place(void* address, const ValueType& type) noexcept {
    address_ = address;
    destroy_ = type.destroy;
  }

  /// Uses an allocation of its own, which `discard` frees.
  void allocate(const ValueType& type) {
    place(::operator new(type.size, std::align_val_t{type.alignment}), type);
    own_alignment_ = type.alignment;
  }

  [[nodiscard]] void* get() const noexcept { return address_; }
  [[nodiscard]] bool constructed() const noexcept { return constructed_; }
  void mark_constructed() noexcept { constructed_ = true; }

  void destroy() noexcept {
    if (std::exchange(constructed_, false) && destroy_ != nullptr) destroy_(address_);
  }

  void discard() noexcept {
    destroy();
    if (own_alignment_ != 0) ::operator delete(address_, std::align_val_t{std::exchange(own_alignment_, 0)});
  }

 private:
  void* address_ = nullptr;
  void (*destroy_)(void*) noexcept = nullptr;
  std::size_t own_alignment_ = 0;
  bool constructed_ = false;
};

}  // namespace sluice::detail

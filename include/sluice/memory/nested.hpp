#pragma once

#include <cstddef>
#include <memory>
#include <optional>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/memory/buffer.hpp>
#include <sluice/memory/parts.hpp>

/// \file
/// A nested value is any tree or graph of buffers, made of standard containers, tuples, optionals, variants,
/// pointers and types with a hook (see Parts). It may have cycles and be of any depth. These functions never
/// wait for the device, and pass on what a hook throws. Several threads may measure one value at once;
/// changing it needs sole access to all that it reaches.

namespace sluice {
namespace detail {

/// The buffer handles that one value reaches, each once.
class SLUICE_API Reach {
 public:
  /// If `writing`, only those that may be changed.
  template <class T>
  Reach(T& value, bool writing) {
    T* root = std::addressof(value);
    walk([](Parts& parts, void* erased) { parts(**static_cast<T**>(erased)); }, &root, writing);
  }
  ~Reach();
  Reach(const Reach&) = delete;
  Reach& operator=(const Reach&) = delete;

  /// One handle for each allocation.
  [[nodiscard]] std::vector<Storage> allocations() const;
  [[nodiscard]] std::size_t device_bytes(std::optional<int> device) const;
  /// Leaves out the handles that `other` has.
  void exclude(const Reach& other);
  void release();

 private:
  void walk(void (*start)(Parts&, void*), void* root, bool writing);

  std::vector<Storage*> handles_;
  std::vector<std::shared_ptr<const void>> owners_;  // One for each shared pointer passed, parents first.
};

}  // namespace detail

/// Calls `function` once for each allocation that `value` reaches, in no set order. The argument is a
/// `const SharedBuffer<std::byte>&` or a `const SharedHostBuffer<std::byte>&`. If the function accepts only
/// one of those types, allocations of the other kind are skipped. Empty and released buffers are always
/// skipped. For a slice, the function gets the whole allocation.
template <class T, class F>
void for_each_buffer(const T& value, F function) {
  using OnDevice = const SharedBuffer<std::byte>;
  using OnHost = const SharedHostBuffer<std::byte>;
  static_assert(std::is_invocable_v<F&, OnDevice&> || std::is_invocable_v<F&, OnHost&>,
                "the function must take a SharedBuffer<std::byte> or a SharedHostBuffer<std::byte>");
  for (detail::Storage& storage : detail::Reach{value, false}.allocations()) {
    if (storage.device() != detail::Storage::host) {
      if constexpr (std::is_invocable_v<F&, OnDevice&>)
        function(OnDevice{detail::passkey, std::move(storage)});
    } else {
      if constexpr (std::is_invocable_v<F&, OnHost&>) function(OnHost{detail::passkey, std::move(storage)});
    }
  }
}

/// The device memory that `value` reaches, on one device or all, before any rounding. An allocation
/// counts once and in full, however many handles and slices keep it.
template <class T>
[[nodiscard]] std::size_t device_bytes(const T& value, std::optional<int> device = {}) {
  return detail::Reach{value, false}.device_bytes(device);
}

/// Calls `release` on every device or pinned buffer that `value` reaches, and leaves the rest of the value as
/// it is. A buffer that is const, or is behind a pointer to const, is not released. If a hook throws, nothing
/// is released.
template <class T>
void release_buffers(T& value) {
  static_assert(!std::is_const_v<T> || detail::shape::Pointer<T>,
                "a const value's buffers cannot be released");
  detail::Reach{value, true}.release();
}

/// Assigns `replacement` to `target`, and releases the old value's buffers as release_buffers does. Handles
/// that the new value also reaches are not released, and memory that the two values share stays allocated. If
/// a hook throws, `target` keeps its old value.
template <class T>
void overwrite(T& target, std::type_identity_t<T> replacement) {
  std::optional<detail::Reach> stale;  // Outlives `old`, so that a long chain is destroyed link by link.
  // Exchanged first: either value may lead back to `target`, where only the new one is to be found.
  T old = std::exchange(target, std::move(replacement));
  try {
    stale.emplace(old, true);
    stale->exclude(detail::Reach{target, false});
  } catch (...) {
    target = std::move(old);
    throw;
  }
  stale->release();
}

}  // namespace sluice

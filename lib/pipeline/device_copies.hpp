#pragma once

#include <cstddef>
#include <string_view>
#include <vector>

#include <sluice/runtime/copy_to_device.hpp>

#include "async/stored_value.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

/// Whether a product belongs to its device. One with only pinned buffers and plain values does not.
bool may_hold_device_memory(void* value, const ProductType& type);

/// The copies that one frame has made of a product, at most one on each device. They share the product's
/// users, so they end with it.
class DeviceCopies {
 public:
  /// `devices` is one more than the highest id.
  DeviceCopies(const ProductType& type, std::size_t devices) : type_{type}, copies_(devices) {}
  ~DeviceCopies();
  DeviceCopies(const DeviceCopies&) = delete;
  DeviceCopies& operator=(const DeviceCopies&) = delete;

  [[nodiscard]] std::size_t devices() const noexcept { return copies_.size(); }

  /// The copy on the scope's device, which this queues unless an earlier reader has. The scope must be
  /// ordered after `value`. Throws if `copier` is null.
  void* fetch(Scope& scope, const void* value, DeviceCopier copier, std::string_view name);
  /// As give_up_buffers.
  bool give_up(const PointSet& uses, DeviceSet& devices) noexcept;
  void destroy() noexcept;

 private:
  struct Copy {
    StoredValue value;
    Point made;
  };

  const ProductType& type_;
  std::vector<Copy> copies_;
};

}  // namespace sluice::detail

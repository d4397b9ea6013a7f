#pragma once

#include <sluice/memory/detail/owned_buffers.hpp>

#include "device/device_set.hpp"

namespace sluice::detail {

/// Takes the blocks out of the buffers that a product owns by value, once no host code can reach it. They go
/// back to their pools with `uses`, which is all the work that may touch the product. The buffers keep their
/// pointers and sizes, which a queued host function may still read.
///
/// Returns true if some of that memory is to be freed, and not reused, as soon as the work has ended.
bool give_up_buffers(void* value, const ProductType& type, const PointSet& uses, DeviceSet& devices) noexcept;

}  // namespace sluice::detail

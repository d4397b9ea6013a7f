#pragma once

#include <sluice/memory/detail/owned_buffers.hpp>

#include "device/device_set.hpp"

namespace sluice::detail {

/// What is left to do once the work has ended.
struct GivenUp {
  bool some_to_free = false;  ///< Some of the memory is to be freed, and not reused.
  bool some_kept = false;     ///< The value keeps a block of another runtime, whose pool cannot take `uses`.
};

/// Takes the blocks out of the buffers that a product owns by value, once no host code can reach it. They go
/// back to their pools with `uses`, which is all the work that may touch the product. The buffers keep their
/// pointers and sizes, which a queued host function may still read.
GivenUp give_up_buffers(void* value, const ProductType& type, const PointSet& uses,
                        DeviceSet& devices) noexcept;

}  // namespace sluice::detail

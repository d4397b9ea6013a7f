#pragma once

#include <sluice/kernels/grid.cuh>
#include <sluice/memory/buffer.hpp>

namespace matched_filter {

namespace kernels = sluice::kernels;

using Reals = sluice::Buffer<double>;
using Complexes = sluice::Buffer<double2>;

}  // namespace matched_filter

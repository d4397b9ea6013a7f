#pragma once

#include <sluice/runtime/context.hpp>

namespace test {

/// The sum of the values, by CUB. It is apart from its tests so that nvcc need not compile Catch2.
sluice::Buffer<int> cub_sum(sluice::Context& ctx, const sluice::Buffer<int>& values);

}  // namespace test

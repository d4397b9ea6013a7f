#include <cub/device/device_reduce.cuh>

#include <sluice/cub.hpp>

#include "cub_sum.hpp"

namespace test {

sluice::Buffer<int> cub_sum(sluice::Context& ctx, const sluice::Buffer<int>& values) {
  auto sum = ctx.allocate<int>(1);
  sluice::call_cub(ctx, [&](void* scratch, std::size_t& bytes, cudaStream_t stream) {
    return cub::DeviceReduce::Sum(scratch, bytes, values.data(), sum.data(), values.size(), stream);
  });
  return sum;
}

}  // namespace test

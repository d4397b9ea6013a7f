#include <cstddef>

#include "scale.hpp"

namespace {

constexpr unsigned threads = 256;

__global__ void scale(float* values, std::size_t count, float gain) {
  const std::size_t i = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i < count) values[i] *= gain;
}

}  // namespace

// Nothing here waits for the device. Sluice keeps the buffer until the queued work has ended.
void Scale::produce(sluice::ProduceContext& ctx) const {
  sluice::Buffer<float> values = ctx.upload(ctx.get(in_));
  if (!values.empty()) {
    const auto blocks = static_cast<unsigned>((values.size() + threads - 1) / threads);
    scale<<<blocks, threads, 0, ctx.stream()>>>(values.data(), values.size(), gain_);
  }
  ctx.put(out_, ctx.download(values));
}

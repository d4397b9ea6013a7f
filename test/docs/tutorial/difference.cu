#include "difference.hpp"

__global__ void difference(const float* in, float* out, size_t size) {
  const size_t i = size_t{blockIdx.x} * blockDim.x + threadIdx.x;
  if (i >= size) return;
  out[i] = i == 0 ? in[0] : in[i] - in[i - 1];
}

void Difference::produce(sluice::ProduceContext& ctx) const {
  const Signal& in = ctx.get(in_);
  Signal out = ctx.allocate<float>(in.size());
  const unsigned blocks = in.size() / 256 + 1;
  difference<<<blocks, 256, 0, ctx.stream()>>>(in.data(), out.data(), in.size());
  ctx.put(out_, std::move(out));
}

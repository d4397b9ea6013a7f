// The code in kernel-cache.md.

#include <memory>
#include <vector>

#include <sluice/jit.hpp>
#include <sluice/runtime/runtime.hpp>

namespace docs {

void launch(sluice::Runtime& runtime, const std::vector<float>& values, unsigned blocks) {
  sluice::KernelCache kernels{runtime};
  const sluice::KernelSource source{R"(
  template <class T>
  __global__ void scale(T* data, size_t size) {
    const size_t i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < size) data[i] *= GAIN;
  })",
                                    {.flags = {"-DGAIN=2"}, .names = {"scale<float>"}}};

  auto scaled = runtime.enqueue([&](sluice::Context& ctx) {
    auto data = ctx.upload(values);
    kernels.get(ctx, source, "scale<float>").launch(ctx, {blocks, 256}, data.data(), data.size());
    return data;
  });
}

void attributes(sluice::Context& ctx, const sluice::Kernel& kernel, sluice::Buffer<float>& data,
                unsigned blocks) {
  kernel.launch(ctx, {blocks, 256}, {.cooperative = true}, data.data());
  kernel.launch(ctx, {blocks, 256}, {.cluster = dim3{2}}, data.data());
}

auto variables(sluice::Context& ctx, const sluice::Kernel& kernel, sluice::Buffer<float>& data,
               unsigned blocks, const sluice::Buffer<float>& taps, const std::vector<float>& few_taps) {
  kernel.set(ctx, "dsp::gain", 2.0F);
  kernel.set(ctx, "taps", taps);              // A host range or a buffer, of the variable's exact size.
  kernel.set_from(ctx, "taps", 8, few_taps);  // Elements from index 8 on.
  kernel.launch(ctx, {blocks, 256}, data.data());
  return kernel.read<int>(ctx, "clipped");  // A HostBuffer, as from ctx.download.
}

void stores(sluice::Runtime& runtime) {
  using sluice::DirectoryStore;
  sluice::KernelCache kernels{
      runtime,
      {.stores = {
           std::make_shared<DirectoryStore>("/opt/app/kernels", sluice::DirectoryOptions{.read_only = true}),
           std::make_shared<DirectoryStore>()}}};
}

}  // namespace docs

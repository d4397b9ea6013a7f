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

void stores(sluice::Runtime& runtime) {
  using sluice::DirectoryStore;
  sluice::KernelCache kernels{
      runtime,
      {.stores = {
           std::make_shared<DirectoryStore>("/opt/app/kernels", sluice::DirectoryOptions{.read_only = true}),
           std::make_shared<DirectoryStore>()}}};
}

}  // namespace docs

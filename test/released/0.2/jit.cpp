// The variables and launch attributes of kernels compiled at run time.
#include <array>
#include <vector>

#include <sluice/jit.hpp>

#include "../0.1/harness.hpp"

namespace released {
namespace {

constexpr std::string_view text = R"(
__constant__ int taps[3];
__device__ int gain;
__device__ int sums[2];
__global__ void sum(int more) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.wait;" ::: "memory");
#endif
  sums[blockIdx.x] += gain * (taps[0] + taps[1] + taps[2]) + more;
})";

CASE(a_kernel_has_variables_and_launch_attributes) {
  sluice::Runtime runtime;
  sluice::KernelCache cache{runtime, {.stores = {}}};
  const sluice::Kernel kernel = cache.get(0, sluice::KernelSource{text}, "sum");
  const bool has_clusters = sluice::inspect_machine().devices.at(0).architecture >= 90;
  const auto result = runtime.enqueue([&](Context& ctx) {
    kernel.set(ctx, "gain", 2);
    kernel.set(ctx, "taps", std::array{1, 2, 3});
    kernel.set_from(ctx, "taps", 1, ctx.upload(std::vector{20}));
    const sluice::LaunchShape shape{.grid = 2, .block = 1};
    kernel.launch(ctx, shape, {.cooperative = true}, 100);
    kernel.launch(ctx, shape, {.cluster = has_clusters ? std::optional{dim3{2}} : std::nullopt}, 200);
    const int more = 400;
    kernel.launch_packed(ctx, shape, std::array<const void*, 1>{&more}, std::array{sizeof more},
                         sluice::LaunchAttributes{.programmatic_dependency = true});
    return std::pair{kernel.read<int>(ctx, "gain"), kernel.read<int>(ctx, "sums", 2)};
  });
  EXPECT(result.get().first[0] == 2 && result.get().second[1] == 3 * 48 + 700);
}

}  // namespace
}  // namespace released

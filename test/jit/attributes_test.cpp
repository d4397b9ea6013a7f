#include <algorithm>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice/device/devices.hpp>
#include <sluice/runtime/runtime.hpp>
#include <sluice_sim/control.hpp>

#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::Context;
using sluice::KernelSource;
using sluice::LaunchAttributes;

struct Launches {
  /// The first device that has clusters, or that has none.
  static int device_with(bool clusters) {
    for (const sluice::DeviceInfo& device : sluice::inspect_machine().devices) {
      if ((device.architecture >= 90) == clusters) return device.id;
    }
    SKIP("there is no such device");
    return -1;
  }

  /// Launches the kernel `run` twice, with a thread in each block, on four numbers that start as zero.
  static std::vector<int> run(int device, const std::string& text, unsigned blocks,
                              const LaunchAttributes& attributes) {
    sluice::Runtime runtime{{.devices = {device}}};
    const sluice::Kernel kernel = sluice::KernelCache{runtime}.get(device, KernelSource{text}, "run");
    const auto result = runtime.enqueue([&](Context& ctx) {
      auto values = ctx.zeros<int>(4);
      for (int i = 0; i < 2; ++i) kernel.launch(ctx, {blocks, 1}, attributes, values.data());
      return ctx.download(values);
    });
    return {result.get().data(), result.get().data() + 4};
  }

  sluice_sim::ScopedReset reset;
};

TEST_CASE_METHOD(Launches, "a cooperative launch may synchronise its grid, and must fit on the device") {
  const std::string text = R"(
    #include <cooperative_groups.h>
    __global__ void run(int* values) {
      values[blockIdx.x] += blockIdx.x;
      cooperative_groups::this_grid().sync();
      if (blockIdx.x == 0) values[0] = values[1] + values[2] + values[3];
    })";
  CHECK(run(0, text, 4, {.cooperative = true}) == std::vector{12, 2, 4, 6});
  CHECK_THROWS_WITH(run(0, text, 1'000'000, {.cooperative = true}),
                    ContainsSubstring("cudaErrorCooperativeLaunchTooLarge"));
}

TEST_CASE_METHOD(Launches, "a launch in clusters runs every block") {
  const std::string text = "__global__ void run(int* values) { values[blockIdx.x] += 1; }";
  CHECK(run(device_with(true), text, 4, {.cluster = dim3{2}}) == std::vector{2, 2, 2, 2});
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaLaunchKernelExC") == 2);
}

TEST_CASE_METHOD(Launches, "a block knows its rank in its cluster") {
  if (sluice_sim::active()) SKIP("the simulator has no instructions for clusters");
  const std::string text =
      "__global__ void run(int* values) { values[blockIdx.x] = __clusterRelativeBlockRank(); }";
  CHECK(run(device_with(true), text, 4, {.cluster = dim3{2}}) == std::vector{0, 1, 0, 1});
}

TEST_CASE_METHOD(Launches, "clusters that the grid or the device cannot have are refused") {
  const std::string text = "__global__ void run(int*) {}";
  CHECK_THROWS_WITH(run(device_with(true), text, 4, {.cluster = dim3{3}}),
                    ContainsSubstring("4x1x1 blocks, which clusters of 3x1x1 do not divide"));
  CHECK_THROWS_WITH(run(device_with(true), text, 4, {.cluster = dim3{0}}),
                    ContainsSubstring("do not divide"));
  CHECK_THROWS_WITH(run(device_with(false), text, 4, {.cluster = dim3{2}}), ContainsSubstring("need sm_90"));
}

TEST_CASE_METHOD(Launches, "a programmatic dependency is asked for only of a device that has them") {
  const std::string text = R"(
    __global__ void run(int* values) {
    #if __CUDA_ARCH__ >= 900
      asm volatile("griddepcontrol.wait;" ::: "memory");
    #endif
      values[blockIdx.x] += 1;
    })";
  for (const bool recent : {true, false}) {
    CHECK(run(device_with(recent), text, 4, {.programmatic_dependency = true}) == std::vector{2, 2, 2, 2});
    if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaLaunchKernelExC") == 2);
  }
}

}  // namespace
}  // namespace jit_test

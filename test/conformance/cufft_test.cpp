#include <array>
#include <cmath>

#include "capture.hpp"
#include "fft_plan.hpp"

namespace conformance {
namespace {

using fixtures::Plan;

constexpr int length = 16;

struct FftScene : Scene {
  const Memory more{256, Memory::Kind::host};
  float* const values = host.as<float>();
  float* const results = more.as<float>();

  static bool near(float value, float expected) { return std::abs(value - expected) < 1e-3F; }
};

TEST_CASE_METHOD(FftScene, "A plan takes a work area and keeps its stream") {
  const Plan plan;
  const Memory work{plan.make_without_work_area(length) / sizeof(int) + 1};
  ok(cufftSetWorkArea(plan, work));
  ok(cufftSetStream(plan, first));
  values[0] = 1;
  ok(plan.forward(host));
  first.finish();
  Hold hold{first};
  ok(plan.forward(host));
  second.finish();
  CHECK(near(values[0], 1));
  hold.release();
  first.finish();
  CHECK(near(values[0], length));
}

TEST_CASE_METHOD(FftScene, "Two plans with their own work areas run side by side") {
  const Plan one{length, CUFFT_C2C, first};
  const Plan two{length, CUFFT_C2C, second};
  values[0] = 1;
  results[0] = 2;
  ok(one.forward(host));
  ok(two.forward(more));
  ok(cudaDeviceSynchronize());
  CHECK(near(values[2], 1));
  CHECK(near(results[2], 2));
}

TEST_CASE_METHOD(FftScene, "A queued transform may keep the stream that it was given", "[observed]") {
  const Plan plan{length, CUFFT_C2C, first};
  ok(plan.forward(more));
  first.finish();
  values[0] = 1;
  Hold hold{first};
  ok(plan.forward(host));
  ok(cufftSetStream(plan, second));
  second.finish();
  const bool waited = near(values[2], 0);
  hold.release();
  first.finish();
  observed_whether("a transform is unmoved by a later cufftSetStream", waited && near(values[2], 1));
}

TEST_CASE_METHOD(FftScene, "Strides count only with an embedding") {
  std::array extents{2, 2};
  std::array embedding{2, 3};
  const auto transform = [&](int* layout) {
    const Plan plan;
    std::size_t bytes = 0;
    ok(cufftMakePlanMany(plan, 2, extents.data(), layout, 2, 20, layout, 2, 20, CUFFT_C2C, 2, &bytes));
    ok(cufftExecC2C(plan, host.as<cufftComplex>(), more.as<cufftComplex>(), CUFFT_FORWARD));
    ok(cudaDeviceSynchronize());
  };
  // The impulse is the first element of the second transform, and the result checked is its last.
  host.as<cufftComplex>()[4].x = 1;
  transform(nullptr);
  CHECK(near(more.as<cufftComplex>()[7].x, 1));
  host.as<cufftComplex>()[20].x = 2;
  transform(embedding.data());
  CHECK(near(more.as<cufftComplex>()[20 + (1 * 3 + 1) * 2].x, 2));
}

TEST_CASE("Very large transforms may be refused by their factors", "[observed]") {
  if (!in_own_process()) return;
  const auto sized = [](long long extent, cufftType type) {
    const Plan plan;
    std::size_t bytes = 0;
    return std::to_string(
        cufftGetSizeMany64(plan, 1, &extent, nullptr, 1, 0, nullptr, 1, 0, type, 1, &bytes));
  };
  observed("cuFFT's result for a length of 131 * 2^26", sized(131LL << 26, CUFFT_C2C));
  observed("cuFFT's result for a real length of 3^20", sized(3486784401, CUFFT_R2C));
}

TEST_CASE_METHOD(FftScene, "A real round trip goes through half the bins and scales by the length",
                 "[observed]") {
  const Plan forward{length, CUFFT_R2C, first};
  const Plan inverse{length, CUFFT_C2R, first};
  values[0] = 1;
  ok(cufftExecR2C(forward, values, more.as<cufftComplex>()));
  first.finish();
  CHECK(near(more.as<cufftComplex>()[length / 2].x, 1));
  CHECK(near(more.as<cufftComplex>()[length / 2 + 1].x, 0));
  ok(cufftExecC2R(inverse, more.as<cufftComplex>(), values));
  first.finish();
  CHECK(near(values[0], length));
  observed_whether("an inverse real transform changes its input", !near(results[2], 1));
}

TEST_CASE_METHOD(FftScene, "Real rows are padded in place", "[observed]") {
  const Plan plan;
  std::size_t bytes = 0;
  ok(cufftMakePlan2d(plan, 2, length, CUFFT_R2C, &bytes));
  values[length + 2] = 1;
  ok(cufftExecR2C(plan, values, host.as<cufftComplex>()));
  ok(cudaDeviceSynchronize());
  observed_whether("the second row starts after the padding",
                   near(values[2], 1) && near(values[length + 4], -1));
}

TEST_CASE_METHOD(FftScene, "Real data may need complex alignment", "[observed][faults]") {
  if (!in_own_process()) return;
  const Plan plan{length, CUFFT_R2C, first};
  observed("cuFFT's result for a real pointer that is not complex-aligned",
           std::to_string(cufftExecR2C(plan, values + 1, more.as<cufftComplex>())));
  observed("the device afterwards", cudaDeviceSynchronize());
  fixtures::finding_kinds();
}

TEST_CASE_METHOD(FftScene, "Making and destroying a plan may wait for the device", "[observed]") {
  cufftHandle plan = 0;
  std::size_t bytes = 0;
  observed_whether("planning waits for a busy stream",
                   waits_for(first, [&] { ok(cufftPlan1d(&plan, 4096, CUFFT_C2C, 1)); }));
  observed("cuFFT's result for making a plan again",
           std::to_string(cufftMakePlan1d(plan, 8, CUFFT_C2C, 1, &bytes)));
  observed_whether("destroying a plan waits for a busy stream",
                   waits_for(first, [&] { ok(cufftDestroy(plan)); }));
}

TEST_CASE_METHOD(FftScene, "A transform can be captured, if its plan is on the capturing stream",
                 "[observed]") {
  const Plan inside{length, CUFFT_C2C, first};
  const Plan outside{length, CUFFT_C2C, second};
  values[0] = results[0] = 1;
  Capture capture{first, cudaStreamCaptureModeRelaxed};
  ok(inside.forward(host));
  const cufftResult result = outside.forward(more);
  ok(capture.end());
  ok(cudaDeviceSynchronize());
  CHECK(near(values[2], 0));
  observed_whether("a plan on another stream runs outside the graph",
                   result == CUFFT_SUCCESS && near(results[2], 1));
  cudaKernelNodeParams kernel{};
  observed("the nodes of one transform", std::to_string(capture.nodes().size()));
  observed("reading a transform's node", cudaGraphKernelNodeGetParams(capture.nodes().at(0), &kernel));
  ok(capture.replay(first));
  first.finish();
  CHECK(near(values[2], 1));
}

}  // namespace
}  // namespace conformance

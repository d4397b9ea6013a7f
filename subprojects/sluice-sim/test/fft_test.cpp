#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <complex>
#include <numbers>
#include <optional>
#include <random>
#include <vector>

#include <cufftXt.h>

#include "fft_plan.hpp"
#include "graphs.hpp"

namespace fixtures {
namespace {

using Complex = std::complex<double>;
using Index = std::array<long long, 3>;

template <class Visit>
void for_each_index(const Index& extents, const Visit& visit) {
  for (long long i = 0; i < extents[0] * extents[1] * extents[2]; ++i) {
    visit(Index{i / extents[2] / extents[1], i / extents[2] % extents[1], i % extents[2]},
          static_cast<std::size_t>(i));
  }
}

std::vector<Complex> direct_dft(const std::vector<Complex>& values, const Index& extents, int sign) {
  std::vector<Complex> result(values.size());
  for_each_index(extents, [&](const Index& bin, std::size_t to) {
    for_each_index(extents, [&](const Index& sample, std::size_t from) {
      double turns = 0;
      for (std::size_t axis = 0; axis < 3; ++axis) {
        turns += static_cast<double>(bin.at(axis) * sample.at(axis)) / static_cast<double>(extents.at(axis));
      }
      result[to] += values[from] * std::polar(1.0, sign * 2 * std::numbers::pi * turns);
    });
  });
  return result;
}

struct Layout {
  bool real;
  Index embedding;
  long long stride = 1;
  long long distance = embedding[0] * embedding[1] * embedding[2] * stride;

  /// The place of an element's real part, counted in real numbers.
  [[nodiscard]] std::size_t place(long long batch, const Index& at) const {
    return static_cast<std::size_t>(
        (batch * distance + ((at[0] * embedding[1] + at[1]) * embedding[2] + at[2]) * stride) *
        (real ? 1 : 2));
  }
};

cufftResult execute(cufftHandle plan, cufftType type, void* in, void* out, int sign) {
  switch (type) {
    case CUFFT_C2C:
      return cufftExecC2C(plan, static_cast<float2*>(in), static_cast<float2*>(out), sign);
    case CUFFT_R2C:
      return cufftExecR2C(plan, static_cast<float*>(in), static_cast<float2*>(out));
    case CUFFT_C2R:
      return cufftExecC2R(plan, static_cast<float2*>(in), static_cast<float*>(out));
    case CUFFT_Z2Z:
      return cufftExecZ2Z(plan, static_cast<double2*>(in), static_cast<double2*>(out), sign);
    case CUFFT_D2Z:
      return cufftExecD2Z(plan, static_cast<double*>(in), static_cast<double2*>(out));
    default:
      return cufftExecZ2D(plan, static_cast<double2*>(in), static_cast<double*>(out));
  }
}

/// Runs a transform of random shape and layout, and gives its largest error.
template <class Real>
double random_transform_error(cufftType type, bool real_in, bool real_out, unsigned seed) {
  std::mt19937 random{seed};
  const auto from_1_to = [&](long long most) { return 1 + static_cast<long long>(random() % most); };
  const int rank = static_cast<int>(from_1_to(3));
  Index extents{rank > 2 ? from_1_to(4) : 1, rank > 1 ? from_1_to(4) : 1, from_1_to(9)};
  const long long batch = from_1_to(3);
  const bool basic = from_1_to(2) == 1;
  const bool in_place = basic && from_1_to(2) == 1;
  const int sign = real_out || (!real_in && from_1_to(2) == 1) ? CUFFT_INVERSE : CUFFT_FORWARD;
  const long long bins = real_in || real_out ? extents[2] / 2 + 1 : extents[2];
  const auto layout = [&](bool real) {
    const long long row = !real ? bins : in_place ? 2 * bins : extents[2];
    if (basic) return Layout{real, {extents[0], extents[1], row}};
    return Layout{
        real, {extents[0], extents[1] + (rank > 1 ? from_1_to(2) : 0), row + from_1_to(2)}, from_1_to(3)};
  };
  Layout in = layout(real_in);
  Layout out = layout(real_out);

  constexpr std::size_t half = 8192;
  const Memory memory{2 * half * sizeof(Real) / sizeof(int), Memory::Kind::host};
  Real* input = memory.as<Real>();
  Real* output = in_place ? input : input + half;
  std::vector<std::vector<Complex>> expected;
  for (long long b = 0; b < batch; ++b) {
    std::vector<Complex> values(static_cast<std::size_t>(extents[0] * extents[1] * extents[2]));
    std::uniform_real_distribution<double> unit{-1, 1};
    for (Complex& value : values) value = {unit(random), real_in || real_out ? 0 : unit(random)};
    if (real_out) values = direct_dft(values, extents, CUFFT_FORWARD);
    for_each_index(extents, [&](const Index& at, std::size_t i) {
      if (in.real || at[2] < bins) input[in.place(b, at)] = static_cast<Real>(values[i].real());
      if (!in.real && at[2] < bins) input[in.place(b, at) + 1] = static_cast<Real>(values[i].imag());
    });
    expected.push_back(direct_dft(values, extents, sign));
  }

  const Plan plan;
  std::size_t work_bytes = 0;
  const auto axes = [&](Index& index) { return index.data() + 3 - rank; };
  ok(cufftMakePlanMany64(plan, rank, axes(extents), basic ? nullptr : axes(in.embedding), in.stride,
                         in.distance, basic ? nullptr : axes(out.embedding), out.stride, out.distance, type,
                         batch, &work_bytes));
  ok(execute(plan, type, input, output, sign));
  ok(cudaDeviceSynchronize());
  double worst = 0;
  for (long long b = 0; b < batch; ++b) {
    for_each_index(extents, [&](const Index& at, std::size_t i) {
      if (!out.real && at[2] >= bins) return;
      const Complex value{output[out.place(b, at)], out.real ? 0 : output[out.place(b, at) + 1]};
      const double error = std::abs(value - expected[static_cast<std::size_t>(b)][i]);
      worst = std::isnan(error) ? INFINITY : std::max(worst, error);
    });
  }
  return worst;
}

TEST_CASE("Simple plans of two and three dimensions take the slowest dimension first") {
  for (const Index& extents : {Index{1, 6, 4}, Index{2, 3, 4}}) {
    std::vector<Complex> values(24);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = static_cast<double>(i * i % 11);
    const Memory memory{values.size() * sizeof(Complex) / sizeof(int), Memory::Kind::host};
    std::ranges::copy(values, memory.as<Complex>());
    cufftHandle plan = 0;
    ok(extents[0] == 1 ? cufftPlan2d(&plan, 6, 4, CUFFT_Z2Z) : cufftPlan3d(&plan, 2, 3, 4, CUFFT_Z2Z));
    ok(execute(plan, CUFFT_Z2Z, memory, memory, CUFFT_FORWARD));
    ok(cudaDeviceSynchronize());
    ok(cufftDestroy(plan));
    const std::vector<Complex> expected = direct_dft(values, extents, CUFFT_FORWARD);
    for (std::size_t i = 0; i < expected.size(); ++i) {
      CHECK(std::abs(memory.as<Complex>()[i] - expected[i]) < 1e-9);
    }
  }
}

TEST_CASE("Transforms of every type and layout match a direct DFT") {
  for (unsigned seed = 0; seed < 40; ++seed) {
    INFO("seed " << seed);
    CHECK(random_transform_error<float>(CUFFT_C2C, false, false, seed) < 1e-4);
    CHECK(random_transform_error<float>(CUFFT_R2C, true, false, seed) < 1e-4);
    CHECK(random_transform_error<float>(CUFFT_C2R, false, true, seed) < 1e-4);
    CHECK(random_transform_error<double>(CUFFT_Z2Z, false, false, seed) < 1e-10);
    CHECK(random_transform_error<double>(CUFFT_D2Z, true, false, seed) < 1e-10);
    CHECK(random_transform_error<double>(CUFFT_Z2D, false, true, seed) < 1e-10);
  }
}

struct Transforms {
  const Memory data;
  const Memory other;
  const Stream first;
  const Stream second;

  static std::string findings() {
    ok(cudaDeviceSynchronize());
    return finding_kinds();
  }
};

TEST_CASE_METHOD(Transforms, "An inverse real transform destroys its input, and so races with a reader") {
  const Plan plan{16, CUFFT_C2R, first};
  ok(cufftExecC2R(plan, data.as<cufftComplex>(), other.as<float>()));
  copy(second, other + 128, data, 1);
  CHECK(findings() == "race");
  CHECK(data.read(first) != 0);
}

TEST_CASE_METHOD(Transforms, "Unordered transforms may share neither a work area nor a plan") {
  const Memory work;
  const Plan one;
  const Plan two;
  REQUIRE(one.make_without_work_area(16) + two.make_without_work_area(16) <= 512);
  CHECK(one.forward(data) == CUFFT_NO_WORKSPACE);
  const auto run_both = [&](const Plan& plan, int* work_area) {
    ok(cufftSetWorkArea(one, work));
    ok(cufftSetStream(one, first));
    ok(one.forward(data));
    ok(cufftSetWorkArea(plan, work_area));
    ok(cufftSetStream(plan, second));
    ok(plan.forward(other));
    return findings();
  };
  CHECK(run_both(two, work + 128).empty());
  CHECK(work.read(first) != 0);
  CHECK(run_both(two, work) == "race");
  CHECK(run_both(one, work + 128) == "race");
}

TEST_CASE_METHOD(Transforms, "A plan may not be destroyed in flight") {
  const Memory work;
  {
    const Plan plan;
    REQUIRE(plan.make_without_work_area(16) > 0);
    ok(cufftSetWorkArea(plan, work));
    ok(plan.forward(data));
  }
  CHECK(findings() == "destroyed-in-flight");
}

TEST_CASE_METHOD(Transforms, "A plan must outlive the launches of a graph that has its transform") {
  std::optional<Plan> plan{std::in_place, 16, CUFFT_C2C, first};
  Capture capture{first};
  ok(plan->forward(data));
  ok(capture.replay(second));
  SECTION("one in flight") {
    plan.reset();
    CHECK(findings().starts_with("destroyed-in-flight"));
  }
  SECTION("a later one") {
    second.finish();
    plan.reset();
    ok(capture.replay(second));
    CHECK(findings() == "use-after-free");
  }
}

TEST_CASE_METHOD(Transforms, "cufftXt plans by data types") {
  const Plan plan;
  long long length = 4;
  std::size_t bytes = 0;
  const auto make = [&](cudaDataType input, cudaDataType output) {
    return cufftXtMakePlanMany(plan, 1, &length, nullptr, 1, 0, input, nullptr, 1, 0, output, 1, &bytes,
                               output);
  };
  CHECK(make(CUDA_R_32F, CUDA_C_64F) == CUFFT_INVALID_TYPE);
  CHECK(make(CUDA_R_16F, CUDA_C_16F) == CUFFT_NOT_SUPPORTED);
  CHECK(findings() == "unsupported");
  ok(make(CUDA_R_32F, CUDA_C_32F));
  ok(cufftSetStream(plan, first));
  fill(first, data, 4, std::bit_cast<int>(1.5F));
  ok(cufftXtExec(plan, data, other, CUFFT_FORWARD));
  CHECK(other.read(first) == std::bit_cast<int>(6.0F));
}

TEST_CASE_METHOD(Transforms, "Planning uses the default stream on request") {
  const sluice_sim::ScopedReset reset;
  const Stream blocking{cudaStreamDefault};
  sluice_sim::set_fft_default_stream();
  const Hold unrelated{second};
  const Hold hold{blocking, std::chrono::milliseconds{100}};
  const Plan plan{16, CUFFT_C2C, first};
  CHECK(hold.timed_out());
  CHECK_FALSE(unrelated.timed_out());
  CHECK(sluice_sim::used_legacy_stream());
}

TEST_CASE_METHOD(Transforms, "A transform's pointers are checked") {
  const Plan plan{254, CUFFT_R2C, first};
  CHECK(cufftExecR2C(plan, data.as<float>() + 1, other.as<cufftComplex>()) == CUFFT_INVALID_VALUE);
  CHECK(cufftExecR2C(plan, data.as<float>(), other.as<cufftComplex>() + 1) == CUFFT_EXEC_FAILED);
  CHECK(findings() == "misaligned out-of-bounds");
}

TEST_CASE("A cuFFT call can be made to fail, and leaves the runtime's last error alone") {
  const sluice_sim::ScopedReset reset;
  cufftHandle plan = 0;
  sluice_sim::fail({.call = "cufftCreate", .fft_error = CUFFT_SETUP_FAILED});
  CHECK(cufftCreate(&plan) == CUFFT_SETUP_FAILED);
  sluice_sim::set_memory_size(0, 1 << 20);
  CHECK(cufftPlan1d(&plan, 1 << 20, CUFFT_C2C, 1) == CUFFT_ALLOC_FAILED);
  CHECK(sluice_sim::live().plans == 0);
  CHECK(cudaGetLastError() == cudaSuccess);
}

}  // namespace
}  // namespace fixtures

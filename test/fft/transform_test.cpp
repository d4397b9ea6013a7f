#include <algorithm>
#include <cstdlib>
#include <cstring>
#include <limits>
#include <thread>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice/device/device_guard.hpp>
#include <sluice_sim/control.hpp>

#include "fft/support.hpp"
#include "support/support.hpp"

namespace fft_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::Context;
using sluice::FftPrecision;
using sluice::FftShape;
using sluice::FftType;

std::uint64_t setting(const char* name, std::uint64_t otherwise) {
  const char* const text = std::getenv(name);
  return text != nullptr ? std::strtoull(text, nullptr, 10) : otherwise;
}

FftShape random_shape(std::mt19937_64& random) {
  const auto up_to = [&](std::size_t most) { return static_cast<std::int64_t>(1 + random() % most); };
  std::vector<std::int64_t> extents(up_to(3));
  for (auto& extent : extents) extent = 1 + up_to(extents.size() == 1 ? 24 : 4);
  FftShape shape{.extents = sluice::FftExtents{extents},
                 .batch = static_cast<std::size_t>(up_to(3)),
                 .type = static_cast<FftType>(random() % 3),
                 .precision = static_cast<FftPrecision>(random() % 2),
                 .in_place = random() % 4 == 0};
  for (sluice::FftLayout* layout : {&shape.input, &shape.output}) {
    if (random() % 2 == 0 || (shape.in_place && shape.type != FftType::c2c)) continue;
    std::vector<std::int64_t> embedding = extents;
    for (auto& length : embedding) length += up_to(3) - 1;
    const bool interleaved = random() % 3 == 0;
    *layout = {sluice::FftExtents{embedding}, interleaved ? shape.batch : up_to(3), interleaved ? 1U : 0U};
  }
  if (shape.in_place) shape.output = shape.input;
  return shape;
}

struct Transforms {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};

  /// The message of the invalid_argument error that `body` throws.
  template <class Body>
  std::string refusal(Body body) {
    const auto error = error_of(runtime.enqueue(body));
    REQUIRE(error);
    CHECK(error->kind() == sluice::ErrorKind::invalid_argument);
    return error->what();
  }
};

TEST_CASE_METHOD(Transforms, "Shapes that differ in any one way never share a plan") {
  // Those of one size also share a hash.
  const std::vector<FftShape> shapes{
      {.extents = 8, .batch = 4},
      {.extents = 8, .batch = 3},
      {.extents = {4, 8}},
      {.extents = {8, 4}},
      {.extents = {4, 8, 1}},
      {.extents = {4, 8, 2}},
      {.extents = 8, .batch = 4, .precision = FftPrecision::float64},
      {.extents = 8, .batch = 4, .in_place = true},
      {.extents = 8, .batch = 4, .type = FftType::r2c},
      {.extents = 9, .batch = 4, .type = FftType::r2c},
      {.extents = 8, .batch = 4, .type = FftType::c2r},
      {.extents = 9, .batch = 4, .type = FftType::c2r},
      {.extents = 8, .batch = 4, .type = FftType::r2c, .in_place = true},
      {.extents = 8, .batch = 4, .type = FftType::c2r, .in_place = true},
      {.extents = 8, .batch = 4, .input = {.stride = 2}},
      {.extents = 8, .batch = 4, .output = {.stride = 2}},
      {.extents = 8, .batch = 4, .input = {.distance = 11}},
      {.extents = 8, .batch = 4, .output = {.distance = 11}},
      {.extents = {4, 8}, .input = {.embedding = {4, 10}}},
      {.extents = {4, 8}, .output = {.embedding = {4, 10}}},
  };
  std::mt19937_64 random;
  for (std::size_t i = 0; i < 2 * shapes.size(); ++i) {
    CAPTURE(i);
    CHECK(compare_with_dft(runtime, plans, shapes[i % shapes.size()], random).empty());
  }
  CHECK(plans.stats().misses == shapes.size());
  CHECK(plans.stats().hits == shapes.size());
}

TEST_CASE("Each device has its own plan of a shape") {
  NEEDS_DEVICES(2);
  sluice::Runtime runtime{{.devices = {0, 1}}};
  sluice::FftPlanPool plans{runtime};
  std::mt19937_64 random;
  for (const int device : {0, 1, 0, 1}) {
    CHECK(compare_with_dft(runtime, plans, {.extents = 8}, random, {.device = device}).empty());
  }
  CHECK(plans.stats().misses == 2);

  const auto far = runtime.enqueue({.device = 1}, [](Context& ctx) { return ctx.allocate<float>(8); });
  const auto error = error_of(
      runtime.enqueue({.device = 0}, [&](Context& ctx) { return plans.forward(ctx, ctx.get_remote(far)); }));
  REQUIRE(error);
  CHECK(error->kind() == sluice::ErrorKind::wrong_device);
}

TEST_CASE("Random shapes match a direct DFT from several threads and streams", "[stress]") {
  const std::uint64_t seed = setting("SLUICE_SEED", 1);
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime, {.max_idle_plans = 6}};
  const sluice::StreamLease common = runtime.lease_stream(runtime.devices().front());
  std::vector<std::string> faults(4);
  std::vector<std::jthread> threads(faults.size());
  for (std::size_t thread = 0; thread < faults.size(); ++thread) {
    threads[thread] = std::jthread([&, thread] {
      // Every thread draws the same shapes, so that they compete for plans.
      std::mt19937_64 shapes{seed};
      std::mt19937_64 data{seed + thread + 1};
      for (std::uint64_t i = 0; i < 60 * setting("SLUICE_STRESS", 1) && faults[thread].empty(); ++i) {
        sluice::ScopeOptions options;
        if (data() % 2 == 0) options.stream = common.handle();
        faults[thread] = compare_with_dft(runtime, plans, random_shape(shapes), data, options);
        if (!faults[thread].empty()) faults[thread] += " in shape " + std::to_string(i);
        if (data() % 32 == 0) plans.trim();
      }
    });
  }
  threads.clear();
  CAPTURE(seed);
  CHECK(faults == std::vector<std::string>(faults.size()));
}

TEST_CASE_METHOD(Transforms, "Packed transforms find their lengths and normalise as NumPy does") {
  const std::vector<double> ramps{1, 2, 3, 4, 10, 20, 30, 40};
  const auto future = runtime.enqueue([&](Context& ctx) {
    const auto spectra = plans.forward(ctx, ctx.upload(ramps), {.batch = 2});
    const auto ortho =
        plans.forward(ctx, ctx.upload(std::vector<Complex>(4, 1)), {.norm = sluice::FftNorm::ortho});
    return std::tuple{ctx.download(spectra), ctx.download(plans.inverse_real(ctx, spectra, {.batch = 2})),
                      ctx.download(ortho), ctx.download(plans.inverse(ctx, ortho))};
  });
  const auto& [spectra, back, ortho, mean] = future.get();
  REQUIRE(spectra.size() == 6);
  CHECK(std::abs(Complex{spectra[4].x, spectra[4].y} - Complex{-20, 20}) < 1e-12);
  REQUIRE(back.size() == ramps.size());
  for (std::size_t i = 0; i < ramps.size(); ++i) CHECK(std::abs(back[i] - ramps[i]) < 1e-12);
  CHECK(std::abs(ortho[0] - 2.0) < 1e-12);
  CHECK(std::abs(mean[3] - 0.5) < 1e-12);
}

TEST_CASE_METHOD(Transforms, "An inverse real FFT leaves its input intact unless it is given up") {
  const std::vector<std::complex<float>> bins{{9, 0}, {1, 2}, {3, 4}, {5, 6}, {7, 8}};
  auto spectrum = runtime.enqueue([&](Context& ctx) { return ctx.upload(bins); });
  const auto kept = runtime.enqueue(
      [&](Context& ctx) { return ctx.download(plans.inverse_real(ctx, ctx.get(spectrum), {.extents = 9})); });
  kept.wait();
  const auto after = runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(spectrum)); });
  CHECK(std::equal(bins.begin(), bins.end(), after.get().begin()));

  const auto consumed = runtime.enqueue([&](Context& ctx) {
    auto& input = ctx.take(spectrum);
    const sluice_sim::ScopedReset counts;
    const auto output = plans.inverse_real(ctx, std::move(input), {.extents = 9});
    if (sluice_sim::active()) CHECK(sluice_sim::calls("cudaMemcpyAsync") == 0);
    return ctx.download(output);
  });
  REQUIRE(consumed.get().size() == 9);
  CHECK(std::equal(kept.get().begin(), kept.get().end(), consumed.get().begin()));
}

TEST_CASE_METHOD(Transforms, "An inverse real FFT ignores what no real signal has, as NumPy does") {
  for (const sluice::FftExtents extents : {sluice::FftExtents{1, 8192}, {3, 5}, {4, 6}}) {
    const std::int64_t rows = extents[0];
    const std::int64_t length = extents[1];
    const std::int64_t bins = (length / 2) + 1;
    // The spectrum of a constant 1, and in the edge columns of row 1 a part that its mirror image cancels.
    std::vector<Complex> spectrum(static_cast<std::size_t>(rows * bins));
    spectrum[0] = {static_cast<double>(rows * length), 100};
    for (const std::int64_t column : {std::int64_t{0}, length % 2 == 0 ? bins - 1 : 0}) {
      spectrum[static_cast<std::size_t>((1 % rows * bins) + column)] += Complex{7, 9};
      spectrum[static_cast<std::size_t>(((rows - 1) * bins) + column)] += Complex{-7, 9};
    }
    const auto signal = runtime.enqueue([&](Context& ctx) {
      return ctx.download(plans.inverse_real(ctx, ctx.upload(spectrum), {.extents = extents}));
    });
    CAPTURE(rows, length);
    CHECK(std::ranges::all_of(signal.get(), [](double value) { return std::abs(value - 1) < 1e-9; }));
  }
}

TEST_CASE("A transform runs on its scope's device, whichever is current") {
  NEEDS_DEVICES(2);
  sluice::Runtime runtime{{.devices = {0, 1}}};
  sluice::FftPlanPool plans{runtime};
  const auto mean = runtime.enqueue([&](Context& ctx) {
    const auto ones = ctx.upload(std::vector<Complex>(4, 1));
    const auto signal = [&] {
      const sluice::DeviceGuard elsewhere{1};
      return plans.inverse(ctx, ones);
    }();
    return ctx.download(signal);
  });
  CHECK(std::abs(mean.get()[0] - 1.0) < 1e-12);
}

TEST_CASE_METHOD(Transforms, "Impossible shapes are refused before anything is allocated") {
  constexpr std::int64_t giga = std::int64_t{1} << 31;
  constexpr std::size_t most = std::numeric_limits<std::size_t>::max();
  const std::vector<std::pair<FftShape, std::string>> cases{
      {{}, "one to three extents"},
      {{.extents = 0}, "at least 1"},
      {{.extents = {8, -8}}, "8x-8"},
      {{.extents = most}, "at least 1"},
      {{.extents = 8, .batch = most}, "63 bits"},
      {{.extents = {giga, giga}}, "63 bits"},
      {{.extents = {giga, giga, giga}}, "63 bits"},
      {{.extents = 8, .batch = 4, .input = {.distance = most / 4}}, "63 bits"},
      {{.extents = 8, .output = {.stride = 0}}, "output's stride is 0"},
      {{.extents = {4, 8}, .input = {.embedding = {4, 7}}}, "must hold 8"},
      {{.extents = {4, 8}, .input = {.embedding = 32}}, "has rank 1"},
  };
  const sluice_sim::ScopedReset counts;
  for (const auto& test : cases) {
    CHECK_THAT(refusal([&](Context& ctx) { static_cast<void>(plans.lease(ctx, test.first)); }),
               ContainsSubstring(test.second));
    CHECK_THROWS_AS(test.first.input_size(), sluice::Error);
  }
  if (sluice_sim::active()) CHECK(sluice_sim::calls("cufftCreate") + sluice_sim::calls("cudaMalloc") == 0);
  CHECK_THROWS_AS(sluice::FftExtents{std::vector<std::int64_t>(4, 2)}, sluice::Error);
}

TEST_CASE_METHOD(Transforms, "Sizes past 32 bits reach the planner unchanged") {
  const FftShape line{.extents = std::int64_t{1} << 31};
  const FftShape square{.extents = {65536, 65536}};
  CHECK(line.input_size() == std::size_t{1} << 31);
  CHECK(square.output_size() == std::size_t{1} << 32);
  if (!sluice_sim::active()) SKIP("needs the simulator, whose work areas are as large as the data");
  const sluice_sim::ScopedReset reset;
  sluice_sim::set_memory_size(0, 1 << 20);
  for (const FftShape& shape : {line, square}) {
    CHECK_THROWS_WITH(plans.warm_up(shape),
                      ContainsSubstring(std::to_string(8 * shape.input_size()) + " bytes"));
  }
}

TEST_CASE_METHOD(Transforms, "A buffer that does not fit the shape is refused before anything is queued") {
  const auto with = [&](const FftShape& shape, std::size_t in, std::size_t out) {
    return refusal([&](Context& ctx) {
      auto output = ctx.allocate<float2>(out);
      plans.forward(ctx, shape, ctx.allocate<float2>(in), output);
    });
  };
  CHECK_THAT(with({.extents = 8}, 7, 8), ContainsSubstring("input needs 64 bytes, but its buffer has 56"));
  CHECK_THAT(with({.extents = 8, .output = {.stride = 2}}, 8, 14), ContainsSubstring("output needs 120"));
  CHECK_THAT(with({.extents = 8, .type = FftType::r2c}, 8, 8), ContainsSubstring("input holds complex"));
  CHECK_THAT(with({.extents = 8, .type = FftType::c2r}, 8, 8), ContainsSubstring("no forward direction"));
  CHECK_THAT(with({.extents = 8, .precision = FftPrecision::float64}, 16, 16), ContainsSubstring("holds"));
  CHECK_THAT(with({.extents = 8, .in_place = true}, 8, 8), ContainsSubstring("takes one buffer"));
  CHECK_THAT(with({.extents = 8, .batch = 2, .output = {.distance = 4}}, 16, 16),
             ContainsSubstring("overlap"));

  const auto in_place = [&](const FftShape& shape, std::size_t size) {
    return refusal([&](Context& ctx) {
      auto data = ctx.allocate<float>(size);
      plans.forward(ctx, shape, data);
    });
  };
  FftShape padded{.extents = 8, .batch = 2, .type = FftType::r2c, .in_place = true};
  CHECK_THAT(in_place(padded, 18), ContainsSubstring("output needs 80 bytes"));
  padded.input.distance = 8;
  CHECK_THAT(in_place(padded, 20), ContainsSubstring("must start where"));

  CHECK_THAT(refusal([&](Context& ctx) {
               auto data = ctx.allocate<float2>(8);
               plans.forward(ctx, {.extents = 8}, data, data);
             }),
             ContainsSubstring("not in place"));
  CHECK_THAT(refusal([&](Context& ctx) { return plans.forward(ctx, ctx.allocate<float>(9), {.batch = 2}); }),
             ContainsSubstring("takes 8 elements, but the input has 9"));
  CHECK_THAT(refusal([&](Context& ctx) { return plans.forward(ctx, ctx.allocate<float>(0)); }),
             ContainsSubstring("at least 1"));
  CHECK(plans.stats().misses == 0);
}

}  // namespace
}  // namespace fft_test

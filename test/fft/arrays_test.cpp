#include <cmath>
#include <numbers>

#include "fft/support.hpp"
#include "views/random_views.hpp"
#include "views/support.hpp"

namespace fft_test {
namespace {

using sluice::Context;
using sluice::FftNorm;
using sluice::FftType;
using sluice::Shape;
using test::contains;
using test::RandomView;
using test::Shape4;

/// A packed array on the host, with NumPy's transforms of one axis written out as sums.
struct Model {
  [[nodiscard]] std::size_t place(const Shape4& at) const {
    return ((at[0] * shape[1] + at[1]) * shape[2] + at[2]) * shape[3] + at[3];
  }

  /// Of `points` points, giving `count` results. Points past the array's end mirror earlier ones, as in
  /// irfft.
  void transform(std::size_t axis, std::size_t points, std::size_t count, double sign) {
    Model result{shape, {}};
    result.shape[axis] = count;
    test::for_each_index(result.shape, [&](Shape4 at) {
      const std::size_t k = at[axis];
      Complex sum;
      for (std::size_t j = 0; j < points; ++j) {
        at[axis] = j < shape[axis] ? j : points - j;
        const Complex value = j < shape[axis] ? values[place(at)] : std::conj(values[place(at)]);
        sum += value * std::polar(1.0, sign * 2 * std::numbers::pi * static_cast<double>(j * k) /
                                           static_cast<double>(points));
      }
      result.values.push_back(sum);
    });
    *this = result;
  }

  Shape4 shape;
  std::vector<Complex> values;
};

/// One transform, from a random view to another that may lie in the same buffer.
template <class In, class Out>
class Trial {
 public:
  Trial(std::mt19937_64& random, bool forward) : random_{random}, forward_{forward} {
    for (std::size_t& extent : points_) extent = 1 + random() % 4;
    std::ranges::shuffle(axes_, random);
    axes_.resize(1 + random() % 4);
    norm_ = static_cast<FftNorm>(random() % 3);
  }

  void run(sluice::Runtime& runtime, sluice::FftPlanPool& plans) {
    const RandomView from{random_, shape_of<In>()};
    const bool shared = std::is_same_v<In, Out> && random_() % 2 == 0;
    const RandomView to = shared && random_() % 2 == 0 ? from : RandomView{random_, shape_of<Out>()};
    const std::vector<In> before = noise<In>();
    std::vector<Out> expected = noise<Out>();
    std::vector<std::int64_t> named;
    named.reserve(axes_.size());
    for (const std::size_t axis : axes_)
      named.push_back(static_cast<std::int64_t>(axis) - (random_() % 2 == 0 ? 4 : 0));
    if constexpr (std::is_same_v<In, Out>) expected = shared ? before : expected;

    const auto result = runtime.enqueue([&](Context& ctx) {
      auto input = ctx.upload(before);
      auto output = ctx.upload(expected);
      if constexpr (std::is_same_v<In, Out>)
        output = shared ? input.slice(0, input.size()) : std::move(output);
      queue(ctx, plans, from.of(input), to.of(output), {.axes = sluice::FftAxes{named}, .norm = norm_});
      return std::pair{ctx.download(input), ctx.download(output)};
    });

    const std::vector<Complex> spectrum = modelled(before, from);
    const std::vector<std::size_t> places = to.places();
    for (std::size_t i = 0; i < places.size(); ++i) expected[places[i]] = as<Out>(spectrum[i]);
    const auto& [input, output] = result.get();
    REQUIRE(std::ranges::equal(output, expected, [](Out a, Out b) { return std::abs(a - b) < 1e-9; }));
    if (!shared) REQUIRE(std::ranges::equal(input, before));
  }

 private:
  static constexpr bool real_input = std::is_same_v<In, double>;
  static constexpr bool real_output = std::is_same_v<Out, double>;

  template <class T>
  static T as(Complex value) {
    if constexpr (std::is_same_v<T, double>) {
      return value.real();
    } else {
      return value;
    }
  }

  template <class T>
  [[nodiscard]] Shape4 shape_of() const {
    Shape4 shape = points_;
    if (std::is_same_v<T, Complex> && (real_input || real_output))
      shape[axes_.back()] = shape[axes_.back()] / 2 + 1;
    return shape;
  }

  template <class T>
  std::vector<T> noise() {
    std::uniform_real_distribution<double> uniform{-1, 1};
    std::vector<T> values(RandomView::room(points_));
    for (T& value : values) value = as<T>({uniform(random_), uniform(random_)});
    return values;
  }

  void queue(Context& ctx, sluice::FftPlanPool& plans, const sluice::Array<In, 4>& from,
             sluice::Array<Out, 4> to, const sluice::FftArrayOptions& options) const {
    if constexpr (real_output) {
      plans.inverse_real(ctx, from, to, options);
    } else {
      if (forward_) return plans.forward(ctx, from, to, options);
      if constexpr (!real_input) plans.inverse(ctx, from, to, options);
    }
  }

  [[nodiscard]] std::vector<Complex> modelled(const std::vector<In>& memory, const RandomView& from) const {
    Model model{from.shape, {}};
    for (const std::size_t place : from.places()) model.values.emplace_back(memory[place]);
    double count = 1;
    for (const std::size_t axis : axes_) {
      model.transform(axis, points_[axis], shape_of<Out>()[axis], forward_ ? -1 : 1);
      count *= static_cast<double>(points_[axis]);
    }
    double divisor = norm_ == (forward_ ? FftNorm::forward : FftNorm::backward) ? count : 1;
    if (norm_ == FftNorm::ortho) divisor = std::sqrt(count);
    for (Complex& value : model.values) value /= divisor;
    return model.values;
  }

  std::mt19937_64& random_;
  bool forward_;
  Shape4 points_;
  std::vector<std::size_t> axes_{0, 1, 2, 3};
  FftNorm norm_;
};

struct Arrays {
  test::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
};

TEST_CASE_METHOD(Arrays, "Transforms of random views along random axes match NumPy's sums", "[stress]") {
  const std::uint64_t seed = test::number_from_environment("SLUICE_SEED");
  std::mt19937_64 random{seed};
  for (std::uint64_t round = 0; round < 60 * test::number_from_environment("SLUICE_STRESS"); ++round) {
    CAPTURE(seed, round);
    Trial<Complex, Complex>{random, round % 2 == 0}.run(runtime, plans);
    Trial<double, Complex>{random, true}.run(runtime, plans);
    Trial<Complex, double>{random, false}.run(runtime, plans);
  }
}

TEST_CASE_METHOD(Arrays, "A transform along the middle axis gives a packed array, and comes back") {
  const std::vector<float> ramp{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11};
  const auto result = runtime.enqueue([&](Context& ctx) {
    const auto bins = plans.forward(ctx, as_array(ctx.upload(ramp), Shape{2, 3, 2}), {.axes = 1});
    return std::pair{ctx.download(bins),
                     ctx.download(plans.inverse_real(ctx, bins, {.axes = -2, .length = 3}))};
  });
  const auto& [bins, back] = result.get();
  REQUIRE(bins.shape() == Shape{2, 2, 2});
  CHECK(std::abs(bins(1, 0, 1).x - (7 + 9 + 11)) < 1e-4);
  CHECK(std::abs(bins(1, 1, 0).y - std::numbers::sqrt3) < 1e-4);
  CHECK(std::ranges::equal(back.flat(), ramp, [](float a, float b) { return std::abs(a - b) < 1e-4; }));
}

TEST_CASE_METHOD(Arrays, "Views that cuFFT can take are not staged") {
  NEEDS_SIMULATOR();
  runtime
      .enqueue([&](Context& ctx) {
        auto image = ctx.allocate_pitched<float>(Shape{10, 12});
        ctx.fill(image, 1);
        auto table = ctx.zeros<float2>(Shape{6, 8});
        sluice_sim::reset();
        static_cast<void>(plans.forward(ctx, image.region({1, 2}, {8, 8})));
        static_cast<void>(
            plans.forward(ctx, as_array(image.select(0, 0).flat(), Shape{3, 8}, {2, 1}), {.axes = 1}));
        plans.forward(ctx, table, table, {.axes = 0});
        CHECK(sluice_sim::calls("cudaLaunchKernel") + sluice_sim::calls("cudaMemcpyAsync") == 0);
      })
      .get();
}

TEST_CASE_METHOD(Arrays,
                 "A slice that is not aligned to a complex number is staged, on either side and in place") {
  using Floats = std::vector<float>;
  const auto result = runtime.enqueue([&](Context& ctx) {
    auto all = ctx.upload(Floats{9, 1, 2, 3, 4, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9, 9});
    const auto bins = plans.forward(ctx, all.slice(1, 4));
    plans.inverse(ctx, {.extents = 4, .type = FftType::c2r, .output = {.stride = 2}}, bins, all.slice(7, 7));
    plans.forward(ctx, {.extents = 4, .type = FftType::r2c, .in_place = true}, all.slice(1, 6));
    return ctx.download(all);
  });
  CHECK(std::ranges::equal(result.get(), Floats{9, 10, 0, -2, 2, -2, 0, 1, 9, 2, 9, 3, 9, 4, 9, 9},
                           [](float a, float b) { return std::abs(a - b) < 1e-5; }));
}

TEST_CASE_METHOD(Arrays, "An inverse real FFT of a temporary slice leaves its buffer intact") {
  const std::vector<Complex> bins{{9, 1}, {1, 2}, {3, 4}, {5, 6}};
  const auto after = runtime.enqueue([&](Context& ctx) {
    auto all = ctx.upload(bins);
    static_cast<void>(plans.inverse_real(ctx, all.slice(0, 3)));
    return ctx.download(all);
  });
  CHECK(std::ranges::equal(after.get(), bins));
}

TEST_CASE("Staged transforms in one scope share their temporaries") {
  constexpr Shape<3> shape{8, 32, 8};
  // Room for the two arrays, two temporaries and the plans' work areas, but not for 40 temporaries.
  sluice::Runtime runtime{
      {.allocator = sluice::caching_allocator(), .max_bytes = 8 * shape.count() * sizeof(float2)}};
  sluice::FftPlanPool plans{runtime};
  const auto done = runtime.enqueue([&](Context& ctx) {
    auto signal = ctx.zeros<float>(shape);
    auto bins = ctx.allocate<float2>(Shape{8, 17, 8});
    for (int i = 0; i < 20; ++i) {
      plans.forward(ctx, signal, bins, {.axes = 1});
      plans.inverse_real(ctx, bins, signal, {.axes = 1});
      plans.inverse(ctx, {.extents = 16, .batch = 100, .type = FftType::c2r}, bins.flat(), signal.flat());
    }
  });
  CHECK_NOTHROW(done.get());
}

TEST_CASE_METHOD(Arrays, "A batch of 0 is an empty transform") {
  const sluice::FftShape shape{.extents = 8, .batch = 0};
  CHECK(shape.input_size() + shape.output_size() == 0);
  plans.warm_up(shape);
  runtime
      .enqueue([&](Context& ctx) {
        auto none = ctx.allocate<float2>(0);
        CHECK(plans.forward(ctx, none, {.extents = {4, 8}, .batch = 0}).empty());
        CHECK(plans.inverse_real(ctx, none, {.batch = 0}).empty());
        plans.forward(ctx, shape, none, ctx.allocate<float2>(0));
        CHECK(plans.forward(ctx, ctx.allocate<float>(Shape{0, 8}), {.axes = 1}).shape() == Shape{0, 5});
      })
      .get();
  CHECK(plans.stats().misses == 0);
  CHECK(contains(test::refusal_of(runtime, [&](Context& ctx) { static_cast<void>(plans.lease(ctx, shape)); }),
                 "no plan to lease"));
}

TEST_CASE_METHOD(Arrays, "Axes, lengths and outputs that do not fit an array are refused") {
  const auto inverse = [&](const Shape<2>& shape, const sluice::FftArrayOptions& options) {
    return test::refusal_of(runtime, [&](Context& ctx) {
      static_cast<void>(plans.inverse_real(ctx, ctx.allocate<float2>(shape), options));
    });
  };
  CHECK(contains(inverse({4, 5}, {.axes = 2}), "an array of 2 axes has no axis 2"));
  CHECK(contains(inverse({4, 5}, {.axes = -3}), "no axis -3"));
  CHECK(contains(inverse({4, 5}, {.axes = {1, -1}}), "axis 1 twice"));
  CHECK(contains(inverse({4, 5}, {.length = 10}), "5 bins along axis 1 are not the spectrum of 10"));
  CHECK(contains(inverse({0, 5}, {}), "nothing to transform along axis 0"));

  const auto into = [&](auto make_output) {
    return test::refusal_of(runtime, [&](Context& ctx) {
      plans.forward(ctx, ctx.allocate<float>(Shape{4, 8}), make_output(ctx));
    });
  };
  CHECK(contains(into([](Context& ctx) { return ctx.allocate<float2>(Shape{4, 8}); }),
                 "gives one of {4, 5}, but its output is one of {4, 8}"));
  CHECK(contains(into([](Context& ctx) { return ctx.allocate<double2>(Shape{4, 5}); }),
                 "the input's precision"));
  CHECK(contains(into([](Context& ctx) { return as_array(ctx.allocate<float2>(20), Shape{4, 5}, {2, 1}); }),
                 "may overlap"));
  CHECK(plans.stats().misses == 0);
}

}  // namespace
}  // namespace fft_test

#include <cmath>
#include <limits>
#include <numeric>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <catch2/matchers/catch_matchers_vector.hpp>

#include "kernels/instances.hpp"

namespace kernels_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Peaks = Values<std::pair<float, std::size_t>>;

auto near(const Values<double>& values) {
  return Catch::Matchers::Approx(values).margin(1e-12).epsilon(1e-12);
}

TEST_CASE_METHOD(Device, "Windows are symmetric, as NumPy's are") {
  CHECK_THAT(window(Window::hann, 5), near({0, 0.5, 1, 0.5, 0}));
  CHECK_THAT(window(Window::hann, 4), near({0, 0.75, 0.75, 0}));
  CHECK_THAT(window(Window::blackman, 7), near({0, 0.13, 0.63, 1, 0.63, 0.13, 0}));
  CHECK_THAT(window(Window::tukey_half, 9), near({0, 0.5, 1, 1, 1, 1, 1, 0.5, 0}));
  CHECK_THAT(window(Window::tukey_none, 3), near({1, 1, 1}));
  CHECK_THAT(window(Window::blackman, 1), near({1}));
  CHECK(window(Window::hann, 0).empty());
}

TEST_CASE_METHOD(Device, "A window cuts a signal into segments, and leaves out the tail") {
  const Values<float> ramp{1, 2, 3, 4, 5, 6, 7, 8};
  CHECK(apply_window(ramp, {1, 10, 100}, 0) == Values<float>{1, 20, 300, 4, 50, 600});
  CHECK(apply_window(ramp, {1, 10, 100}, 2) == Values<float>{1, 20, 300, 3, 40, 500, 5, 60, 700});
  CHECK(apply_window(ramp, {2}, 7) == Values<float>{2, 16});
  CHECK_THROWS_WITH(apply_window(ramp, Values<float>(9), 1), ContainsSubstring("9 samples does not fit"));
  CHECK_THROWS_AS(apply_window(ramp, {}, 1), sluice::Error);

  const auto pairs = apply_window(Values<double2>{{1, 2}, {3, 4}}, {10, 100}, 0);
  CHECK((pairs.at(0).x == 10 && pairs.at(0).y == 20 && pairs.at(1).x == 300 && pairs.at(1).y == 400));
}

TEST_CASE_METHOD(Device, "A table with more rows than the grid is covered whole") {
  Values<float> ramp(5000);
  std::iota(ramp.begin(), ramp.end(), 0.0F);
  CHECK(apply_window(ramp, {1}, 1) == ramp);
  const Values<long long> column(ramp.begin(), ramp.end());
  CHECK(sum_rows(column, column.size()) == column);
}

TEST_CASE_METHOD(Device, "Row sums are exact on either side of a warp, a block and a second pass") {
  std::mt19937_64 random;
  for (const std::size_t columns : {0, 1, 31, 33, 256, 257, 4111, 4112, 50'001}) {
    CAPTURE(columns);
    Values<long long> table(3 * columns);
    Values<long long> sums(3);
    for (std::size_t i = 0; i < table.size(); ++i) {
      table[i] = static_cast<long long>(random()) >> 20;
      sums[i / columns] += table[i];
    }
    CHECK(sum_rows(table, 3) == sums);
  }
  CHECK_THROWS_WITH(sum_rows({1, 2, 3}, 2), ContainsSubstring("3 elements do not make 2 equal rows"));
  CHECK_THROWS_AS(sum_rows({1, 2, 3}, 0), sluice::Error);
}

TEST_CASE_METHOD(Device, "A peak is the first largest value of its row, and never a NaN") {
  constexpr std::size_t columns = 20'000;
  constexpr float infinity = std::numeric_limits<float>::infinity();
  Values<float> table(3 * columns, -5);
  table[12'345] = table[300] = table[19'000] = -1;
  table[2 * columns - 1] = 7;
  table[2 * columns] = NAN;
  CHECK(find_peaks(table, 3) == Peaks{{-1, 300}, {7, columns - 1}, {-5, 1}});
  CHECK(find_peaks({NAN, NAN, NAN, -infinity}, 2) == Peaks{{-infinity, 2}, {-infinity, 1}});
}

TEST_CASE_METHOD(Device, "Mean power averages squared magnitudes down each column") {
  CHECK(mean_power({{3, 4}, {0, 2}, {1, 0}, {1, 2}, {0, 0}, {0, 3}}, 2) == Values<float>{15, 2, 5});
}

}  // namespace
}  // namespace kernels_test

#pragma once

// The templates of <sluice/kernels/...> behind host functions, so that the tests are plain C++.

#include <cstddef>
#include <utility>
#include <vector>

#include <vector_types.h>

#include <sluice/runtime/runtime.hpp>

namespace kernels_test {

template <class T>
using Values = std::vector<T>;

enum class Window { hann, blackman, tukey_half, tukey_none };

/// Each call uploads, runs, waits and rethrows.
struct Device {
  Values<double> window(Window kind, std::size_t length);
  Values<float> apply_window(const Values<float>& signal, const Values<float>& window, std::size_t step);
  Values<double2> apply_window(const Values<double2>& signal, const Values<double>& window, std::size_t step);
  Values<long long> sum_rows(const Values<long long>& table, std::size_t rows);
  Values<std::pair<float, std::size_t>> find_peaks(const Values<float>& table, std::size_t rows);
  Values<float> mean_power(const Values<float2>& table, std::size_t rows);

  sluice::Runtime runtime;
};

}  // namespace kernels_test

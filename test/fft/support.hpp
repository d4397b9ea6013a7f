#pragma once

#include <complex>
#include <cstddef>
#include <cstdint>
#include <optional>
#include <random>
#include <string>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/runtime/runtime.hpp>

namespace fft_test {

using Complex = std::complex<double>;

/// Runs `shape` on random data, and compares the output with a direct DFT. It also checks that the input and
/// the gaps in the output are left alone. Gives what is wrong, or nothing. Any thread may call.
std::string compare_with_dft(sluice::Runtime& runtime, sluice::FftPlanPool& plans,
                             const sluice::FftShape& shape, std::mt19937_64& random,
                             const sluice::ScopeOptions& options = {});

/// The error that `future` fails with, if it does.
template <class T>
std::optional<sluice::Error> error_of(const sluice::Future<T>& future) {
  try {
    future.get();
  } catch (const sluice::Error& error) {
    return error;
  }
  return std::nullopt;
}

/// The heap allocations that this thread has made.
std::uint64_t allocations() noexcept;

}  // namespace fft_test

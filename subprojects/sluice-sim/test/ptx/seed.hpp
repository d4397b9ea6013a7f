#pragma once

#include <cstdlib>

inline unsigned long long number_from_environment(const char* name) {
  const char* text = std::getenv(name);
  return text == nullptr ? 1 : std::strtoull(text, nullptr, 10);
}

/// Seeds every random input of these tests.
inline unsigned long long test_seed() { return number_from_environment("SLUICE_SEED"); }

/// Multiplies how many random inputs they try.
inline unsigned long long stress_factor() { return number_from_environment("SLUICE_STRESS"); }

// Compares an expression on the device with one on the host, for edge values and seeded random ones.
#pragma once

#include <cmath>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <type_traits>

#include "check.cuh"

template <class T>
struct Triple {
  T a, b, c;
};

template <class T>
std::vector<T> edge_values() {
  using Limits = std::numeric_limits<T>;
  if constexpr (std::is_integral_v<T>) {
    return {0, 1, 2, 7, 31, 32, 33, 64, T(-1), T(-2), Limits::min(), Limits::max(), T(Limits::max() / 2 + 1)};
  } else {
    std::vector<T> values{0,
                          1,
                          0.5,
                          2.5,
                          65504,
                          65520,
                          0x1p-25,
                          0x1p-14,
                          0x1p31,
                          0x1p63,
                          Limits::min(),
                          Limits::max(),
                          Limits::denorm_min(),
                          Limits::infinity()};
    for (std::size_t i = values.size(); i-- > 0;) values.push_back(-values[i]);
    values.push_back(Limits::quiet_NaN());
    return values;
  }
}

template <class T>
T random_value(std::mt19937_64& random) {
  const std::uint64_t bits = random();
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::int64_t>(bits) >> (random() % 64));
  } else {
    // Most values are of like size, since only their sums need rounding.
    if (random() % 4 != 0)
      return std::ldexp(static_cast<T>(static_cast<std::int64_t>(bits)), -50 - int(random() % 24));
    T value;
    std::memcpy(&value, &bits, sizeof value);
    return std::isnan(value) ? T{3} : value;
  }
}

template <class T>
const std::vector<Triple<T>>& inputs() {
  static const std::vector<Triple<T>> triples = [] {
    std::mt19937_64 random{test_seed()};
    const std::vector<T> edges = edge_values<T>();
    std::vector<Triple<T>> all;
    for (const T a : edges) {
      for (const T b : edges) all.push_back({a, b, edges[random() % edges.size()]});
    }
    for (auto left = 2001 * stress_factor(); left > 0; --left) {
      all.push_back({random_value<T>(random), random_value<T>(random), random_value<T>(random)});
    }
    return all;
  }();
  return triples;
}

template <class R>
bool within(R found, R wanted, int ulps) {
  if constexpr (std::is_floating_point_v<R>) {
    if (std::isnan(wanted)) return std::isnan(found);
    if (ulps == 0) return found == wanted && std::signbit(found) == std::signbit(wanted);
    for (; ulps > 0; --ulps) found = std::nextafter(found, wanted);
  }
  return found == wanted;
}

template <class T, class R, class F>
__global__ void evaluate(const Triple<T>* in, R* out, std::size_t count, F function) {
  const std::size_t i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) out[i] = function(in[i].a, in[i].b, in[i].c);
}

template <class T, class R>
void compare(const char* text, const std::vector<R>& results, R (*host)(T, T, T), int ulps) {
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto [a, b, c] = inputs<T>()[i];
    if (within(results[i], host(a, b, c), ulps)) continue;
    using Wide = long double;
    std::printf("a=%La b=%La c=%La gave %La, not %La\n", Wide(a), Wide(b), Wide(c), Wide(results[i]),
                Wide(host(a, b, c)));
    return check(false, text);
  }
}

template <class T, class R, class Device>
void agree(const char* text, Device device, R (*host)(T, T, T), int ulps) {
  const std::size_t count = inputs<T>().size();
  const DeviceArray<Triple<T>> in{inputs<T>()};
  const DeviceArray<R> out{count};
  evaluate<<<(count + 127) / 128, 128>>>(in.data(), out.data(), count, device);
  compare(text, out.read(), host, ulps);
}

// The expressions see a, b and c of type T. The unary plus turns bool and narrow results into int.
#define OF_ABC(T, expression) \
  (T a, T b, T c) { return (void)a, (void)b, (void)c, +(expression); }
#define NEAR(T, ulps, on_device, on_host) \
  agree<T>(#on_device, [] __device__ OF_ABC(T, on_device), +[] OF_ABC(T, on_host), ulps)
#define AGREE(T, on_device, on_host) NEAR(T, 0, on_device, on_host)
#define SAME(T, expression) AGREE(T, expression, expression)

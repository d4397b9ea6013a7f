// The approximate instructions give the host's result, which is within their stated error.
#include <cmath>
#include <limits>

#include "half.hpp"
#include "lanewise.hpp"

namespace sluice::sim::ptx {
namespace {

// A NaN loses to a number, and -0 is less than +0.
template <class T>
T minimum(T a, T b) {
  return std::isnan(b) || a < b || (a == b && std::signbit(a)) ? a : b;
}

template <class T>
T maximum(T a, T b) {
  return std::isnan(b) || a > b || (a == b && !std::signbit(a)) ? a : b;
}

template <class T>
void add_arithmetic(Operations& table, std::string_view type) {
  constexpr U64 sign = U64{1} << ((8 * sizeof(T)) - 1);
  table.add("add", type, vectorized([](T a, T b) { return a + b; }));
  table.add("sub", type, vectorized([](T a, T b) { return a - b; }));
  table.add("mul", type, vectorized([](T a, T b) { return a * b; }));
  table.add("div", type, vectorized([](T a, T b) { return a / b; }));
  const Operation fused = vectorized([](T a, T b, T c) { return std::fma(a, b, c); });
  table.add("fma", type, fused);
  table.add("mad", type, fused);
  table.add("rcp", type, vectorized([](T a) { return 1 / a; }));
  table.add("sqrt", type, vectorized([](T a) { return std::sqrt(a); }));
  table.add("neg", type, vectorized([](U64 a) { return a ^ sign; }));
  table.add("abs", type, vectorized([](U64 a) { return a & ~sign; }));
  table.add("copysign", type, lanewise([](U64 from, U64 to) { return (from & sign) | (to & ~sign); }));
  table.add("min", type, lanewise([](T a, T b) { return minimum(a, b); }));
  table.add("max", type, lanewise([](T a, T b) { return maximum(a, b); }));
  table.add("min.NaN", type,
            lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : minimum(a, b); }));
  table.add("max.NaN", type,
            lanewise([](T a, T b) { return std::isunordered(a, b) ? a + b : maximum(a, b); }));
  table.add("rsqrt", type, lanewise([](T a) { return static_cast<T>(1 / std::sqrt(double{a})); }));
  table.add("ex2", type, lanewise([](T a) { return std::exp2(a); }));
  table.add("tanh", type, lanewise([](T a) { return std::tanh(a); }));
}

template <class T>
void add_steps(Operations& table, std::string_view type) {
  table.add("compare", type, comparison<T>());
  table.add("testp.finite", type, lanewise([](T a) { return std::isfinite(a); }));
  table.add("testp.infinite", type, lanewise([](T a) { return std::isinf(a); }));
  table.add("testp.number", type, lanewise([](T a) { return !std::isnan(a); }));
  table.add("testp.notanumber", type, lanewise([](T a) { return std::isnan(a); }));
  table.add("testp.normal", type, lanewise([](T a) { return a == 0 || std::isnormal(a); }));
  table.add("testp.subnormal", type, lanewise([](T a) { return std::fpclassify(a) == FP_SUBNORMAL; }));
  table.add("flush", type, vectorized([](T a) {
              return std::abs(a) < std::numeric_limits<T>::min() ? std::copysign(T{0}, a) : a;
            }));
  table.add("saturate", type, lanewise([](T a) { return a > 0 ? minimum(a, T{1}) : T{0}; }));
  table.add("from.s32", type, vectorized([](S32 a) { return static_cast<T>(a); }));
  table.add("from.s64", type, lanewise([](S64 a) { return static_cast<T>(a); }));
  // Some compilers convert by a subtraction, which gives -0 when rounding down.
  table.add("from.u64", type, lanewise([](U64 a) { return a == 0 ? T{0} : static_cast<T>(a); }));
}

template <const HalfFormat& format>
void add_half(Operations& table, std::string_view types) {
  table.add("widen", types,
            lanewise([](U32 a, U32 part) { return format.widen(static_cast<U16>(a >> (part % 2 * 16))); }));
  table.add("narrow", types, lanewise([](double a, int rounding) { return format.narrow(a, rounding); }));
  table.add("flush", types, lanewise([](U32 both) {
              constexpr U32 exponent = (2U * format.bias + 1) << format.fraction_bits;
              if ((both & exponent) == 0) both &= 0xffff8000;
              return (both & (exponent << 16U)) == 0 ? both & 0x8000ffff : both;
            }));
}

}  // namespace

void add_float_operations(Operations& table) {
  add_arithmetic<float>(table, "f32");
  add_arithmetic<double>(table, "f64");
  add_steps<float>(table, "f32");
  add_steps<double>(table, "f64");
  add_half<f16_format>(table, "f16 f16x2");
  add_half<bf16_format>(table, "bf16 bf16x2");

  table.add("sin", "f32", lanewise([](float a) { return std::sin(a); }));
  table.add("cos", "f32", lanewise([](float a) { return std::cos(a); }));
  table.add("lg2", "f32", lanewise([](float a) { return std::log2(a); }));
  table.add("widen", "f32", vectorized([](float a) { return double{a}; }));
  table.add("narrow", "f32", vectorized([](double a) { return static_cast<float>(a); }));
  table.add("half_fma", "f64", lanewise([](double a, double b, double c) { return half_fma(a, b, c); }));
  table.add("relu", "f64", lanewise([](double a) { return a <= 0 ? 0 : a; }));
  table.add("rni", "f64", vectorized([](double a) { return std::nearbyint(a); }));
  table.add("rzi", "f64", vectorized([](double a) { return std::trunc(a); }));
  table.add("rmi", "f64", vectorized([](double a) { return std::floor(a); }));
  table.add("rpi", "f64", vectorized([](double a) { return std::ceil(a); }));
}

}  // namespace sluice::sim::ptx

#include <algorithm>
#include <limits>

#include "lanewise.hpp"

namespace sluice::sim::ptx {
namespace {

__extension__ using S128 = __int128;
__extension__ using U128 = unsigned __int128;

template <class T>
constexpr unsigned width = 8 * sizeof(T);

// Holds any product of two T.
template <class T>
using Wide = std::conditional_t<sizeof(T) == 8, std::conditional_t<std::is_signed_v<T>, S128, U128>,
                                std::conditional_t<std::is_signed_v<T>, S64, U64>>;

template <class T>
Wide<T> product(T a, T b) {
  return static_cast<Wide<T>>(a) * b;
}

template <class T>
U64 high_product(T a, T b) {
  return static_cast<U64>(product(a, b) >> width<T>);
}

template <class T>
S64 product24(T a, T b) {
  return S64{static_cast<T>(static_cast<U32>(a) << 8U) >> 8U} *
         (static_cast<T>(static_cast<U32>(b) << 8U) >> 8U);
}

S32 saturated(S64 value) { return static_cast<S32>(std::clamp<S64>(value, INT32_MIN, INT32_MAX)); }

template <class T>
bool is_minus_one(T value) {
  return std::is_signed_v<T> && value == static_cast<T>(-1);
}

template <class T>
void add_conversions(Operations& table, std::string_view type) {
  table.add("extend", type, vectorized([](T a) { return a; }));
  table.add("truncate", type, lanewise([](double a, U64 if_nan) {
              using Limits = std::numeric_limits<T>;
              if (std::isnan(a)) return static_cast<T>(if_nan);
              if (a >= static_cast<double>(Limits::max())) return Limits::max();
              return a <= static_cast<double>(Limits::min()) ? Limits::min() : static_cast<T>(a);
            }));
}

template <class T>
void add_integer_type(Operations& table, std::string_view type) {
  add_conversions<T>(table, type);
  table.add("compare", type, comparison<T>());
  table.add("min", type, vectorized([](T a, T b) { return a < b ? a : b; }));
  table.add("max", type, vectorized([](T a, T b) { return a > b ? a : b; }));
  table.add("mul.hi", type, lanewise([](T a, T b) { return high_product(a, b); }));
  table.add("mad.hi", type, lanewise([](T a, T b, U64 c) { return high_product(a, b) + c; }));
  table.add("sad", type,
            lanewise([](T a, T b, U64 c) { return to_bits(std::max(a, b)) - to_bits(std::min(a, b)) + c; }));
  // Neither division by zero nor overflow may trap.
  table.add("div", type, lanewise([](T a, T b) {
              if (b == 0) return ~U64{0};
              return is_minus_one(b) ? 0 - to_bits(a) : to_bits(a / b);
            }));
  table.add("rem", type, lanewise([](T a, T b) {
              if (b == 0) return ~U64{0};
              return is_minus_one(b) ? 0 : to_bits(a % b);
            }));
  if constexpr (std::is_signed_v<T>) {
    table.add("abs", type, lanewise([](T a) { return a < 0 ? 0 - to_bits(a) : to_bits(a); }));
  }
  if constexpr (sizeof(T) < 8) {
    table.add("mul.wide", type, vectorized([](T a, T b) { return product(a, b); }));
    table.add("mad.wide", type, lanewise([](T a, T b, U64 c) { return to_bits(product(a, b)) + c; }));
  }
  if constexpr (sizeof(T) == 4) {
    table.add("mul24.lo", type, lanewise([](T a, T b) { return product24(a, b); }));
    table.add("mul24.hi", type, lanewise([](T a, T b) { return product24(a, b) >> 16U; }));
    table.add("mad24.lo", type, lanewise([](T a, T b, T c) { return product24(a, b) + c; }));
  }
}

template <class T>
Operation carry_out() {
  return lanewise([](T a, T b, T in) { return static_cast<U64>((Wide<T>{a} + b + in) >> width<T>); });
}

}  // namespace

void add_integer_operations(Operations& table) {
  // The low bits of these results depend on neither the width nor the sign.
  constexpr std::string_view all = "s16 u16 s32 u32 s64 u64";
  table.add("add", all, vectorized([](U64 a, U64 b) { return a + b; }));
  table.add("sub", all, vectorized([](U64 a, U64 b) { return a - b; }));
  table.add("neg", all, vectorized([](U64 a) { return 0 - a; }));
  table.add("mul.lo", all, vectorized([](U64 a, U64 b) { return a * b; }));
  table.add("mad.lo", all, vectorized([](U64 a, U64 b, U64 c) { return (a * b) + c; }));

  add_conversions<S8>(table, "s8");
  add_conversions<U8>(table, "u8");
  add_integer_type<S16>(table, "s16");
  add_integer_type<U16>(table, "u16 b16");
  add_integer_type<S32>(table, "s32");
  add_integer_type<U32>(table, "u32 b32");
  add_integer_type<S64>(table, "s64");
  add_integer_type<U64>(table, "u64 b64");
  table.add("carry", "s32 u32", carry_out<U32>());
  table.add("carry", "s64 u64", carry_out<U64>());

  table.add("add.sat", "s32", lanewise([](S32 a, S32 b) { return saturated(S64{a} + b); }));
  table.add("sub.sat", "s32", lanewise([](S32 a, S32 b) { return saturated(S64{a} - b); }));
}

}  // namespace sluice::sim::ptx

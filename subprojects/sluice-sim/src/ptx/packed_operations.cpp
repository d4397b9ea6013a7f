// Integer operations on the bytes or halves of a word.
#include <algorithm>
#include <functional>

#include "lanewise.hpp"

namespace sluice::sim::ptx {
namespace {

template <class T, class Combine>
U32 each_part(U32 a, U32 b, Combine combine) {
  U32 result = 0;
  for (unsigned shift = 0; shift < 32; shift += 8 * sizeof(T)) {
    const auto part = combine(static_cast<T>(a >> shift), static_cast<T>(b >> shift));
    result |= U32{static_cast<std::make_unsigned_t<T>>(part)} << shift;
  }
  return result;
}

template <class A, class B, class Combine>
U32 sum_of_parts(U32 a, U32 b, Combine combine) {
  U32 sum = 0;
  for (unsigned part = 0; part < 4 / sizeof(A); ++part) {
    sum += static_cast<U32>(
        combine(static_cast<A>(a >> (8 * sizeof(A) * part)), static_cast<B>(b >> (8 * sizeof(B) * part))));
  }
  return sum;
}

constexpr auto distance = [](int a, int b) { return a < b ? b - a : a - b; };
constexpr auto least = [](int a, int b) { return std::min(a, b); };
constexpr auto greatest = [](int a, int b) { return std::max(a, b); };

template <class A, class B, unsigned skipped_bits = 0>
Operation dot_product() {
  return lanewise([](U32 a, U32 b, U32 c) {
    return c + sum_of_parts<A, B>(a, b >> skipped_bits, std::multiplies<int>{});
  });
}

template <class A8, class A16, class B>
void add_dot_products(Operations& table, std::string_view types) {
  table.add("dp4a", types, dot_product<A8, B>());
  table.add("dp2a.lo", types, dot_product<A16, B>());
  table.add("dp2a.hi", types, dot_product<A16, B, 16>());
}

template <class T>
void add_differences(Operations& table, const std::string& name) {
  table.add(name, "u32.u32.u32", lanewise([](U32 a, U32 b, U32) { return each_part<T>(a, b, distance); }));
  table.add(name + ".add", "u32.u32.u32",
            lanewise([](U32 a, U32 b, U32 c) { return c + sum_of_parts<T, T>(a, b, distance); }));
}

template <class T>
void add_pairs(Operations& table, std::string_view type) {
  table.add("add", type, lanewise([](U32 a, U32 b) { return each_part<T>(a, b, std::plus<int>{}); }));
  table.add("min", type, lanewise([](U32 a, U32 b) { return each_part<T>(a, b, least); }));
  table.add("max", type, lanewise([](U32 a, U32 b) { return each_part<T>(a, b, greatest); }));
}

template <class T>
void add_rectified(Operations& table, std::string_view type) {
  table.add("min.relu", type,
            lanewise([](U32 a, U32 b) { return each_part<T>(each_part<T>(a, b, least), 0, greatest); }));
  table.add("max.relu", type,
            lanewise([](U32 a, U32 b) { return each_part<T>(each_part<T>(a, b, greatest), 0, greatest); }));
}

}  // namespace

void add_packed_operations(Operations& table) {
  add_dot_products<S8, S16, S8>(table, "s32.s32");
  add_dot_products<S8, S16, U8>(table, "s32.u32");
  add_dot_products<U8, U16, S8>(table, "u32.s32");
  add_dot_products<U8, U16, U8>(table, "u32.u32");
  add_differences<U8>(table, "vabsdiff4");
  add_differences<U16>(table, "vabsdiff2");
  add_pairs<S16>(table, "s16x2");
  add_pairs<U16>(table, "u16x2");
  add_rectified<S16>(table, "s16x2");
  add_rectified<S32>(table, "s32");
}

}  // namespace sluice::sim::ptx

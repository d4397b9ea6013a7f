#include <algorithm>

#include "lanewise.hpp"

namespace sluice::sim::ptx {
namespace {

U64 low_bits(unsigned count) { return count >= 64 ? ~U64{0} : (U64{1} << count) - 1; }

U64 joined(U32 low, U32 high) { return (U64{high} << 32U) | low; }

template <class T>
U64 extract_field(T value, unsigned start, unsigned length) {
  constexpr unsigned top = (8 * sizeof(T)) - 1;
  if (length == 0) return 0;
  const unsigned present = start > top ? 0 : std::min(length, top + 1 - start);
  const U64 field = (to_bits(value) >> std::min(start, top)) & low_bits(present);
  const bool negative =
      std::is_signed_v<T> && ((to_bits(value) >> std::min(start + length - 1, top)) & 1U) != 0;
  return negative ? field | ~low_bits(present) : field;
}

// The place of the highest bit that differs from the sign, or all ones if none does.
template <class T>
U32 highest_bit(T value) {
  const U64 bits = std::cmp_less(value, 0) ? ~to_bits(value) : to_bits(value);
  return static_cast<U32>(std::bit_width(bits)) - 1;
}

template <class T>
void add_typed(Operations& table, std::string_view types) {
  constexpr U32 width = 8 * sizeof(T);
  table.add("shr", types, vectorized([](T a, U32 by) {
              if constexpr (std::is_signed_v<T>) return to_bits(a >> (by < width ? by : width - 1));
              return by < width ? to_bits(a) >> (by % width) : 0;
            }));
  if constexpr (width >= 32) {
    table.add("bfe", types,
              lanewise([](T a, U8 start, U8 length) { return extract_field(a, start, length); }));
    table.add("bfind", types, lanewise([](T a) { return highest_bit(a); }));
    table.add("bfind.shiftamt", types,
              lanewise([](T a) { return highest_bit(a) == ~0U ? ~0U : width - 1 - highest_bit(a); }));
  }
}

template <class T>
void add_counts(Operations& table, std::string_view type) {
  table.add("popc", type, vectorized([](T a) { return std::popcount(a); }));
  table.add("clz", type, lanewise([](T a) { return std::countl_zero(a); }));
  table.add("brev", type, lanewise([](T a) {
              T reversed = 0;
              for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit)
                reversed = (reversed << 1U) | ((a >> bit) & 1U);
              return reversed;
            }));
}

U32 permute(U32 a, U32 b, U32 selectors) {
  U32 result = 0;
  for (unsigned place = 0; place < 4; ++place) {
    const U32 selector = selectors >> (4 * place);
    U32 byte = (joined(a, b) >> (8 * (selector & 7U))) & 0xffU;
    if ((selector & 8U) != 0) byte = byte >= 0x80 ? 0xff : 0;
    result |= byte << (8 * place);
  }
  return result;
}

U32 look_up(U32 a, U32 b, U32 c, U32 truth_table) {
  U32 result = 0;
  for (unsigned row = 0; row < 8; ++row) {
    if (((truth_table >> row) & 1U) == 0) continue;
    result |= ((row & 4U) != 0 ? a : ~a) & ((row & 2U) != 0 ? b : ~b) & ((row & 1U) != 0 ? c : ~c);
  }
  return result;
}

U32 nth_set_bit(U32 mask, U32 base, S32 offset) {
  if (offset == 0) return base < 32 && has_lane(mask, base) ? base : ~0U;
  S64 left = std::abs(S64{offset});
  for (U32 bit = base; bit < 32; bit += offset > 0 ? 1 : ~0U) {
    if (has_lane(mask, bit) && --left == 0) return bit;
  }
  return ~0U;
}

}  // namespace

void add_bit_operations(Operations& table) {
  constexpr std::string_view bits = "pred b16 b32 b64";
  constexpr std::string_view any = "pred b16 b32 b64 s16 s32 s64 u16 u32 u64 f16 f16x2 bf16 bf16x2 f32 f64";
  table.add("mov", any, vectorized([](U64 a) { return a; }));
  table.add("selp", any, vectorized([](U64 a, U64 b, U64 first) { return (first & 1U) != 0 ? a : b; }));
  table.add("and", bits, vectorized([](U64 a, U64 b) { return a & b; }));
  table.add("or", bits, vectorized([](U64 a, U64 b) { return a | b; }));
  table.add("xor", bits, vectorized([](U64 a, U64 b) { return a ^ b; }));
  table.add("not", bits, vectorized([](U64 a) { return ~a; }));
  table.add("shl", "b16 b32 b64", vectorized([](U64 a, U32 by) { return by < 64 ? a << (by % 64) : 0; }));
  table.add("bfi", "b32 b64", lanewise([](U64 field, U64 into, U8 start, U8 length) {
              if (start >= 64) return into;
              const U64 mask = low_bits(length) << start;
              return (into & ~mask) | ((field << start) & mask);
            }));

  add_typed<S16>(table, "s16");
  add_typed<U16>(table, "u16 b16");
  add_typed<S32>(table, "s32");
  add_typed<U32>(table, "u32 b32");
  add_typed<S64>(table, "s64");
  add_typed<U64>(table, "u64 b64");
  add_counts<U32>(table, "b32");
  add_counts<U64>(table, "b64");

  table.add("join", "b32", vectorized([](U32 low, U32 high) { return joined(low, high); }));
  table.add("cnot", "b32", lanewise([](U32 a) { return a == 0; }));
  table.add("prmt", "b32", lanewise([](U32 a, U32 b, U32 c) { return permute(a, b, c); }));
  table.add("lop3", "b32", lanewise([](U32 a, U32 b, U32 c, U32 d) { return look_up(a, b, c, d); }));
  table.add("fns", "b32", lanewise([](U32 a, U32 b, S32 c) { return nth_set_bit(a, b, c); }));
  table.add("shf.l.wrap", "b32",
            lanewise([](U32 a, U32 b, U32 by) { return joined(a, b) << (by % 32) >> 32U; }));
  table.add("shf.r.wrap", "b32", lanewise([](U32 a, U32 b, U32 by) { return joined(a, b) >> (by % 32); }));
  table.add("shf.l.clamp", "b32",
            lanewise([](U32 a, U32 b, U32 by) { return joined(a, b) << std::min(by, 32U) >> 32U; }));
  table.add("shf.r.clamp", "b32",
            lanewise([](U32 a, U32 b, U32 by) { return joined(a, b) >> std::min(by, 32U); }));
  table.add("bmsk.wrap", "b32",
            lanewise([](U32 start, U32 length) { return low_bits(length % 32) << (start % 32); }));
  table.add("bmsk.clamp", "b32",
            lanewise([](U32 start, U32 length) { return low_bits(length) << std::min(start, 32U); }));
}

}  // namespace sluice::sim::ptx

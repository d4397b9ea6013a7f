// Turns a function of scalars into a handler whose loop over the lanes the compiler vectorises.
#pragma once

#include <cmath>
#include <type_traits>
#include <utility>

#include "operations.hpp"
#include "warp.hpp"

namespace sluice::sim::ptx {

using U8 = std::uint8_t;
using U16 = std::uint16_t;
using U32 = std::uint32_t;
using U64 = std::uint64_t;
using S8 = std::int8_t;
using S16 = std::int16_t;
using S32 = std::int32_t;
using S64 = std::int64_t;

template <class T>
T from_bits(U64 bits) {
  if constexpr (std::is_same_v<T, float>) {
    return std::bit_cast<float>(static_cast<U32>(bits));
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<double>(bits);
  } else {
    return static_cast<T>(bits);
  }
}

/// Extends integers by their own signedness. A GPU has just one single-precision NaN to compute.
template <class T>
U64 to_bits(T value) {
  if constexpr (std::is_same_v<T, float>) {
    return std::isnan(value) ? 0x7fffffffU : std::bit_cast<U32>(value);
  } else if constexpr (std::is_same_v<T, double>) {
    return std::bit_cast<U64>(value);
  } else {
    return static_cast<U64>(value);
  }
}

template <class F, class... Inputs>
struct Lanewise {
  template <std::size_t... index>
  [[gnu::always_inline]] static void loop(Warp& warp, const Instruction& instruction, Mask mask,
                                          std::index_sequence<index...> /*inputs*/) {
    const std::array<const U64*, sizeof...(index)> inputs{
        warp.row(instruction.operands[index + 1]).data()...};
    Row some;
    Row& results = mask == all_lanes ? warp.target(instruction.operands[0]) : some;
    // The result may be an input too, but each lane touches only its own element.
#ifndef __clang__
#pragma GCC ivdep
#endif
    for (unsigned lane = 0; lane < warp_size; ++lane) {
      results[lane] = to_bits(F{}(from_bits<Inputs>(inputs[index][lane])...));
    }
    if (mask != all_lanes) warp.write(instruction.operands[0], mask, some);
  }

  static void portable(Warp& warp, const Instruction& instruction, Mask mask) {
    loop(warp, instruction, mask, std::index_sequence_for<Inputs...>{});
  }

#ifdef __x86_64__
  [[gnu::target("avx2,fma")]] static void wide(Warp& warp, const Instruction& instruction, Mask mask) {
    loop(warp, instruction, mask, std::index_sequence_for<Inputs...>{});
  }
#endif
};

template <class F, class Result, class... Inputs>
Lanewise<F, Inputs...> lanewise_of(Result (F::*)(Inputs...) const);

/// `F` also runs for inactive lanes, on stale values, so it must be defined for every input.
template <class F>
Operation lanewise(F /*function*/) {
  return []<class... Inputs>(Lanewise<F, Inputs...> loops) {
    return Operation{loops.portable, sizeof...(Inputs)};
  }(decltype(lanewise_of(&F::operator())){});
}

/// The same for a common operation, which earns a second copy for processors with AVX2 and FMA.
template <class F>
Operation vectorized(F function) {
  Operation operation = lanewise(function);
#ifdef __x86_64__
  if (__builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    operation.handler = decltype(lanewise_of(&F::operator()))::wide;
  }
#endif
  return operation;
}

template <class T>
Operation comparison() {
  return vectorized([](T a, T b, U32 wanted) {
    U32 found = outcome::unordered;
    found = a < b ? outcome::less : found;
    found = a == b ? outcome::equal : found;
    found = a > b ? outcome::greater : found;
    return (found & wanted) != 0 ? 1U : 0U;
  });
}

}  // namespace sluice::sim::ptx

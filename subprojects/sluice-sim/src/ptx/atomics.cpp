// atom and red. The operands are the address, the result, the value, and what a swap stores.
#include <atomic>
#include <cfenv>
#include <cmath>

#include "addressing.hpp"
#include "half.hpp"
#include "lanewise.hpp"
#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

// The host may be using the same bytes, so the update is a real atomic one.
template <class T, class Update>
Handler atomic(Update /*update*/) {
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    Places places;
    const bool consecutive = locate_lanes(warp, instruction, mask, sizeof(T), places);
    const U64 polled = warp.row(instruction.operands[0])[first_lane(mask)] + instruction.immediate;
    for_each_lane(mask, [&](unsigned lane) {
      const std::atomic_ref cell{
          *reinterpret_cast<T*>(consecutive ? places[0] + (lane * sizeof(T)) : places[lane])};
      const auto b = static_cast<T>(warp.row(instruction.operands[2])[lane]);
      const auto c = static_cast<T>(warp.row(instruction.operands[3])[lane]);
      T old = cell.load();
      for (T next{}; (next = static_cast<T>(Update{}(old, b, c))) != old;) {
        if (!cell.compare_exchange_weak(old, next)) continue;
        ++warp.grid().effects;
        break;
      }
      warp.target(instruction.operands[1])[lane] = to_bits(old);
    });
    warp.note_poll(polled);
  };
}

template <class T>
Handler integer_atomic(Statement& statement) {
  if (statement.take("add")) return atomic<T>([](T a, T b, T) { return to_bits(a) + to_bits(b); });
  if (statement.take("min")) return atomic<T>([](T a, T b, T) { return std::min(a, b); });
  if (statement.take("max")) return atomic<T>([](T a, T b, T) { return std::max(a, b); });
  if constexpr (std::is_unsigned_v<T>) {
    if (statement.take("and")) return atomic<T>([](T a, T b, T) { return a & b; });
    if (statement.take("or")) return atomic<T>([](T a, T b, T) { return a | b; });
    if (statement.take("xor")) return atomic<T>([](T a, T b, T) { return a ^ b; });
    if (statement.take("exch")) return atomic<T>([](T, T b, T) { return b; });
    if (statement.take("cas")) return atomic<T>([](T a, T b, T c) { return a == b ? c : a; });
    if (statement.take("inc")) return atomic<T>([](T a, T b, T) { return a >= b ? 0 : a + 1; });
    if (statement.take("dec")) return atomic<T>([](T a, T b, T) { return a == 0 || a > b ? b : a - 1; });
  }
  throw Error{"it is unknown"};
}

template <const HalfFormat& format>
U32 add_halves(U32 a, U32 b) {
  return format.narrow(format.widen(static_cast<U16>(a)) + format.widen(static_cast<U16>(b)), FE_TONEAREST);
}

template <const HalfFormat& format>
Handler half_atomic(bool packed) {
  if (!packed) return atomic<U16>([](U16 a, U16 b, U16) { return add_halves<format>(a, b); });
  return atomic<U32>([](U32 a, U32 b, U32) {
    return add_halves<format>(a, b) | (add_halves<format>(a >> 16U, b >> 16U) << 16U);
  });
}

float flushed(float value) {
  return std::fpclassify(value) == FP_SUBNORMAL ? std::copysign(0.0F, value) : value;
}

Handler float_atomic(Statement& statement, Space space) {
  const Type& type = statement.type();
  statement.take("noftz");
  if (!statement.take("add")) throw Error{"it is unknown"};
  if (type.kind == Type::Kind::half) return half_atomic<f16_format>(type.packed);
  if (type.kind == Type::Kind::bfloat) return half_atomic<bf16_format>(type.packed);
  if (type.size == 8)
    return atomic<U64>(
        [](U64 a, U64 b, U64) { return to_bits(from_bits<double>(a) + from_bits<double>(b)); });
  // Single-precision sums flush subnormals in global memory, but not in shared memory.
  if (space == Space::shared)
    return atomic<U32>([](U32 a, U32 b, U32) { return to_bits(from_bits<float>(a) + from_bits<float>(b)); });
  return atomic<U32>([](U32 a, U32 b, U32) {
    return to_bits(flushed(flushed(from_bits<float>(a)) + flushed(from_bits<float>(b))));
  });
}

Handler take_handler(Statement& statement, Space space) {
  const Type& type = statement.type();
  if (type.is_float()) return float_atomic(statement, space);
  if (type.size == 8)
    return type.is_signed() ? integer_atomic<S64>(statement) : integer_atomic<U64>(statement);
  if (type.size == 4)
    return type.is_signed() ? integer_atomic<S32>(statement) : integer_atomic<U32>(statement);
  if (type.size == 2 && statement.take("cas"))
    return atomic<U16>([](U16 a, U16 b, U16 c) { return a == b ? c : a; });
  throw Error{"it is unknown"};
}

void lower_atomic(Decoder& decoder, Statement& statement) {
  const std::size_t first = statement.opcode == "atom" ? 1 : 0;
  const Space space = take_space(statement);
  take_ordering(statement);
  const bool swaps = std::ranges::count(statement.modifiers, "cas") != 0;
  const Operand& address = statement.operand(first);
  Instruction& instruction =
      decoder.emit(take_handler(statement, space),
                   {decoder.address(address, space), first == 1 ? decoder.target(statement.operand(0)) : sink,
                    decoder.source(statement.operand(first + 1), statement.type()),
                    swaps ? decoder.source(statement.operand(first + 2)) : sink});
  instruction.immediate = address.offset;
  instruction.space = space;
  instruction.access = Access::atomic_write;
}

}  // namespace

void add_atomics(Lowerings& lowerings) { lowerings["atom"] = lowerings["red"] = lower_atomic; }

}  // namespace sluice::sim::ptx

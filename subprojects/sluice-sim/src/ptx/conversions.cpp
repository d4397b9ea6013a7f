// cvt, and the rounding, flushing and clamping that all floating-point instructions share.
#include <cfenv>
#include <utility>

#include <fmt/core.h>

#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

constexpr std::array rounding_modes{FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
constexpr std::array<std::string_view, 4> whole_number_steps{"rni.f64", "rzi.f64", "rmi.f64", "rpi.f64"};

void with_rounding(Warp& warp, const Instruction& instruction, Mask mask) {
  std::fesetround(static_cast<int>(instruction.immediate));
  instruction.inner(warp, instruction, mask);
  std::fesetround(FE_TONEAREST);
}

std::string step(std::string_view name, const Type& type) { return fmt::format("{}.{}", name, type.name); }

void integer_to_integer(Decoder& decoder, Slot result, const Type& to, Slot value, const Type& from,
                        bool saturate) {
  if (!saturate) {
    // Extending by the narrower type is enough, unless a signed value goes into an unsigned type
    // that the register is wider than.
    if (from.size < to.size && from.is_signed() && !to.is_signed() && to.size < 8) {
      value = decoder.compute(step("extend", from), {value});
    } else if (from.size < to.size) {
      decoder.assign(result, step("extend", from), {value});
      return;
    }
    decoder.assign(result, step("extend", to), {value});
    return;
  }
  const std::uint64_t highest = ~std::uint64_t{0} >> (64 - (8 * to.size) + (to.is_signed() ? 1 : 0));
  value = decoder.compute(step("extend", from), {value});
  if (from.is_signed())
    value = decoder.compute("max.s64", {value, decoder.constant(to.is_signed() ? ~highest : 0)});
  const bool may_be_negative = from.is_signed() && to.is_signed();
  decoder.assign(result, may_be_negative ? "min.s64" : "min.u64", {value, decoder.constant(highest)});
}

void integer_to_float(Decoder& decoder, Slot result, const Type& to, Slot value, const Type& from,
                      const FloatModes& modes) {
  std::string_view name = from.is_signed() ? "from.s64" : "from.u64";
  if (from.name == "s32") {
    name = "from.s32";
  } else if (from.size < 8) {
    name = "from.s64";
    value = decoder.compute(step("extend", from), {value});
  }
  modes.round(decoder.assign(result, step(name, to.is_half() ? type_named("f64") : to), {value}));
  if (to.is_half()) {
    decoder.assign(result, "mov.b16", {modes.narrow(decoder, result, to)});
  } else {
    modes.finish(decoder, result, to);
  }
}

// Every float type widens to f64 exactly, so each conversion from one rounds just once.
void lower_convert(Decoder& decoder, Statement& statement) {
  const Type& to = statement.type(0);
  const Type& from = statement.type(1);
  const auto whole = statement.take_one({"rni", "rzi", "rmi", "rpi"});
  FloatModes modes{statement};
  const Slot result = decoder.target(statement.operand(0));
  if (!from.is_float()) {
    const Slot value = decoder.source(statement.operand(1));
    if (to.is_float()) return integer_to_float(decoder, result, to, value, from, modes);
    return integer_to_integer(decoder, result, to, value, from, modes.saturate);
  }

  const bool flush = modes.flush;  // It applies to the f32 side alone.
  const auto widened = [&](std::size_t operand) {
    modes.flush = flush && from.name == "f32";
    Slot value = modes.read(decoder, decoder.source(statement.operand(operand), from), from);
    modes.flush = flush && to.name == "f32";
    if (from.name == "f32") value = decoder.compute("widen.f32", {value});
    return whole ? decoder.compute(whole_number_steps.at(*whole), {value}) : value;
  };
  const Slot value = widened(1);
  if (!to.is_float()) {
    const std::uint64_t if_nan = from.size == 8 || to.size == 8 ? std::uint64_t{1} << ((8 * to.size) - 1) : 0;
    decoder.assign(result, step("truncate", to), {value, decoder.constant(if_nan)});
  } else if (to.packed) {
    decoder.assign(result, "bfi.b32",
                   {modes.narrow(decoder, value, to), modes.narrow(decoder, widened(2), to),
                    decoder.constant(16), decoder.constant(16)});
  } else if (to.is_half()) {
    decoder.assign(result, "mov.b16", {modes.narrow(decoder, value, to)});
  } else {
    modes.round(decoder.assign(result, to.size == 4 ? "narrow.f32" : "mov.f64", {value}));
    modes.finish(decoder, result, to);
  }
}

}  // namespace

FloatModes::FloatModes(Statement& statement)
    : rounding{rounding_modes.at(statement.take_one({"rn", "rz", "rm", "rp"}).value_or(0))},
      flush{statement.take("ftz")},
      saturate{statement.take("sat")},
      relu{statement.take("relu")} {
  statement.ignore({"approx", "full"});
}

Slot FloatModes::read(Decoder& decoder, Slot value, const Type& type, unsigned part) const {
  if (flush) value = decoder.compute(step("flush", type), {value});
  return type.is_half() ? decoder.compute(step("widen", type), {value, decoder.constant(part)}) : value;
}

void FloatModes::round(Instruction& instruction) const {
  if (rounding == FE_TONEAREST) return;
  instruction.inner = std::exchange(instruction.run, with_rounding);
  instruction.immediate = static_cast<std::uint64_t>(rounding);
}

void FloatModes::finish(Decoder& decoder, Slot result, const Type& type) const {
  if (flush) decoder.assign(result, step("flush", type), {result});
  if (saturate) decoder.assign(result, step("saturate", type), {result});
}

Slot FloatModes::narrow(Decoder& decoder, Slot value, const Type& type) const {
  if (saturate) value = decoder.compute("saturate.f64", {value});
  if (relu) value = decoder.compute("relu.f64", {value});
  value =
      decoder.compute(step("narrow", type), {value, decoder.constant(static_cast<std::uint64_t>(rounding))});
  return flush ? decoder.compute(step("flush", type), {value}) : value;
}

void add_conversions(Lowerings& lowerings) { lowerings["cvt"] = lower_convert; }

}  // namespace sluice::sim::ptx

// Arithmetic and moves, as steps from the table of operations.
#include <algorithm>

#include <fmt/core.h>

#include "lowering.hpp"
#include "operations.hpp"

namespace sluice::sim::ptx {
namespace {

std::string take_name(Statement& statement) {
  std::string name{statement.opcode};
  for (const std::string_view modifier : statement.modifiers) name.append(".").append(modifier);
  statement.modifiers.clear();
  return name;
}

// Emits `name` with the statement's operands, each passed through `prepare`.
template <class Prepare>
Instruction& emit_operation(Decoder& decoder, const Statement& statement, const std::string& name,
                            Slot result, Prepare prepare) {
  const Operation& operation = find_operation(name);
  if (statement.operands.size() != operation.inputs + 1) throw Error{"it has the wrong number of operands"};
  decltype(Instruction::operands) operands{result};
  for (std::size_t i = 1; i <= operation.inputs; ++i) {
    operands[i] = prepare(decoder.source(statement.operands[i], statement.type()));
  }
  Instruction& instruction = decoder.emit(operation.handler);
  instruction.operands = operands;
  return instruction;
}

void lower_half(Decoder& decoder, Statement& statement, Slot result) {
  const FloatModes modes{statement};
  const Type& type = statement.type();
  const std::string name = take_name(statement);
  std::array<Slot, 2> parts{};
  for (unsigned part = 0; part < (type.packed ? 2U : 1U); ++part) {
    const Slot wide = decoder.scratch();
    emit_operation(decoder, statement, name == "fma" ? "half_fma.f64" : name + ".f64", wide,
                   [&](Slot input) { return modes.read(decoder, input, type, part); });
    parts[part] = modes.narrow(decoder, wide, type);
  }
  decoder.assign(result, "bfi.b32", {parts[1], parts[0], decoder.constant(16), decoder.constant(16)});
}

void lower_float(Decoder& decoder, Statement& statement, Slot result) {
  const FloatModes modes{statement};
  const Type& type = statement.type();
  modes.round(emit_operation(decoder, statement, fmt::format("{}.{}", take_name(statement), type.name),
                             result, [&](Slot input) { return modes.read(decoder, input, type); }));
  modes.finish(decoder, result, type);
}

void lower_plain(Decoder& decoder, Statement& statement) {
  std::string name = take_name(statement);
  for (const Type& type : statement.types) name.append(".").append(type.name);
  emit_operation(decoder, statement, name, decoder.target(statement.operand(0)), std::identity{});
}

// add.cc, addc, sub.cc, subc, mad.cc and madc, which chain into wider integers.
void lower_chained(Decoder& decoder, Statement& statement) {
  const bool carry_in = statement.opcode.ends_with('c');
  const bool carry_out = statement.take("cc");
  if (!carry_in && !carry_out) return lower_operation(decoder, statement);
  const std::string_view type = statement.type().name;
  Slot a = decoder.source(statement.operand(1));
  Slot b = decoder.source(statement.operand(2));
  if (statement.opcode.starts_with("mad")) {
    a = decoder.compute(fmt::format("mul.{}.{}", statement.take_one({"lo", "hi"}) == 1U ? "hi" : "lo", type),
                        {a, b});
    b = decoder.source(statement.operand(3));
  }
  // Subtraction adds the complement, and leaves a carry when it does not borrow. The compiler
  // relies on that when it follows subc.cc with addc.
  const bool subtract = statement.opcode.starts_with("sub");
  if (subtract) b = decoder.compute("not.b64", {b});
  const Slot in = carry_in ? decoder.carry() : decoder.constant(subtract ? 1 : 0);
  const Slot result = decoder.compute("add.u64", {decoder.compute("add.u64", {a, b}), in});
  if (carry_out) decoder.assign(decoder.carry(), fmt::format("carry.{}", type), {a, b, in});
  decoder.assign(decoder.target(statement.operand(0)), "mov.b64", {result});
}

// With a vector on one side, mov packs or unpacks.
void lower_move(Decoder& decoder, Statement& statement) {
  const Operand& to = statement.operand(0);
  const Operand& from = statement.operand(1);
  const std::size_t count = std::max(to.items.size(), from.items.size());
  if (const Handler special = find_special_register(from.text); special != nullptr && count < 2) {
    decoder.emit(special, {decoder.target(to)});
    return;
  }
  if (count < 2) return lower_plain(decoder, statement);
  const std::size_t width = std::size_t{8} * statement.type().size / count;
  if (from.items.empty()) {
    const Slot whole = decoder.source(from);
    for (std::size_t i = 0; i < count; ++i) {
      decoder.assign(decoder.target(to.items[i]), "shr.b64", {whole, decoder.constant(i * width)});
    }
  } else if (width == 32 && count == 2) {
    decoder.assign(decoder.target(to), "join.b32",
                   {decoder.source(from.items[0]), decoder.source(from.items[1])});
  } else {
    Slot whole = decoder.source(from.items[0]);
    for (std::size_t i = 1; i < from.items.size(); ++i) {
      whole = decoder.compute("bfi.b64", {decoder.source(from.items[i]), whole, decoder.constant(i * width),
                                          decoder.constant(width)});
    }
    decoder.assign(decoder.target(to), "mov.b64", {whole});
  }
}

}  // namespace

void lower_operation(Decoder& decoder, Statement& statement) {
  if (statement.types.empty()) throw Error{"it is unknown"};
  if (!statement.type().is_float()) return lower_plain(decoder, statement);
  (statement.type().is_half() ? lower_half : lower_float)(decoder, statement,
                                                          decoder.target(statement.operand(0)));
}

void add_arithmetic(Lowerings& lowerings) {
  for (const char* opcode : {"add", "addc", "sub", "subc", "mad", "madc"}) lowerings[opcode] = lower_chained;
  lowerings["mov"] = lower_move;
  lowerings["selp"] = lower_plain;
}

}  // namespace sluice::sim::ptx

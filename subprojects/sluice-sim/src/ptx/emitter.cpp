// What the decoder lends to lowerings: operands as slots, and ways to add instructions.
#include <algorithm>

#include <fmt/core.h>

#include "decoder.hpp"
#include "lowering.hpp"
#include "operations.hpp"
#include "warp.hpp"

namespace sluice::sim::ptx {
namespace {

void frame_address(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.broadcast(instruction.operands[0], mask, warp.frame().local_base + instruction.immediate);
}

void variable_address(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.broadcast(instruction.operands[0], mask, warp.grid().config.variables.at(instruction.immediate));
}

}  // namespace

Slot Decoder::scratch() {
  if (scratch_used_ == scratch_.size()) scratch_.push_back(add_register());
  return scratch_[scratch_used_++];
}

Slot Decoder::carry() {
  if (carry_ == sink) carry_ = add_register();
  return carry_;
}

Decoder::Value Decoder::value_of(const Global& global) {
  if (global.kind == Global::Kind::function) return {constant(linker_.function_address(global.index))};
  if (global.kind == Global::Kind::shared) {
    return {linker_.shared_address(linker_.program().shared(global.index)), Space::shared};
  }
  const Slot slot = scratch();
  emit(variable_address, {slot}).immediate = global.index;
  return {slot};
}

Decoder::Value Decoder::value_of(std::string_view name) {
  if (const Symbol* symbol = find(name, scope_)) {
    if (symbol->kind == Symbol::Kind::reg) return {symbol->slot};
    if (symbol->kind == Symbol::Kind::shared) return {symbol->slot, Space::shared};
    if (symbol->kind == Symbol::Kind::parameter) return {symbol->slot, Space::local};
    if (symbol->kind != Symbol::Kind::frame) throw Error{"a label is not a value"};
    if (source_.is_kernel) return {constant(symbol->place.offset), Space::local};
    const Slot slot = scratch();
    emit(frame_address, {slot}).immediate = symbol->place.offset;
    return {slot, Space::local};
  }
  if (const Global* global = linker_.program().find(name)) return value_of(*global);
  if (name == "WARP_SZ") return {constant(warp_size)};
  if (name == "%reserved_smem_offset_1") {
    // Cooperative groups keep their scratch here, in the kilobyte that the driver adds to each block.
    static constexpr Declaration reserved{".shared", "reserved", {}, 16, 1024};
    return {linker_.shared_address(reserved)};
  }
  const Handler special = find_special_register(name);
  if (special == nullptr) throw Error{fmt::format("`{}` is unknown", name)};
  const Slot slot = scratch();
  emit(special, {slot});
  return {slot};
}

Slot Decoder::source(const Operand& operand, const Type& type) {
  if (operand.kind == Operand::Kind::literal)
    return constant(literal_bits(operand.text, operand.negated, type));
  if (operand.kind == Operand::Kind::vector && operand.items.size() == 1)
    return source(operand.items[0], type);
  if (operand.kind != Operand::Kind::name) throw Error{"expected a value"};
  const Slot slot = value_of(operand.text).slot;
  if (operand.negated) return compute("not.pred", {slot});
  return operand.offset == 0 ? slot : compute("add.u64", {slot, constant(operand.offset)});
}

Slot Decoder::target(const Operand& operand) {
  if (operand.kind == Operand::Kind::vector && operand.items.size() == 1) return target(operand.items[0]);
  if (operand.text == "_") return sink;
  const Symbol* symbol = operand.kind == Operand::Kind::name ? find(operand.text, scope_) : nullptr;
  if (symbol == nullptr || symbol->kind != Symbol::Kind::reg) throw Error{"expected a register"};
  if (symbol->slot == guard_) {
    // The statement may take several instructions, and all of them need the guard's old value.
    guard_ = sink;
    guard_ = compute("mov.pred", {symbol->slot});
  }
  return symbol->slot;
}

Slot Decoder::address(const Operand& operand, Space space) {
  if (operand.kind != Operand::Kind::address) throw Error{"expected an address"};
  if (operand.text.empty()) return constant(0);
  const Value value = value_of(operand.text);
  if (space != Space::generic || value.space == Space::generic) return value.slot;
  return compute("add.u64", {value.slot, constant(window_of(value.space))});
}

Instruction& Decoder::emit(Handler handler, std::initializer_list<Slot> operands) {
  Instruction& instruction = function_.code.emplace_back();
  instruction.run = handler;
  instruction.guard = guard_;
  instruction.guard_negated = guard_negated_;
  std::ranges::copy(operands, instruction.operands.begin());
  return instruction;
}

Instruction& Decoder::assign(Slot result, std::string_view operation, std::initializer_list<Slot> sources) {
  Instruction& instruction = emit(find_operation(operation).handler, {result});
  std::ranges::copy(sources, instruction.operands.begin() + 1);
  return instruction;
}

Slot Decoder::compute(std::string_view operation, std::initializer_list<Slot> sources) {
  const Slot result = scratch();
  assign(result, operation, sources);
  return result;
}

void Decoder::emit_branch(std::string_view label, std::optional<Slot> condition) {
  if (condition && guard_ != sink) throw Error{"it cannot have a guard"};
  jumps_.push_back({function_.code.size(), scope_, label});
  Instruction& branch = emit(nullptr);
  branch.flow = Flow::branch;
  if (condition) {
    branch.guard = *condition;
    branch.guard_negated = false;
  }
}

std::vector<std::string_view> Decoder::branch_targets(std::string_view label) {
  const Symbol* symbol = find(label, scope_);
  if (symbol == nullptr || symbol->kind != Symbol::Kind::targets) throw Error{"expected branch targets"};
  std::vector<std::string_view> targets;
  Lexer lexer{linker_.program().text(), symbol->place.offset};
  while (lexer.next() != ";") targets.push_back(lexer.next());
  return targets;
}

std::vector<Parameter> Decoder::places(const Operand& list) {
  std::vector<Parameter> result;
  for (const Operand& item : list.items) {
    const Symbol* symbol = find(item.text, scope_);
    if (symbol == nullptr || symbol->kind != Symbol::Kind::frame) throw Error{"expected a .param variable"};
    result.push_back(symbol->place);
  }
  return result;
}

void Decoder::emit_call(const Operand& callee, const Operand& arguments, const Operand& results) {
  const Slot function = source(callee);
  if (function.constant == 0) linker_.need_all_functions();
  function_.call_sites.push_back({places(arguments), places(results)});
  Instruction& call = emit(nullptr, {function});
  call.flow = Flow::call;
  call.immediate = function_.call_sites.size() - 1;
}

}  // namespace sluice::sim::ptx

#pragma once

#include <unordered_map>

#include "linker.hpp"

namespace sluice::sim::ptx {

/// Decodes one function: keeps its names, and lends the lowering of each statement the means to
/// emit instructions. A statement whose lowering throws Error faults only if a thread reaches it.
class Decoder {
 public:
  Decoder(Linker& linker, const FunctionSource& source, Function& function)
      : linker_{linker}, source_{source}, function_{function} {}

  void decode();

  Slot constant(std::uint64_t value) { return linker_.constant(value); }
  /// A register that lasts to the end of the statement.
  Slot scratch();
  /// The condition code of `add.cc` and its kin.
  Slot carry();
  Slot source(const Operand& operand, const Type& type = {});
  Slot target(const Operand& operand);
  /// The base of an operand in brackets, as an address in `space`.
  Slot address(const Operand& operand, Space space);

  /// Adds an instruction under the statement's guard. The reference lasts until the next.
  Instruction& emit(Handler handler, std::initializer_list<Slot> operands = {});
  /// Emits an operation from the table in operations.hpp.
  Instruction& assign(Slot result, std::string_view operation, std::initializer_list<Slot> sources);
  /// The same, into a scratch register.
  Slot compute(std::string_view operation, std::initializer_list<Slot> sources);

  void emit_branch(std::string_view label, std::optional<Slot> condition = {});
  void emit_call(const Operand& callee, const Operand& arguments, const Operand& results);
  [[nodiscard]] std::vector<std::string_view> branch_targets(std::string_view label);

 private:
  struct Symbol {
    enum class Kind : std::uint8_t { reg, frame, parameter, shared, label, targets };
    Kind kind = Kind::reg;
    Slot slot;
    Parameter place;  ///< In the frame; for a label, in the code; for targets, in the text.
  };
  struct Scope {
    std::size_t parent = 0;
    std::size_t frame_start = 0;
    std::unordered_map<std::string_view, Symbol> symbols;
    std::unordered_map<std::string_view, std::size_t> ranges;
  };
  struct Jump {
    std::size_t instruction = 0;
    std::size_t scope = 0;
    std::string_view label;
  };
  struct Value {
    Slot slot;
    Space space = Space::generic;
  };

  void decode_body();
  void decode_directive(Lexer& lexer);
  void decode_label(Lexer& lexer);
  void decode_statement(std::string_view text);
  void emit_unsupported(std::string message);
  Symbol declare(const Declaration& declaration);
  const Symbol* find(std::string_view name, std::size_t scope);
  Value value_of(std::string_view name);
  Value value_of(const Global& global);
  std::vector<Parameter> places(const Operand& list);
  Slot add_register() { return {function_.registers++, 0}; }

  Linker& linker_;
  const FunctionSource& source_;
  Function& function_;
  std::vector<Scope> scopes_{1};
  std::size_t scope_ = 0;
  std::size_t frame_used_ = 0;
  std::vector<Jump> jumps_;
  std::vector<Slot> scratch_;
  std::size_t scratch_used_ = 0;
  Slot carry_ = sink;
  Slot guard_ = sink;
  bool guard_negated_ = false;
};

}  // namespace sluice::sim::ptx

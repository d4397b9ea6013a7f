// The walk over a function's body: scopes, declarations, labels and statements.
#include "decoder.hpp"

#include <algorithm>
#include <charconv>
#include <utility>

#include <fmt/core.h>

#include "lowering.hpp"
#include "warp.hpp"

namespace sluice::sim::ptx {
namespace {

void unsupported(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.fail(first_lane(mask), Fault::Kind::unsupported,
            warp.grid().executable.messages[instruction.immediate]);
}

Lowering find_lowering(std::string_view opcode) {
  // Never destroyed: kernels may still be decoded while the process exits.
  static const Lowerings& lowerings = *new Lowerings{[] {
    Lowerings all;
    add_arithmetic(all);
    add_async_copies(all);
    add_atomics(all);
    add_collectives(all);
    add_comparisons(all);
    add_control(all);
    add_conversions(all);
    add_transfers(all);
    return all;
  }()};
  const auto found = lowerings.find(opcode);
  return found == lowerings.end() ? lower_operation : found->second;
}

bool is_label(Lexer lexer) {
  lexer.next();
  return lexer.peek() == ":";
}

}  // namespace

void Decoder::decode() {
  for (const Declaration& result : source_.results)
    function_.signature.results.push_back(declare(result).place);
  for (const Declaration& parameter : source_.parameters) {
    if (source_.is_kernel) {
      scopes_[0].symbols[parameter.name] = {
          Symbol::Kind::parameter, constant(linker_.add_parameter(parameter)), {}};
    } else {
      function_.signature.arguments.push_back(declare(parameter).place);
    }
  }
  if (source_.body != 0) {
    decode_body();
  } else if (const Handler builtin = find_builtin(source_.name, function_.signature)) {
    emit(builtin);
  } else {
    emit_unsupported(
        fmt::format("the simulator has no device function `{}`; run this kernel on a GPU", source_.name));
  }
  emit(nullptr).flow = Flow::leave;

  for (const Jump& jump : jumps_) {
    const Symbol* label = find(jump.label, jump.scope);
    if (label == nullptr || label->kind != Symbol::Kind::label) {
      throw Error{fmt::format("bad PTX: {} has no label `{}`", source_.name, jump.label)};
    }
    function_.code[jump.instruction].immediate = label->place.offset;
  }
}

void Decoder::decode_body() {
  Lexer lexer{linker_.program().text(), source_.body};
  do {
    if (lexer.accept("{")) {
      scopes_.push_back({scope_, frame_used_, {}, {}});
      scope_ = scopes_.size() - 1;
    } else if (lexer.accept("}")) {
      frame_used_ = scopes_[scope_].frame_start;
      scope_ = scopes_[scope_].parent;
    } else if (lexer.peek().starts_with('.')) {
      decode_directive(lexer);
    } else if (is_label(lexer)) {
      decode_label(lexer);
    } else if (!lexer.accept(";")) {
      decode_statement(lexer.skip_statement());
    }
  } while (scope_ != 0);
}

void Decoder::decode_directive(Lexer& lexer) {
  const std::string_view word = lexer.peek();
  if (word == ".loc" || word == ".file") {
    lexer.skip_line();
  } else if (word == ".reg" || word == ".local" || word == ".param" || word == ".shared") {
    Declaration declaration = parse_declaration(lexer);
    declare(declaration);
    while (lexer.accept(",")) {
      parse_declarator(lexer, declaration);
      declare(declaration);
    }
    lexer.expect(";");
  } else if (word == ".pragma" || word == ".callprototype" || word == ".calltargets" ||
             word == ".branchtargets") {
    lexer.skip_statement();
  } else {
    lexer.fail("the simulator does not support this directive in a function");
  }
}

void Decoder::decode_label(Lexer& lexer) {
  Symbol& symbol = scopes_[scope_].symbols[lexer.next()];
  lexer.expect(":");
  symbol = lexer.peek() == ".branchtargets" ? Symbol{Symbol::Kind::targets, {}, {lexer.position()}}
                                            : Symbol{Symbol::Kind::label, {}, {function_.code.size()}};
}

void Decoder::decode_statement(std::string_view text) {
  const std::size_t code_size = function_.code.size();
  const std::size_t jump_count = jumps_.size();
  scratch_used_ = 0;
  try {
    Statement statement = parse_statement(text);
    if (statement.guard) {
      guard_negated_ = std::exchange(statement.guard->negated, false);
      guard_ = target(*statement.guard);
    }
    if (std::ranges::any_of(statement.types, [](const Type& type) { return type.size > 8; })) {
      throw Error{"128-bit types are unknown"};
    }
    find_lowering(statement.opcode)(*this, statement);
    if (!statement.modifiers.empty()) throw Error{fmt::format(".{} is unknown", statement.modifiers[0])};
  } catch (const Error& error) {
    function_.code.resize(code_size);
    jumps_.resize(jump_count);
    emit_unsupported(fmt::format(
        "the simulator cannot run the instruction `{}` ({}); avoid it or run this kernel on a GPU",
        text.substr(0, 200), error.what()));
  }
  guard_ = sink;
}

void Decoder::emit_unsupported(std::string message) {
  emit(unsupported).immediate = linker_.add_message(std::move(message));
}

Decoder::Symbol Decoder::declare(const Declaration& declaration) {
  Symbol symbol;
  if (declaration.space == ".shared") {
    symbol = {Symbol::Kind::shared, linker_.shared_address(declaration), {}};
  } else if (declaration.space != ".reg") {
    symbol = {Symbol::Kind::frame, {}, {align_up(frame_used_, declaration.alignment), declaration.size}};
    frame_used_ = symbol.place.offset + symbol.place.size;
    if (frame_used_ > max_local_bytes) throw Error{"bad PTX: a function has too much local memory"};
    function_.frame_bytes = std::max(function_.frame_bytes, frame_used_);
    function_.frame_alignment = std::max(function_.frame_alignment, declaration.alignment);
  } else if (declaration.range != 0) {
    scopes_[scope_].ranges[declaration.name] = declaration.range;
    return symbol;
  } else {
    symbol.slot = add_register();
  }
  return scopes_[scope_].symbols[declaration.name] = symbol;
}

// The registers of a range get their rows on first use, since most of them never have one.
const Decoder::Symbol* Decoder::find(std::string_view name, std::size_t scope) {
  const std::string_view prefix = name.substr(0, name.find_last_not_of("0123456789") + 1);
  std::size_t number = SIZE_MAX;
  std::from_chars(name.data() + prefix.size(), name.data() + name.size(), number);
  for (;; scope = scopes_[scope].parent) {
    auto& symbols = scopes_[scope].symbols;
    if (const auto found = symbols.find(name); found != symbols.end()) return &found->second;
    const auto& ranges = scopes_[scope].ranges;
    if (const auto range = ranges.find(prefix); range != ranges.end() && number < range->second) {
      return &(symbols[name] = {Symbol::Kind::reg, add_register(), {}});
    }
    if (scope == 0) return nullptr;
  }
}

}  // namespace sluice::sim::ptx

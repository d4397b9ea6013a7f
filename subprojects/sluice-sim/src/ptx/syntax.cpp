#include "syntax.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>

#include <fmt/core.h>

#include "ptx.hpp"

namespace sluice::sim::ptx {
namespace {

constexpr std::size_t max_count = std::size_t{1} << 36;

using enum Type::Kind;
constexpr auto types = std::to_array<Type>({
    {"b8", bits, 1},
    {"b16", bits, 2},
    {"b32", bits, 4},
    {"b64", bits, 8},
    {"b128", bits, 16},
    {"u8", unsigned_int, 1},
    {"u16", unsigned_int, 2},
    {"u32", unsigned_int, 4},
    {"u64", unsigned_int, 8},
    {"s8", signed_int, 1},
    {"s16", signed_int, 2},
    {"s32", signed_int, 4},
    {"s64", signed_int, 8},
    {"f32", floating, 4},
    {"f64", floating, 8},
    {"f16", half, 2},
    {"f16x2", half, 4, true},
    {"bf16", bfloat, 2},
    {"bf16x2", bfloat, 4, true},
    {"s16x2", signed_int, 4, true},
    {"u16x2", unsigned_int, 4, true},
    {"pred", predicate, 1},
});

template <class T, class... Base>
T parse_number(std::string_view text, Base... base) {
  T value{};
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), value, base...);
  if (error != std::errc{} || end != text.data() + text.size()) {
    throw Error{fmt::format("bad PTX: `{}` is not a number", text.substr(0, 40))};
  }
  return value;
}

char radix_letter(std::string_view text) {
  return text.size() > 2 && text[0] == '0' ? static_cast<char>(text[1] | ' ') : '\0';
}

std::uint64_t parse_integer(std::string_view text) {
  if (text.ends_with('U')) text.remove_suffix(1);
  if (radix_letter(text) == 'x') return parse_number<std::uint64_t>(text.substr(2), 16);
  if (radix_letter(text) == 'b') return parse_number<std::uint64_t>(text.substr(2), 2);
  return parse_number<std::uint64_t>(text, text.starts_with('0') ? 8 : 10);
}

bool is_literal(std::string_view token) { return !token.empty() && token[0] >= '0' && token[0] <= '9'; }

std::uint64_t parse_offset(Lexer& lexer) {
  std::uint64_t offset = 0;
  while (lexer.accept("+") || lexer.peek() == "-") {
    const bool negative = lexer.accept("-");
    offset += literal_bits(lexer.next(), negative, {});
  }
  return offset;
}

Operand parse_scalar(Lexer& lexer) {
  Operand operand;
  operand.negated = lexer.accept("-") || lexer.accept("!");
  operand.text = lexer.next();
  if (is_literal(operand.text)) {
    operand.kind = Operand::Kind::literal;
  } else {
    operand.offset = parse_offset(lexer);
  }
  return operand;
}

Operand parse_group(Lexer& lexer, Operand::Kind kind, std::string_view closer) {
  Operand group;
  group.kind = kind;
  while (!lexer.accept(closer)) {
    if (!group.items.empty()) lexer.expect(",");
    group.items.push_back(parse_scalar(lexer));
  }
  return group;
}

Operand parse_operand(Lexer& lexer) {
  if (lexer.accept("{")) return parse_group(lexer, Operand::Kind::vector, "}");
  if (lexer.accept("(")) return parse_group(lexer, Operand::Kind::list, ")");
  Operand operand;
  if (lexer.accept("[")) {
    operand.kind = Operand::Kind::address;
    if (is_literal(lexer.peek())) {
      operand.offset = parse_integer(lexer.next());
    } else {
      operand.text = lexer.next();
    }
    operand.offset += parse_offset(lexer);
    lexer.expect("]");
    return operand;
  }
  Operand first = parse_scalar(lexer);
  if (!lexer.accept("|")) return first;
  operand.kind = Operand::Kind::pair;
  operand.items = {std::move(first), parse_scalar(lexer)};
  return operand;
}

}  // namespace

std::optional<Type> find_type(std::string_view name) {
  const auto* found = std::ranges::find(types, name, &Type::name);
  return found == types.end() ? std::nullopt : std::optional{*found};
}

Type type_named(std::string_view name) { return find_type(name).value_or(Type{}); }

std::uint64_t literal_bits(std::string_view text, bool negative, const Type& type) {
  const char radix = radix_letter(text);
  double value = 0;
  if (radix == 'f') {
    const auto single = parse_number<std::uint32_t>(text.substr(2), 16) ^ (negative ? 1U << 31U : 0);
    return type.name == "f64" ? std::bit_cast<std::uint64_t>(double{std::bit_cast<float>(single)}) : single;
  }
  if (radix == 'd') {
    value = std::bit_cast<double>(parse_number<std::uint64_t>(text.substr(2), 16));
  } else if (radix != 'x' && text.find_first_of(".eE") != std::string_view::npos) {
    value = parse_number<double>(text);
  } else if (type.kind == floating && radix != 'x') {
    value = static_cast<double>(parse_integer(text));
  } else {
    return negative ? 0 - parse_integer(text) : parse_integer(text);
  }
  if (negative) value = -value;
  if (type.size == 4) return std::bit_cast<std::uint32_t>(static_cast<float>(value));
  return std::bit_cast<std::uint64_t>(value);
}

std::size_t parse_count(Lexer& lexer) {
  if (!is_literal(lexer.peek()) || parse_integer(lexer.peek()) > max_count) lexer.fail("expected a size");
  return parse_integer(lexer.next());
}

Declaration parse_declaration(Lexer& lexer) {
  Declaration declaration;
  declaration.space = lexer.next();
  bool pointer = false;  // After .ptr, the space and alignment are those of what is pointed at.
  while (lexer.peek().starts_with('.')) {
    const std::string_view word = lexer.next().substr(1);
    if (const auto type = find_type(word)) {
      declaration.type = *type;
    } else if (word == "align") {
      const std::size_t alignment = parse_count(lexer);
      if (!std::has_single_bit(alignment)) lexer.fail("an alignment must be a power of two");
      if (!pointer) declaration.alignment = alignment;
    } else if (word == "attribute") {
      while (!lexer.accept(")")) declaration.managed |= lexer.next() == ".managed";
    } else if (word == "ptr") {
      pointer = true;
    } else if (word == "texref" || word == "surfref" || word == "samplerref") {
      declaration.type = type_named("b64");
    } else if (!pointer) {
      lexer.fail(fmt::format("the simulator does not support .{} in a declaration", word));
    }
  }
  if (declaration.type.size == 0) lexer.fail("expected a type");
  declaration.alignment = std::max<std::size_t>(declaration.alignment, declaration.type.size);
  parse_declarator(lexer, declaration);
  return declaration;
}

void parse_declarator(Lexer& lexer, Declaration& declaration) {
  declaration.name = lexer.next();
  declaration.size = declaration.type.size;
  declaration.range = 0;
  if (lexer.accept("<")) {
    declaration.range = parse_count(lexer);
    lexer.expect(">");
  }
  while (lexer.accept("[")) {
    const std::size_t extent = lexer.peek() == "]" ? 0 : parse_count(lexer);
    if (extent != 0 && declaration.size > max_count / extent) lexer.fail("the array is too large");
    declaration.size *= extent;
    lexer.expect("]");
  }
}

bool Statement::take(std::string_view modifier) {
  const auto found = std::ranges::find(modifiers, modifier);
  if (found == modifiers.end()) return false;
  modifiers.erase(found);
  return true;
}

std::optional<unsigned> Statement::take_one(std::initializer_list<std::string_view> choices) {
  const auto* found = std::ranges::find_if(choices, [this](std::string_view choice) { return take(choice); });
  if (found == choices.end()) return std::nullopt;
  return static_cast<unsigned>(found - choices.begin());
}

void Statement::ignore(std::initializer_list<std::string_view> choices) {
  for (const std::string_view choice : choices) take(choice);
}

const Type& Statement::type(std::size_t index) const {
  if (index >= types.size()) throw Error{"a type is missing or unknown"};
  return types[index];
}

const Operand& Statement::operand(std::size_t index) const {
  if (index >= operands.size()) throw Error{"an operand is missing"};
  return operands[index];
}

Statement parse_statement(std::string_view text) {
  Lexer lexer{text};
  Statement statement;
  if (lexer.accept("@")) statement.guard = parse_scalar(lexer);
  const std::string_view name = lexer.next();
  statement.opcode = name.substr(0, name.find('.'));
  const auto add_suffix = [&statement](std::string_view suffix) {
    if (const auto type = find_type(suffix)) {
      statement.types.push_back(*type);
    } else {
      statement.modifiers.push_back(suffix);
    }
  };
  for (Lexer suffixes{name, statement.opcode.size()}; !suffixes.peek().empty();) {
    add_suffix(suffixes.next().substr(1));
  }
  while (lexer.peek().starts_with('.')) add_suffix(lexer.next().substr(1));
  while (!lexer.peek().empty()) {
    if (!statement.operands.empty()) lexer.expect(",");
    statement.operands.push_back(parse_operand(lexer));
  }
  return statement;
}

}  // namespace sluice::sim::ptx

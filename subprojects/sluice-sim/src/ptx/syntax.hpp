// The pieces of PTX's grammar. All names are views of the module's text; parsers throw Error.
#pragma once

#include <cstdint>
#include <initializer_list>
#include <optional>
#include <string_view>
#include <vector>

#include "lexer.hpp"

namespace sluice::sim::ptx {

struct Type {
  enum class Kind : std::uint8_t { bits, unsigned_int, signed_int, floating, half, bfloat, predicate };

  std::string_view name;
  Kind kind = Kind::bits;
  unsigned size = 0;    ///< In bytes.
  bool packed = false;  ///< Two 16-bit values.

  [[nodiscard]] bool is_signed() const { return kind == Kind::signed_int; }
  [[nodiscard]] bool is_half() const { return kind == Kind::half || kind == Kind::bfloat; }
  [[nodiscard]] bool is_float() const { return kind == Kind::floating || is_half(); }
};

std::optional<Type> find_type(std::string_view name);
/// For names that are known to be types.
Type type_named(std::string_view name);

/// The bits of a literal, as a value of `type`.
std::uint64_t literal_bits(std::string_view text, bool negative, const Type& type);
/// Reads a count or size, and refuses one that no device could hold.
std::size_t parse_count(Lexer& lexer);

/// One name of a declaration such as `.shared .align 4 .b8 tile[256]` or `.reg .b32 %r<9>`.
struct Declaration {
  std::string_view space;
  std::string_view name;
  Type type;
  std::size_t alignment = 1;
  std::size_t size = 0;   ///< In bytes; 0 for an array of unstated size.
  std::size_t range = 0;  ///< The 9 of `%r<9>`.
  bool managed = false;
};

Declaration parse_declaration(Lexer& lexer);
/// Reads a further name after a comma, into a declaration that keeps its space and type.
void parse_declarator(Lexer& lexer, Declaration& declaration);

struct Operand {
  enum class Kind : std::uint8_t {
    name,
    literal,
    address,  ///< `[name+offset]`
    vector,   ///< `{a, b}`
    list,     ///< `(a, b)`
    pair,     ///< `a|b`
  };

  Kind kind = Kind::name;
  std::string_view text;  ///< Empty for an absolute address.
  bool negated = false;   ///< `-1` or `!p`
  std::uint64_t offset = 0;
  std::vector<Operand> items;
};

/// One instruction as written. Decoding takes the modifiers it knows, and must leave none.
struct Statement {
  std::optional<Operand> guard;
  std::string_view opcode;
  std::vector<std::string_view> modifiers;
  std::vector<Type> types;
  std::vector<Operand> operands;

  bool take(std::string_view modifier);
  /// Takes the first of `choices` that is present and gives its index.
  std::optional<unsigned> take_one(std::initializer_list<std::string_view> choices);
  void ignore(std::initializer_list<std::string_view> choices);
  [[nodiscard]] const Type& type(std::size_t index = 0) const;
  [[nodiscard]] const Operand& operand(std::size_t index) const;
};

Statement parse_statement(std::string_view text);

}  // namespace sluice::sim::ptx

#pragma once

#include <cstddef>
#include <string_view>

namespace sluice::sim::ptx {

/// Splits PTX into tokens, which are views of the text. A directive (`.reg`) ends at the next dot;
/// a name (`ld.global.f32`, `%tid.x`) keeps its dots. Whatever fails throws Error.
class Lexer {
 public:
  explicit Lexer(std::string_view text, std::size_t position = 0);

  /// The next token, or an empty one at the end.
  [[nodiscard]] std::string_view peek() const { return token_; }
  std::string_view next();
  bool accept(std::string_view token);
  void expect(std::string_view token);

  /// Where the next token starts.
  [[nodiscard]] std::size_t position() const { return end_ - token_.size(); }
  void skip_line();
  /// Skips from a `{` past its `}`.
  void skip_block();
  /// Skips past the next `;` and returns what came before it.
  std::string_view skip_statement();

  [[noreturn]] void fail(std::string_view problem) const;

 private:
  void advance();
  [[nodiscard]] std::size_t after(std::string_view closer, std::size_t from) const;

  std::string_view text_;
  std::string_view token_;
  std::size_t end_;
};

}  // namespace sluice::sim::ptx

#include "lexer.hpp"

#include <algorithm>

#include <fmt/core.h>

#include "ptx.hpp"

namespace sluice::sim::ptx {
namespace {

bool is_digit(char c) { return c >= '0' && c <= '9'; }

bool is_word(char c) {
  return is_digit(c) || (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || c == '_' || c == '$' || c == '%';
}

std::size_t word_length(std::string_view rest) {
  const bool number = is_digit(rest[0]);
  std::size_t length = 1;
  for (; length < rest.size(); ++length) {
    const char c = rest[length];
    const bool exponent_sign = number && (c == '-' || c == '+') && (rest[length - 1] | ' ') == 'e' &&
                               rest.substr(0, length).find_first_of("xXfFdD") == std::string_view::npos;
    if (c == ':' && rest.substr(length).starts_with("::")) {
      ++length;
    } else if (!is_word(c) && !exponent_sign && (c != '.' || rest[0] == '.')) {
      break;
    }
  }
  return length;
}

}  // namespace

Lexer::Lexer(std::string_view text, std::size_t position) : text_{text}, end_{position} { advance(); }

std::size_t Lexer::after(std::string_view closer, std::size_t from) const {
  const std::size_t found = text_.find(closer, from);
  return found == std::string_view::npos ? text_.size() : found + closer.size();
}

void Lexer::advance() {
  while (end_ < text_.size()) {
    const std::string_view rest = text_.substr(end_);
    if (rest[0] == ' ' || (rest[0] >= '\t' && rest[0] <= '\r')) {
      ++end_;
    } else if (rest.starts_with("//")) {
      end_ = after("\n", end_);
    } else if (rest.starts_with("/*")) {
      end_ = after("*/", end_ + 2);
    } else {
      std::size_t length = 1;
      if (rest[0] == '"') length = after("\"", end_ + 1) - end_;
      if (rest[0] == '.' || is_word(rest[0])) length = word_length(rest);
      token_ = rest.substr(0, length);
      end_ += length;
      return;
    }
  }
  token_ = {};
}

std::string_view Lexer::next() {
  if (token_.empty()) fail("the text ends too soon");
  const std::string_view token = token_;
  advance();
  return token;
}

bool Lexer::accept(std::string_view token) {
  if (token_ != token) return false;
  advance();
  return true;
}

void Lexer::expect(std::string_view token) {
  if (!accept(token)) fail(fmt::format("expected `{}`", token));
}

void Lexer::skip_line() {
  end_ = after("\n", position());
  advance();
}

void Lexer::skip_block() {
  expect("{");
  for (std::size_t depth = 1; depth != 0;) {
    const std::string_view token = next();
    if (token == "{") ++depth;
    if (token == "}") --depth;
  }
}

std::string_view Lexer::skip_statement() {
  const std::size_t start = position();
  while (token_ != ";") next();
  const std::string_view statement = text_.substr(start, position() - start);
  advance();
  return statement;
}

void Lexer::fail(std::string_view problem) const {
  const auto line = 1 + std::ranges::count(text_.substr(0, position()), '\n');
  throw Error{fmt::format("bad PTX on line {} at `{}`: {}", line, token_.substr(0, 40), problem)};
}

}  // namespace sluice::sim::ptx

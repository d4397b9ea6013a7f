#include "source_scanner.hpp"

#include <algorithm>
#include <utility>

namespace sluice::jit {
namespace {

constexpr std::size_t longest_raw_delimiter = 16;

bool is_digit(char c) { return c >= '0' && c <= '9'; }
bool is_blank(char c) { return c == ' ' || c == '\t' || c == '\f' || c == '\v'; }
bool is_word(char c) {
  return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z') || is_digit(c) || c == '_' || c == '$';
}
bool is_one_of(char c, std::string_view set) { return set.find(c) != std::string_view::npos; }
bool is_raw_prefix(std::string_view word) {
  return word == "R" || word == "LR" || word == "uR" || word == "UR" || word == "u8R";
}

// Splits text as NVRTC's preprocessor does, just far enough to tell code from comments and literals.
class Scanner {
 public:
  explicit Scanner(std::string_view text) : text_{text}, at_{skip_splices(0)} {}

  ScanResult run() && {
    for (skip_blanks(); !at_end(); skip_blanks()) read_token();
    return std::move(result_);
  }

 private:
  [[nodiscard]] std::size_t skip_splices(std::size_t at) const {
    while (at + 1 < text_.size() && text_[at] == '\\' && text_[at + 1] == '\n') at += 2;
    return std::min(at, text_.size());
  }
  [[nodiscard]] char char_at(std::size_t at) const { return at < text_.size() ? text_[at] : '\n'; }
  [[nodiscard]] bool at_end() const { return at_ == text_.size(); }
  [[nodiscard]] char peek() const { return char_at(at_); }
  [[nodiscard]] char peek_next() const { return char_at(skip_splices(at_ + 1)); }
  void advance() {
    previous_ = peek();
    at_ = skip_splices(at_ + 1);
  }

  bool accept(char first, char second) {
    if (peek() != first || peek_next() != second) return false;
    advance();
    advance();
    return true;
  }

  void give_up(std::string_view what) {
    if (!result_.untracked.empty()) return;
    result_.untracked = what;
    result_.untracked_offset = at_;
  }

  void advance_in_comment() {
    if (peek() == '\xff') result_.end_marks.push_back(at_);
    // Unlike the standard, NVRTC takes a directive after any comment that spans lines.
    if (peek() == '\n') at_line_start_ = true;
    advance();
  }

  void skip_blanks() {
    while (true) {
      if (is_blank(peek())) {
        advance();
      } else if (accept('/', '/')) {
        while (peek() != '\n') advance_in_comment();
      } else if (accept('/', '*')) {
        while (!at_end() && !accept('*', '/')) advance_in_comment();
      } else {
        return;
      }
    }
  }

  void read_token() {
    const char c = peek();
    const bool first_on_line = std::exchange(at_line_start_, c == '\n');
    if (c == '"' || c == '\'') {
      skip_literal();
    } else if (is_digit(c)) {
      skip_number();
    } else if (is_word(c)) {
      read_identifier();
    } else if (accept('%', ':')) {
      if (first_on_line) read_directive();
    } else {
      advance();
      if (c == '\n') in_define_ = false;
      if (c == '#' && first_on_line) read_directive();
    }
  }

  // An unclosed literal, such as the apostrophe in an #error, ends with its line.
  void skip_literal() {
    const char quote = peek();
    for (advance(); peek() != '\n'; advance()) {
      if (peek() == quote) return advance();
      if (peek() == '\\' && peek_next() != '\n') advance();
    }
  }

  // Whether the rest of this line, however it is split into tokens, might open a comment or a raw string that
  // goes on past its end.
  bool line_may_run_on() {
    if (at_ < checked_until_) return false;
    std::string rest;
    for (checked_until_ = at_; char_at(checked_until_) != '\n';
         checked_until_ = skip_splices(checked_until_ + 1)) {
      rest += text_[checked_until_];
    }
    const std::size_t comment = rest.rfind("/*");
    return rest.find("R\"") != std::string::npos ||
           (comment != std::string::npos && rest.find("*/", comment + 2) == std::string::npos);
  }

  // In a skipped branch, a line marker and other odd places, the compiler takes a digit separator for a
  // quote.
  void skip_number() {
    while (is_word(peek()) || is_one_of(peek(), ".'")) {
      if (peek() == '\'' && line_may_run_on()) {
        give_up("a digit separator before a comment or raw string of several lines");
      }
      if (peek() == '\'' && !is_word(peek_next())) return;
      if (is_one_of(peek(), "eEpP") && is_one_of(peek_next(), "+-")) advance();
      advance();
    }
  }

  // Splices mean nothing inside a raw string, so this reads the text as it stands.
  void skip_raw_string() {
    const std::string_view head = text_.substr(at_ + 1, longest_raw_delimiter + 1);
    const std::size_t length = head.find_first_of("() \\\t\v\f\n");
    if (length == std::string_view::npos || head[length] != '(') return give_up("a malformed raw string");
    const std::string closing = ')' + std::string{head.substr(0, length)} + '"';
    const std::size_t found = text_.find(closing, at_ + length + 2);
    if (found == std::string_view::npos) give_up("an unclosed raw string");
    at_ = found == std::string_view::npos ? text_.size() : skip_splices(found + closing.size());
    previous_ = '"';
  }

  void read_word() {
    for (word_.clear(); is_word(peek()); advance()) word_ += peek();
    // Whether '$' is a letter decides where a literal after it begins.
    if (is_one_of(peek(), "'\".+-") && is_one_of('$', word_)) give_up("a '$' joined to a literal");
  }

  void read_identifier() {
    // After a literal or a foreign letter, the R may be the end of another token.
    const bool stands_apart = is_one_of(previous_, " \t\n(,={[:?");
    read_word();
    if (peek() == '"' && is_raw_prefix(word_)) {
      return stands_apart ? skip_raw_string() : give_up("a raw string with no blank before it");
    }
    if (!word_.starts_with("__")) return;
    if (word_ == "__DATE__" || word_ == "__TIME__" || word_ == "__TIMESTAMP__") return give_up(word_);
    if (word_ == "__has_include_next" || word_ == "__has_embed") return give_up(word_);
    if (word_ != "__has_include") return;
    // In a macro it would be resolved relative to whichever file expands it.
    if (in_define_) return give_up("__has_include inside a macro");
    skip_blanks();
    if (peek() != '(') return;
    advance();
    read_header_name(true);
  }

  void read_directive() {
    skip_blanks();
    if (!is_word(peek()) || is_digit(peek())) return;
    at_line_start_ = false;
    read_word();
    if (peek() == '"' && is_raw_prefix(word_)) give_up("a raw string as a directive");
    if (word_ == "include") read_header_name(false);
    if (word_ == "define") in_define_ = true;
    if (word_ == "include_next" || word_ == "import" || word_ == "embed") give_up('#' + word_);
  }

  void read_header_name(bool is_probe) {
    skip_blanks();
    at_line_start_ = false;
    if (peek() != '"' && peek() != '<') return give_up("an include named by a macro");
    HeaderReference reference{
        .begin = at_, .end = 0, .name = {}, .quoted = peek() == '"', .is_probe = is_probe};
    const char closing = reference.quoted ? '"' : '>';
    for (advance(); peek() != closing; advance()) {
      if (peek() == '\n') return give_up("an unclosed header name");
      reference.name += peek();
    }
    // In a skipped branch the compiler would see a comment there.
    if (reference.name.find("/*") != std::string::npos) give_up("a comment mark in a header name");
    reference.end = at_ + 1;
    advance();
    result_.references.push_back(std::move(reference));
  }

  std::string_view text_;
  std::size_t at_;
  bool at_line_start_ = true;
  bool in_define_ = false;
  std::size_t checked_until_ = 0;  // So that a long line of such numbers is read only once more.
  char previous_ = '\n';
  std::string word_;
  ScanResult result_;
};

}  // namespace

ScanResult scan_source(std::string_view text) { return Scanner{text}.run(); }

}  // namespace sluice::jit

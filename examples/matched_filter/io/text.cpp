#include "text.hpp"

#include <cstdio>

#include <fmt/core.h>

namespace matched_filter {

std::string printable(std::string_view text) {
  const std::string literal = fmt::format("{:?}", text);
  return literal.substr(1, literal.size() - 2);
}

std::string csv_field(std::string_view text) {
  const std::size_t first = text.find_first_not_of(' ');
  const bool formula = first != std::string_view::npos && text.find_first_of("=+-@\t\r\n") == first;
  std::string field = formula ? "'" : "";
  for (const char character : text) field.append(character == '"' ? 2 : 1, character);
  // Some spreadsheets also split at semicolons and tabs.
  return text.find_first_of(",;\t\"\r\n") == std::string_view::npos ? field : '"' + field + '"';
}

std::string xml_text(std::string_view text) {
  std::string escaped;
  for (const char character : printable(text)) {
    const bool special = std::string_view{"<>&\"'"}.find(character) != std::string_view::npos;
    escaped += special ? fmt::format("&#{};", static_cast<int>(character)) : std::string(1, character);
  }
  return escaped;
}

void complain(std::string_view message) {
  std::fflush(stdout);
  std::fputs(fmt::format("matched_filter: {}\n", printable(message)).c_str(), stderr);
}

}  // namespace matched_filter

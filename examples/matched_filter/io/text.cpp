#include "text.hpp"

#include <array>
#include <bit>
#include <cstdio>

#include <fmt/core.h>

namespace matched_filter {
namespace {

/// The bytes of the first character, or 0 unless it is valid UTF-8 that shows on a terminal and in XML.
std::size_t visible_prefix(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  if (lead < 0x80) return lead >= 0x20 && lead != 0x7F ? 1 : 0;
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  if (length < 2 || length > 4 || length > text.size()) return 0;
  char32_t code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if ((byte & 0xC0) != 0x80) return 0;
    code = code << 6 | (byte & 0x3F);
  }
  constexpr std::array<char32_t, 3> least{0xA0, 0x800, 0x10000};
  const bool reserved =
      (code >= 0xD800 && code <= 0xDFFF) || code == 0xFFFE || code == 0xFFFF || code > 0x10FFFF;
  return code >= least.at(length - 2) && !reserved ? length : 0;
}

}  // namespace

std::string printable(std::string_view text) {
  std::string shown;
  while (!text.empty()) {
    const std::size_t length = visible_prefix(text);
    shown += length > 0 ? std::string{text.substr(0, length)} : fmt::format("\\x{:02x}", text.front() & 0xFF);
    text.remove_prefix(length > 0 ? length : 1);
  }
  return shown;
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

#include "runtime/observe/text.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <optional>

#include <fmt/core.h>

namespace sluice::detail {
namespace {

struct Character {
  std::string_view bytes;
  std::optional<unsigned> code;  // Empty for one byte that begins no valid sequence.
};

bool continues(char byte) { return std::countl_one(static_cast<unsigned char>(byte)) == 1; }

Character first_of(std::string_view text) {
  const auto lead = static_cast<unsigned char>(text.front());
  const auto length = static_cast<std::size_t>(std::countl_one(lead));
  const Character invalid{text.substr(0, 1), std::nullopt};
  if (length == 0) return {invalid.bytes, lead};
  if (length == 1 || length > 4 || length > text.size()) return invalid;
  unsigned code = lead & (0x7FU >> length);
  for (const char byte : text.substr(1, length - 1)) {
    if (!continues(byte)) return invalid;
    code = (code << 6U) | (static_cast<unsigned char>(byte) & 0x3FU);
  }
  constexpr std::array<unsigned, 5> least{0, 0, 0x80, 0x800, 0x10000};
  const bool surrogate = code >= 0xD800 && code <= 0xDFFF;
  if (code < least[length] || code > 0x10FFFF || surrogate) return invalid;
  return {text.substr(0, length), code};
}

template <class Spell>
std::string respell(std::string_view text, Spell spell) {
  std::string result;
  while (!text.empty()) {
    const Character character = first_of(text);
    result += spell(character);
    text.remove_prefix(character.bytes.size());
  }
  return result;
}

std::string in_hex(std::string_view bytes) {
  std::string result;
  for (const char byte : bytes) result += fmt::format("\\x{:02x}", static_cast<unsigned char>(byte));
  return result;
}

// What a terminal obeys, what reorders the text around it, and what XML forbids.
bool is_control(unsigned code) {
  return code < 0x20 || (code >= 0x7F && code < 0xA0) || (code >= 0x2028 && code <= 0x202E) ||
         (code >= 0x2066 && code <= 0x2069) || code == 0xFFFE || code == 0xFFFF;
}

}  // namespace

std::string printable(std::string_view text) {
  return respell(text, [](const Character& character) -> std::string {
    if (character.bytes == "\n") return "\\n";
    if (character.bytes == "\t") return "\\t";
    if (!character.code || is_control(*character.code)) return in_hex(character.bytes);
    return std::string{character.bytes};
  });
}

std::string json_string(std::string_view text) {
  const auto spell = [](const Character& character) -> std::string {
    if (!character.code) return '\\' + in_hex(character.bytes);
    if (is_control(*character.code)) return fmt::format("\\u{:04x}", *character.code);
    if (character.bytes == "\"" || character.bytes == "\\") return {'\\', character.bytes.front()};
    return std::string{character.bytes};
  };
  return fmt::format("\"{}\"", respell(text, spell));
}

std::size_t character_count(std::string_view text) {
  return text.size() - static_cast<std::size_t>(std::ranges::count_if(text, continues));
}

}  // namespace sluice::detail

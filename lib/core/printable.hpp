#pragma once

#include <string>
#include <string_view>

#include <fmt/core.h>

namespace sluice::detail {

/// Any bytes as one line of valid UTF-8: control characters and invalid bytes become `\n`, `\x1b` and so on.
inline std::string printable(std::string_view text) {
  // fmt writes a string literal. The result stands in no quotes, so its quotes and backslashes stay plain.
  const std::string literal = fmt::format("{:?}", text);
  std::string shown;
  for (std::size_t i = 1; i + 1 < literal.size(); ++i) {
    if (literal[i] == '\\' && (literal[i + 1] == '\\' || literal[i + 1] == '"')) ++i;
    shown += literal[i];
  }
  return shown;
}

}  // namespace sluice::detail

#pragma once

#include <cstddef>
#include <string>
#include <string_view>

namespace sluice::detail {

/// Any bytes as one line of valid UTF-8: control characters and invalid bytes become `\n`, `\x1b` and so on.
std::string printable(std::string_view text);

/// Any bytes as a JSON string, quotes included. It parses back to `text`, but for invalid bytes, which read
/// as in `printable`.
std::string json_string(std::string_view text);

/// The number of characters in valid UTF-8.
std::size_t character_count(std::string_view text);

}  // namespace sluice::detail

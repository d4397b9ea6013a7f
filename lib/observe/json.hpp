#pragma once

#include <string>
#include <string_view>

namespace sluice::detail {

/// Any bytes as a JSON string, quotes included. It parses back to `text`, with U+FFFD for invalid UTF-8.
std::string json_string(std::string_view text);

}  // namespace sluice::detail

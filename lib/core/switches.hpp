#pragma once

#include <cstdlib>
#include <optional>
#include <string_view>

#include "core/raise.hpp"

namespace sluice::detail {

/// The option if it is given, or else what the environment variable says. Throws unless that is 0, 1 or
/// unset.
inline bool turned_on(std::optional<bool> option, const char* variable, bool by_default = false) {
  if (option) return *option;
  const char* const set = std::getenv(variable);
  const std::string_view value = set != nullptr ? set : "";
  if (!value.empty() && value != "0" && value != "1") {
    raise(ErrorKind::invalid_argument, "{} is '{}', but must be 0 or 1", variable, value);
  }
  return value.empty() ? by_default : value == "1";
}

}  // namespace sluice::detail

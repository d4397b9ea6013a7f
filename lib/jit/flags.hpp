#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "target.hpp"

namespace sluice::jit {

/// A user's NVRTC options, sorted by what the cache must do about them.
struct Flags {
  std::vector<std::string> options;  ///< In order, with each macro in one spelling. These go into the key.
  std::vector<std::filesystem::path> include_dirs;
  std::vector<std::string> pre_includes;
  std::optional<Target> target;
  bool reads_files = false;    ///< Whether an option names a file of further options.
  bool has_trigraphs = false;  ///< Whether the dialect is old enough to have them.
};

/// Throws Error for an option with no value, and for those that turn on precompiled headers.
Flags parse_flags(std::span<const std::string> given, bool line_info);

}  // namespace sluice::jit

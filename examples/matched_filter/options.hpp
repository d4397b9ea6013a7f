#pragma once

#include <filesystem>
#include <optional>
#include <span>
#include <stdexcept>

#include "io/inputs.hpp"

namespace matched_filter {

extern const char* const usage;

/// The command line. Either it has a rate, templates and signals, or none of the three.
struct Options {
  std::optional<double> rate;
  Paths templates;
  Paths signals;
  std::optional<std::filesystem::path> plot;
  std::optional<std::filesystem::path> graph;
  std::optional<std::filesystem::path> trace;
  bool profile = false;
  bool csv = false;
  bool help = false;
};

class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// `arguments` are those after the program's name. Throws UsageError.
[[nodiscard]] Options parse_options(std::span<const char* const> arguments);

}  // namespace matched_filter

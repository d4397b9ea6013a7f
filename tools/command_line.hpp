#pragma once

#include <initializer_list>
#include <span>
#include <stdexcept>
#include <string>
#include <string_view>
#include <vector>

#include "core/printable.hpp"

namespace sluice::tool {

using detail::printable;

/// The words make no sense as a command. The program then exits with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// Someone asked for the help text, which is no failure.
struct HelpWanted {};

struct Option {
  const char* name;
  char letter = '\0';
  bool has_value = true;
};

struct CommandLine {
  struct Setting {
    std::string_view name;
    std::string value;
  };

  std::vector<Setting> settings;  ///< In the order given.
  std::vector<std::string> operands;
};

/// Reads the words after the first, which names the command. Throws UsageError or HelpWanted.
CommandLine parse(std::span<char*> words, std::initializer_list<Option> options);

}  // namespace sluice::tool

#pragma once

#include <functional>
#include <stdexcept>

namespace sluice::tool {

/// The words make no sense as a command. The program then exits with status 2.
class UsageError : public std::runtime_error {
 public:
  using std::runtime_error::runtime_error;
};

/// What the words ask for, ready to run. It returns the exit status. Throws UsageError.
std::function<int()> parse_command(int argc, const char* const* argv);

}  // namespace sluice::tool

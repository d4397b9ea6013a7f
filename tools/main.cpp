#include <csignal>
#include <cstdio>
#include <exception>

#include <fmt/format.h>

#include <sluice/jit/compile_error.hpp>

#include "command_line.hpp"
#include "core/printable.hpp"

namespace sluice::tool {
namespace {

using detail::printable;

int run(int argc, const char* const* argv) {
  try {
    return parse_command(argc, argv)();
  } catch (const UsageError& error) {
    fmt::print(stderr, "sluice: {}; see sluice --help\n", printable(error.what()));
    return 2;
  } catch (const CompileError& error) {
    fmt::print(stderr, "sluice: {}\n", error.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "sluice: {}\n", printable(error.what()));
  }
  return 1;
}

}  // namespace
}  // namespace sluice::tool

int main(int argc, char** argv) {
  // A limit on file size should give a message, and not kill.
  std::signal(SIGXFSZ, SIG_IGN);
  const int status = sluice::tool::run(argc, argv);
  if (std::fflush(stdout) == 0) return status;
  std::perror("sluice: cannot write to standard output");
  return 1;
}

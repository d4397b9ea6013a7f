#include <csignal>
#include <cstdio>
#include <exception>
#include <span>
#include <string_view>

#include <fmt/format.h>

#include <sluice/jit/compile_error.hpp>

#include "command_line.hpp"
#include "commands.hpp"

namespace sluice::tool {
namespace {

constexpr std::string_view help = R"(Usage:
  sluice compile FILE.cu --arch sm_90 [OPTION...]   compile into the kernel cache; needs no GPU
  sluice cache list|verify|prune|clear [OPTION...]  look after the kernel cache
  sluice info                                       show versions and devices
  sluice --version

Options of compile:
  --arch ARCH        sm_90, sm_90a or compute_90; may be repeated
  --cache DIR        instead of SLUICE_CACHE_DIR, $XDG_CACHE_HOME/sluice or ~/.cache/sluice
  --no-cache         neither read nor write a cache
  -I DIR             search DIR for headers
  -D NAME[=VALUE]    define a macro
  --flag OPTION      pass OPTION to NVRTC, as in --flag --use_fast_math
  --name EXPR        compile a template's instance, as in --name 'scale<float>'
  --no-line-info     leave out -lineinfo
  -o FILE            also write the cubin (or the PTX) to FILE

Options of cache:
  --cache DIR        as above
  --max-size SIZE    what prune keeps, as in 500M; by default 1G
)";

int dispatch(std::span<char*> words) {
  if (words.empty()) throw UsageError{"name a command: compile, cache or info"};
  const std::string_view command = words.front();
  if (command == "compile") return compile_command(words);
  if (command == "cache") return cache_command(words);
  if (command == "info") return info_command(words);
  if (command == "help" || command == "--help" || command == "-h") throw HelpWanted{};
  if (command != "--version") throw UsageError{fmt::format("unknown command {}", command)};
  fmt::print("sluice {}\n", SLUICE_VERSION);
  return 0;
}

int run(std::span<char*> words) {
  try {
    return dispatch(words);
  } catch (const HelpWanted&) {
    fmt::print("{}", help);
    return 0;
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
  const int status = sluice::tool::run(std::span{argv, static_cast<std::size_t>(argc)}.subspan(1));
  if (std::fflush(stdout) == 0) return status;
  std::perror("sluice: cannot write to standard output");
  return 1;
}

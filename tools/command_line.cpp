// The only file that includes CLI11, which is slow to compile.
#include "command_line.hpp"

#include <cctype>
#include <charconv>
#include <cmath>
#include <memory>
#include <string_view>
#include <system_error>
#include <utility>

#include <CLI/CLI.hpp>
#include <fmt/format.h>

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

std::uintmax_t parse_size(const std::string& text) {
  double size = -1;
  std::string unit{std::from_chars(text.data(), text.data() + text.size(), size).ptr};
  std::erase(unit, ' ');
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::size_t prefix =
      unit.empty() ? std::string_view::npos : std::string_view{"kmgt"}.find(unit.front());
  if (prefix != std::string_view::npos) {
    size *= std::pow(1024.0, static_cast<double>(prefix + 1));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  if ((unit.empty() || unit == "b") && size >= 0 && size < 1e18) return static_cast<std::uintmax_t>(size);
  throw UsageError{fmt::format("'{}' is not a size; write it like 500M or 2G", text)};
}

// A long option may be cut short wherever it stays unambiguous. This lists all its spellings for CLI11.
std::string down_to(std::string_view shortest, std::string_view name) {
  std::string names{name};
  for (std::size_t size = name.size() - 1; size >= shortest.size(); --size) {
    names += fmt::format(",{}", name.substr(0, size));
  }
  return names;
}

// An option that may be repeated. Its values arrive in the order of the command line, since the order of a
// kernel's flags is part of its key.
void add_option(CLI::App& command, const std::string& names,
                const std::function<void(const std::string&)>& take) {
  const auto has_value = [](const std::string& value) { return value.empty() ? "needs a value" : ""; };
  command.add_option_function<std::string>(names, take)
      ->type_name("value")
      ->check(has_value)
      ->trigger_on_parse();
}

void add_flag(CLI::App& command, const std::string& name, const std::function<void()>& take) {
  command.add_flag_callback(name, take)->disable_flag_override()->trigger_on_parse();
}

void add_options(CLI::App& command, CompileRequest& request) {
  SourceOptions& source = request.source;
  add_option(command, down_to("--a", "--arch"),
             [&](const auto& name) { request.architectures.push_back(name); });
  add_option(command, down_to("--c", "--cache"),
             [&](const auto& folder) { request.cache.stores = {std::make_shared<DirectoryStore>(folder)}; });
  add_flag(command, down_to("--no-c", "--no-cache"), [&] { request.cache.stores.clear(); });
  add_option(command, "-I," + down_to("--i", "--include-path"),
             [&](const auto& folder) { source.include_dirs.emplace_back(folder); });
  add_option(command, "-D," + down_to("--d", "--define-macro"),
             [&](const auto& macro) { source.flags.push_back("-D" + macro); });
  add_option(command, down_to("--f", "--flag"), [&](const auto& flag) { source.flags.push_back(flag); });
  add_option(command, down_to("--na", "--name"), [&](const auto& name) { source.names.push_back(name); });
  add_flag(command, down_to("--no-l", "--no-line-info"), [&] { source.line_info = false; });
  add_option(command, "-o," + down_to("--o", "--output"), [&](const auto& file) { request.output = file; });
}

void add_options(CLI::App& command, CacheRequest& request) {
  add_option(command, down_to("--c", "--cache"), [&](const auto& folder) { request.folder = folder; });
  add_option(command, down_to("--m", "--max-size"),
             [&](const auto& size) { request.max_bytes = parse_size(size); });
}

std::function<int()> compile_with(CompileRequest request, const std::vector<std::string>& operands) {
  if (operands.size() != 1) throw UsageError{"compile takes one source file"};
  request.file = operands.front();
  if (request.architectures.empty()) throw UsageError{"compile needs an architecture, as in --arch sm_90"};
  if (request.architectures.size() > 1 && !request.output.empty())
    throw UsageError{"-o takes only one --arch"};
  if (std::error_code missing; std::filesystem::equivalent(request.file, request.output, missing)) {
    throw UsageError{"-o would overwrite the source file"};
  }
  return [request = std::move(request)] { return compile_command(request); };
}

std::function<int()> cache_with(CacheRequest request, const std::vector<std::string>& operands, bool sized) {
  const std::string& action = request.action = operands.size() == 1 ? operands.front() : "";
  if (action != "list" && action != "verify" && action != "prune" && action != "clear") {
    throw UsageError{"cache takes one of list, verify, prune and clear, and a folder only after --cache"};
  }
  if (sized && action != "prune") throw UsageError{"only prune takes --max-size"};
  return [request = std::move(request)] { return cache_command(request); };
}

std::function<int()> printing(std::string_view text) {
  return [text] {
    fmt::print("{}", text);
    return 0;
  };
}

}  // namespace

std::function<int()> parse_command(int argc, const char* const* argv) {
  CompileRequest compile_request;
  CacheRequest cache_request;
  std::vector<std::string> operands;

  CLI::App app;
  app.require_subcommand(0, 1)->allow_extras();
  const CLI::Option* const version = app.add_flag("--version");
  const CLI::App* const wants_help = app.add_subcommand("help");
  CLI::App* const compile = app.add_subcommand("compile");
  CLI::App* const cache = app.add_subcommand("cache");
  CLI::App* const info = app.add_subcommand("info");
  add_options(*compile, compile_request);
  add_options(*cache, cache_request);
  for (CLI::App* const command : {compile, cache, info}) {
    command->set_help_flag("-h," + down_to("--h", "--help"));
    command->add_option("operands", operands);
  }
  try {
    app.parse(argc, argv);
  } catch (const CLI::CallForHelp&) {
    return printing(help);
  } catch (const CLI::ParseError& error) {
    throw UsageError{error.what()};
  }

  if (*wants_help) return printing(help);
  if (*version) return printing("sluice " SLUICE_VERSION "\n");
  for (const std::string& word : app.remaining(true)) {
    if (word != "--")
      throw UsageError{fmt::format("unknown {} {}", word.starts_with('-') ? "option" : "command", word)};
  }
  if (*compile) return compile_with(std::move(compile_request), operands);
  if (*cache) return cache_with(std::move(cache_request), operands, cache->count("--max-size") > 0);
  if (!*info) throw UsageError{"name a command: compile, cache or info"};
  if (!operands.empty()) throw UsageError{"info takes no arguments"};
  return info_command;
}

}  // namespace sluice::tool

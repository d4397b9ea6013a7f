#include <cerrno>
#include <filesystem>
#include <fstream>
#include <memory>
#include <system_error>

#include <fmt/format.h>

#include <sluice/jit/kernel_compiler.hpp>

#include "command_line.hpp"
#include "commands.hpp"

namespace sluice::tool {
namespace {

namespace fs = std::filesystem;

struct Request {
  fs::path file;
  fs::path output;
  std::vector<std::string> architectures;
  SourceOptions source;
  KernelCacheOptions cache;
};

Request read_request(std::span<char*> words) {
  const CommandLine line = parse(words, {{"arch"},
                                         {"cache"},
                                         {"no-cache", '\0', false},
                                         {"include-path", 'I'},
                                         {"define-macro", 'D'},
                                         {"flag"},
                                         {"name"},
                                         {"no-line-info", '\0', false},
                                         {"output", 'o'}});
  Request request;
  for (const auto& [name, value] : line.settings) {
    if (name == "arch") request.architectures.push_back(value);
    if (name == "cache") request.cache.stores = {std::make_shared<DirectoryStore>(value)};
    if (name == "no-cache") request.cache.stores.clear();
    if (name == "include-path") request.source.include_dirs.emplace_back(value);
    if (name == "define-macro") request.source.flags.push_back("-D" + value);
    if (name == "flag") request.source.flags.push_back(value);
    if (name == "name") request.source.names.push_back(value);
    if (name == "no-line-info") request.source.line_info = false;
    if (name == "output") request.output = value;
  }
  if (line.operands.size() != 1) throw UsageError{"compile takes one source file"};
  request.file = line.operands.front();
  if (request.architectures.empty()) throw UsageError{"compile needs an architecture, as in --arch sm_90"};
  if (request.architectures.size() > 1 && !request.output.empty())
    throw UsageError{"-o takes only one --arch"};
  if (std::error_code missing; fs::equivalent(request.file, request.output, missing)) {
    throw UsageError{"-o would overwrite the source file"};
  }
  return request;
}

void write_output(const fs::path& path, const std::string& image) {
  std::ofstream file{path, std::ios::binary};
  const bool opened = file.is_open();
  if (opened) {
    file << image;
    file.close();
  }
  if (file) return;
  const int cause = errno;
  // Half a cubin would look up to date to a build system.
  if (std::error_code ignored; opened && fs::is_regular_file(fs::symlink_status(path, ignored)))
    fs::remove(path, ignored);
  throw std::system_error{cause, std::generic_category(), "cannot write " + path.string()};
}

}  // namespace

int compile_command(std::span<char*> words) {
  const Request request = read_request(words);
  const auto source = KernelSource::from_file(request.file, request.source);
  KernelCompiler compiler{request.cache};
  for (const std::string& architecture : request.architectures) {
    const CompileResult result = compiler.compile(source, architecture);
    const KernelCode& code = *result.code;
    const bool hit = result.origin != KernelOrigin::compiler;
    if (!hit) fmt::print(stderr, "{}", code.log);
    if (code.symbols.empty()) {
      fmt::print(stderr, "sluice: warning: {} defines no kernel; a template needs --name\n",
                 printable(source.name()));
    }
    if (!request.output.empty()) write_output(request.output, code.image);
    fmt::print("{} {} for {}{}{}\n", hit ? "hit" : "miss", printable(source.name()), code.target,
               hit ? "" : ": ", printable(result.reason));
  }
  return 0;
}

}  // namespace sluice::tool

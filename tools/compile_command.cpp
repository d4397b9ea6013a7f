#include <cerrno>
#include <filesystem>
#include <fstream>
#include <system_error>

#include <fmt/format.h>

#include <sluice/jit/kernel_compiler.hpp>

#include "commands.hpp"
#include "core/printable.hpp"

namespace sluice::tool {
namespace {

using detail::printable;

namespace fs = std::filesystem;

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

int compile_command(const CompileRequest& request) {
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

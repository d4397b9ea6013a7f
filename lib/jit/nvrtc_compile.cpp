#include "nvrtc_compile.hpp"

#include <algorithm>
#include <span>
#include <vector>

#include <fmt/format.h>
#include <nvrtc.h>

#include <sluice/jit/compile_error.hpp>

#include "core/raise.hpp"
#include "standard_headers.hpp"
#include "symbol_names.hpp"
#include "toolkit.hpp"

namespace sluice::jit {
namespace {

constexpr int first_version_with_own_cache = 12090;

void check_nvrtc(nvrtcResult result, std::string_view call) {
  if (result != NVRTC_SUCCESS) detail::raise(ErrorKind::compile, "{}: {}", call, nvrtcGetErrorString(result));
}

class NvrtcProgram {
 public:
  explicit NvrtcProgram(const Snapshot& source) {
    std::vector<const char*> names;
    std::vector<const char*> texts;
    for (const Snapshot::Text& header : std::span{source.texts}.subspan(1)) {
      names.push_back(header.name.c_str());
      texts.push_back(header.text.c_str());
    }
    // NVRTC would take such a name for an option.
    const std::string name = source.name().starts_with('-') ? "./" + source.name() : source.name();
    check_nvrtc(nvrtcCreateProgram(&handle_, source.texts.front().text.c_str(), name.c_str(),
                                   static_cast<int>(names.size()), texts.data(), names.data()),
                "nvrtcCreateProgram");
  }
  ~NvrtcProgram() { nvrtcDestroyProgram(&handle_); }
  NvrtcProgram(const NvrtcProgram&) = delete;
  NvrtcProgram& operator=(const NvrtcProgram&) = delete;

  nvrtcResult compile(const std::vector<std::string>& names, const std::vector<std::string>& options) {
    for (const std::string& name : names) {
      check_nvrtc(nvrtcAddNameExpression(handle_, name.c_str()), "nvrtcAddNameExpression");
    }
    std::vector<const char*> words(options.size());
    std::ranges::transform(options, words.begin(), &std::string::c_str);
    return nvrtcCompileProgram(handle_, static_cast<int>(words.size()), words.data());
  }

  [[nodiscard]] std::string lowered(const std::string& name) const {
    const char* result = nullptr;
    check_nvrtc(nvrtcGetLoweredName(handle_, name.c_str(), &result), "nvrtcGetLoweredName");
    return result;
  }

  [[nodiscard]] std::string cubin() const { return output(nvrtcGetCUBINSize, nvrtcGetCUBIN); }
  [[nodiscard]] std::string ptx() const { return trimmed(output(nvrtcGetPTXSize, nvrtcGetPTX)); }
  [[nodiscard]] std::string log() const {
    return trimmed(output(nvrtcGetProgramLogSize, nvrtcGetProgramLog));
  }

 private:
  static std::string trimmed(std::string text) {
    while (text.ends_with('\0') || text.ends_with("\n\n")) text.pop_back();
    return text;
  }

  std::string output(decltype(nvrtcGetPTXSize)* get_size, decltype(nvrtcGetPTX)* get) const {
    std::size_t size = 0;
    if (get_size(handle_, &size) != NVRTC_SUCCESS || size == 0) return {};
    std::string bytes(size, '\0');
    check_nvrtc(get(handle_, bytes.data()), "reading NVRTC's output");
    return bytes;
  }

  nvrtcProgram handle_ = nullptr;
};

// "void ns::scale<float>(float*)" becomes "ns::scale<float>".
std::string source_name(const std::string& lowered) {
  const std::string demangled = demangle(lowered);
  std::string_view name = demangled;
  for (const std::string_view prefix : {"void ", "(anonymous namespace)::"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  for (int depth = 0; !name.empty() && (depth > 0 || name.back() == ')');) {
    depth += static_cast<int>(name.back() == ')') - static_cast<int>(name.back() == '(');
    name.remove_suffix(1);
    if (depth == 0) break;
  }
  return std::string{name};
}

// With these, a kernel can be asked for by the name that it has in the source, without having been listed.
void add_entry_points(std::string_view ptx, std::vector<KernelCode::Symbol>& symbols) {
  constexpr std::string_view keyword = ".entry ";
  for (std::size_t at = ptx.find(keyword); at != std::string_view::npos; at = ptx.find(keyword, at + 1)) {
    const std::string_view line = ptx.substr(ptx.rfind('\n', at) + 1);
    if (!line.starts_with('.')) continue;
    const std::string_view rest = ptx.substr(at + keyword.size());
    const std::string lowered{rest.substr(0, rest.find_first_of("( \n"))};
    symbols.push_back({source_name(lowered), lowered});
  }
}

std::vector<std::string> options_for(const Snapshot& source, Target target, bool search_disk) {
  std::vector<std::string> options = source.options;
  options.push_back("-arch=" + target.name());
  // A guest leaves the process's limits alone.
  options.emplace_back("-modify-stack-limit=false");
  // NVRTC's own cache would initialise the driver, and swallow warnings on its hits.
  if (toolkit().version >= first_version_with_own_cache) options.emplace_back("--no-cache");
  if (search_disk) {
    for (const auto& folder : source.include_dirs) options.push_back("-I" + folder.string());
  }
  for (const auto& folder : toolkit().include_dirs) options.push_back("-I" + folder.string());
  return options;
}

KernelCode run(const Snapshot& source, Target target, bool search_disk) {
  NvrtcProgram program{source};
  const nvrtcResult result = program.compile(source.names, options_for(source, target, search_disk));
  KernelCode code;
  code.name = source.name();
  code.target = target.name();
  code.compiler = "NVRTC " + version_text(toolkit().version);
  code.log = program.log();
  const auto refuse = [&](std::string_view why) {
    throw CompileError{
        fmt::format("{} does not compile for {} with {}: {}", code.name, code.target, code.compiler, why),
        code.log};
  };
  if (result != NVRTC_SUCCESS) {
    const std::string advice = advice_on(code.log);
    refuse(advice.empty() ? nvrtcGetErrorString(result) : advice);
  }

  const std::string ptx = program.ptx();
  code.image = target.is_ptx ? ptx : program.cubin();
  if (code.image.empty()) refuse("its flags ask for something other than loadable code");
  for (const std::string& name : source.names) code.symbols.push_back({name, program.lowered(name)});
  add_entry_points(ptx, code.symbols);
  return code;
}

}  // namespace

Compiled compile(const Snapshot& source, Target target) {
  load_nvrtc_builtins();
  if (!source.uncached_reason.empty()) return {run(source, target, true), source.uncached_reason};
  try {
    return {run(source, target, false), {}};
  } catch (const CompileError& error) {
    // The toolkit's headers are not scanned, so a file that only they include is not in the snapshot.
    if (source.include_dirs.empty() || error.log().find("open source file") == std::string_view::npos) throw;
  }
  return {run(source, target, true),
          "it needs a header from its include folders that its own text does not lead to"};
}

}  // namespace sluice::jit

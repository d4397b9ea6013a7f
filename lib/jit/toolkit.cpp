#include "toolkit.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <system_error>

#include <dlfcn.h>
#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <nvrtc.h>

#include "file.hpp"
#include "sha256.hpp"

namespace sluice::jit {
namespace {

namespace fs = std::filesystem;

constexpr std::string_view cccl_version_header = "cuda/std/__cccl/version.h";

struct LoadedLibrary {
  fs::path path;
  std::string_view build_id;
};

std::string_view find_build_id(std::string_view notes) {
  const auto padded = [](std::size_t size) { return (size + 3) / 4 * 4; };
  for (ElfW(Nhdr) note{}; notes.size() >= sizeof note;) {
    std::memcpy(&note, notes.data(), sizeof note);
    const std::size_t value_at = sizeof note + padded(note.n_namesz);
    const std::size_t size = value_at + padded(note.n_descsz);
    if (size > notes.size()) break;
    if (note.n_type == NT_GNU_BUILD_ID) return notes.substr(value_at, note.n_descsz);
    notes.remove_prefix(size);
  }
  return {};
}

// The process may have loaded several NVRTCs. Ours is the one that holds the text that it gives us.
int match_our_nvrtc(dl_phdr_info* library, std::size_t /*size*/, void* result) {
  const auto text = reinterpret_cast<std::uintptr_t>(nvrtcGetErrorString(NVRTC_SUCCESS));
  for (const auto& segment : std::span{library->dlpi_phdr, library->dlpi_phnum}) {
    if (segment.p_type == PT_LOAD && text - (library->dlpi_addr + segment.p_vaddr) < segment.p_memsz) {
      *static_cast<dl_phdr_info*>(result) = *library;
      return 1;
    }
  }
  return 0;
}

// Reads the mapped image and not the file, which an upgrade may have replaced since it was loaded.
LoadedLibrary find_nvrtc() {
  dl_phdr_info found{};
  dl_iterate_phdr(match_our_nvrtc, &found);
  if (found.dlpi_name == nullptr) return {};
  LoadedLibrary library{.path = found.dlpi_name, .build_id = {}};
  for (const auto& segment : std::span{found.dlpi_phdr, found.dlpi_phnum}) {
    if (segment.p_type != PT_NOTE || !library.build_id.empty()) continue;
    const auto* notes = reinterpret_cast<const char*>(found.dlpi_addr + segment.p_vaddr);
    library.build_id = find_build_id({notes, segment.p_memsz});
  }
  return library;
}

// Headers beside the loaded library match it best; the build's own toolkit may not even be installed here.
std::vector<fs::path> candidate_include_dirs(const fs::path& nvrtc) {
  std::vector<fs::path> candidates;
  std::error_code ignored;
  // Some installers join several wheels into one tree of links, which only the path as loaded leads to.
  for (const fs::path& library : {fs::canonical(nvrtc, ignored), nvrtc}) {
    const fs::path root = library.parent_path().parent_path();
    if (root.empty()) continue;
    // The wheels of CUDA 12 have a folder each.
    candidates.insert(candidates.end(), {root / "include", root.parent_path() / "cuda_runtime/include",
                                         root.parent_path() / "cuda_cccl/include"});
  }
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') candidates.push_back(fs::path{value} / "include");
  }
  candidates.insert(candidates.end(), {SLUICE_CUDA_INCLUDE_DIR, "/usr/local/cuda/include"});
  return candidates;
}

fs::path first_that_holds(const std::vector<fs::path>& folders, std::string_view file) {
  std::error_code ignored;
  for (const fs::path& folder : folders) {
    if (fs::exists(folder / file, ignored)) return fs::canonical(folder, ignored);
  }
  return {};
}

// The runtime's wheel has no CCCL, so that may lie elsewhere than `include_dir`.
fs::path find_cccl_dir(const fs::path& include_dir, std::vector<fs::path> candidates) {
  if (!include_dir.empty()) candidates.insert(candidates.begin(), include_dir);
  std::vector<fs::path> folders;
  // CUDA 13 moved libcu++, CUB and Thrust into a folder of their own.
  for (const fs::path& candidate : candidates) folders.insert(folders.end(), {candidate / "cccl", candidate});
  return first_that_holds(folders, cccl_version_header);
}

// The line that defines `macro`. It stands near the top of what may be a very long file.
std::string definition(const fs::path& header, std::string_view macro) {
  constexpr std::size_t head_size = 32 << 10;
  std::error_code missing;
  const auto size = fs::file_size(header, missing);
  if (missing) return {};
  try {
    const std::string head = File{header, O_RDONLY}.read(head_size);
    const std::size_t begin = std::min(head.find(fmt::format("#define {} ", macro)), head.size());
    return fmt::format("{} ({} bytes);", head.substr(begin, head.find('\n', begin) - begin), size);
  } catch (const std::system_error&) {
    return "unreadable;";
  }
}

Toolkit examine() {
  Toolkit result;
  int major = 0;
  int minor = 0;
  int count = 0;
  if (nvrtcVersion(&major, &minor) == NVRTC_SUCCESS) result.version = (major * 1000) + (minor * 10);
  if (nvrtcGetNumSupportedArchs(&count) == NVRTC_SUCCESS) {
    result.architectures.resize(static_cast<std::size_t>(count));
    if (nvrtcGetSupportedArchs(result.architectures.data()) != NVRTC_SUCCESS) result.architectures.clear();
  }
  std::ranges::sort(result.architectures);

  const LoadedLibrary nvrtc = find_nvrtc();
  result.build = to_hex(nvrtc.build_id);

  std::error_code ignored;
  result.library = fs::canonical(nvrtc.path, ignored);

  const std::vector<fs::path> candidates = candidate_include_dirs(nvrtc.path);
  const fs::path include_dir = first_that_holds(candidates, "cuda_runtime_api.h");
  if (!include_dir.empty()) {
    result.include_dirs.push_back(include_dir);
    result.header_versions = definition(include_dir / "cuda_runtime_api.h", "CUDART_VERSION");
  }
  result.cccl_dir = find_cccl_dir(include_dir, candidates);
  if (!result.cccl_dir.empty()) {
    if (result.cccl_dir != include_dir) result.include_dirs.push_back(result.cccl_dir);
    result.header_versions += definition(result.cccl_dir / cccl_version_header, "CCCL_VERSION");
  }
  result.shares_include_dir = !first_that_holds(result.include_dirs, "stdio.h").empty();
  return result;
}

}  // namespace

const Toolkit& toolkit() {
  // Never destroyed, since another thread may still be compiling while the process exits.
  static const Toolkit& instance = *new Toolkit{examine()};
  return instance;
}

void load_nvrtc_builtins() {
  // If this fails, NVRTC may still find them by itself, and its log says so if it does not.
  [[maybe_unused]] static const void* const builtins = [] {
    const fs::path& nvrtc = toolkit().library;
    const bool alternative = nvrtc.filename().native().starts_with("libnvrtc.alt.");
    const std::string name =
        fmt::format("libnvrtc-builtins{}.so.{}", alternative ? ".alt" : "", version_text(toolkit().version));
    return dlopen((nvrtc.parent_path() / name).c_str(), RTLD_LAZY | RTLD_LOCAL);
  }();
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace sluice::jit

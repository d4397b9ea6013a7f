#include "toolkit.hpp"

#include <algorithm>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <span>
#include <string_view>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>
#include <link.h>
#include <nvrtc.h>

#include "file.hpp"
#include "sha256.hpp"

namespace sluice::jit {
namespace {

namespace fs = std::filesystem;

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
fs::path find_include_dir(const fs::path& nvrtc) {
  std::error_code ignored;
  const fs::path root = fs::canonical(nvrtc, ignored).parent_path().parent_path();
  std::vector<fs::path> candidates;
  if (!root.empty()) candidates = {root / "include", root.parent_path() / "cuda_runtime/include"};
  for (const char* variable : {"CUDA_HOME", "CUDA_PATH"}) {
    const char* value = std::getenv(variable);
    if (value != nullptr && *value != '\0') candidates.push_back(fs::path{value} / "include");
  }
  candidates.insert(candidates.end(), {SLUICE_CUDA_INCLUDE_DIR, "/usr/local/cuda/include"});
  for (const fs::path& candidate : candidates) {
    if (fs::exists(candidate / "cuda_runtime_api.h", ignored)) return fs::canonical(candidate, ignored);
  }
  return {};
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

  const fs::path include_dir = find_include_dir(nvrtc.path);
  if (include_dir.empty()) return result;
  result.include_dirs = {include_dir};
  // CUDA 13 moved libcu++, CUB and Thrust into a folder of their own.
  std::error_code ignored;
  if (fs::is_directory(include_dir / "cccl", ignored)) result.include_dirs.push_back(include_dir / "cccl");
  result.shares_include_dir = fs::exists(include_dir / "stdio.h", ignored);
  result.header_versions =
      definition(include_dir / "cuda_runtime_api.h", "CUDART_VERSION") +
      definition(result.include_dirs.back() / "cuda/std/__cccl/version.h", "CCCL_VERSION");
  return result;
}

}  // namespace

const Toolkit& toolkit() {
  // Never destroyed, since another thread may still be compiling while the process exits.
  static const Toolkit& instance = *new Toolkit{examine()};
  return instance;
}

std::string version_text(int version) { return fmt::format("{}.{}", version / 1000, version % 1000 / 10); }

}  // namespace sluice::jit

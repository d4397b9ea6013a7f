#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace sluice::jit {

/// The NVRTC that this process has loaded, and the headers that belong to it.
struct Toolkit {
  int version = 0;                 ///< As CUDA writes it: 13000 for 13.0.
  std::string build;               ///< Names the exact compiler, patch level included; empty if nothing does.
  std::vector<int> architectures;  ///< Ascending: 75, 80 and so on.
  std::filesystem::path library;   ///< NVRTC's own file.
  std::vector<std::filesystem::path> include_dirs;
  std::filesystem::path cccl_dir;   ///< The one of them that holds `cuda/std/`; empty if none does.
  bool shares_include_dir = false;  ///< Whether other packages' headers lie there too, as in /usr/include.
  std::string header_versions;
};

/// Looks once, without compiling or touching the driver.
const Toolkit& toolkit();

/// Loads the library of built-ins that lies beside NVRTC, once. NVRTC asks the loader for it by name, and the
/// NVRTC of a Python wheel has no run path that would lead there.
void load_nvrtc_builtins();

/// "13.0" for 13000.
std::string version_text(int version);

}  // namespace sluice::jit

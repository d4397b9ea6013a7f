#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <string>
#include <string_view>
#include <vector>

#include <sys/types.h>

#include <sluice/jit.hpp>

namespace jit_test {

namespace fs = std::filesystem;

/// A new folder that anyone may enter, removed with all that it holds.
class TempFolder {
 public:
  TempFolder();
  ~TempFolder();
  TempFolder(const TempFolder&) = delete;
  TempFolder& operator=(const TempFolder&) = delete;

  [[nodiscard]] const fs::path& path() const { return path_; }
  fs::path operator/(const fs::path& name) const { return path_ / name; }

 private:
  fs::path path_;
};

/// A path that `meson test` passes in the environment. Throws if it is missing.
fs::path path_from(const char* variable);
/// Makes the file's folders too, and returns its path.
fs::path write_file(const fs::path& path, std::string_view bytes);
std::string read_file(const fs::path& path);
/// Sorted; none if the folder is missing.
std::vector<fs::path> files_in(const fs::path& folder);

/// A kernel `answer(int*)` that stores `value`, which may be any expression.
std::string answer_kernel(std::string_view value);
sluice::KernelCacheOptions stored_in(const fs::path& folder);
/// Compiles for sm_90 with an empty memory, as a new process would.
sluice::CompileResult compile_with(sluice::KernelCacheOptions options, const sluice::KernelSource& source);

/// Runs `body` in a forked process, whose status is 0 if it returns true. It must not use Catch2 or CUDA.
pid_t start_child(const std::function<bool()>& body);
/// Waits until the child ends or stops. Gives its exit status, or 128 plus the signal.
int wait_for(pid_t child);
inline int run_child(const std::function<bool()>& body) { return wait_for(start_child(body)); }

/// Collects what reaches the error handler while it lives.
class Warnings {
 public:
  Warnings();
  ~Warnings();
  Warnings(const Warnings&) = delete;
  Warnings& operator=(const Warnings&) = delete;

  std::vector<std::string> messages;

 private:
  sluice::ErrorHandler previous_;
};

/// SLUICE_SEED, or else 1.
std::uint64_t seed();
/// `quick` times SLUICE_STRESS.
std::size_t rounds(std::size_t quick);

}  // namespace jit_test

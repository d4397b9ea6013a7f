#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/core/export.hpp>

namespace sluice {

namespace jit {
struct Snapshot;
}  // namespace jit

/// Everything besides the text that goes into a compile.
struct SourceOptions {
  /// What messages and profilers call the text; by default the file's path, or "kernel.cu". Quoted includes
  /// are looked for in its folder, which for a bare name is the working directory.
  std::string name{};
  /// Headers in memory, by the name that includes them. They come before any on disk.
  std::map<std::string, std::string> headers{};
  /// Searched in order. The toolkit's own headers need no entry.
  std::vector<std::filesystem::path> include_dirs{};
  /// NVRTC's options, such as "-DTILE=16" or "--use_fast_math". An "-arch" overrides the device's.
  std::vector<std::string> flags{};
  /// Template instances to compile, such as "scale<float>". Other kernels need no entry.
  std::vector<std::string> names{};
  /// Whether to compile with -lineinfo, which keeps PTX and lines for tools. It does not slow a kernel down.
  bool line_info = true;
};

/// CUDA C++ text together with the headers that it can reach, as they were when it was made. Make one once
/// and keep it; make another to pick up an edit. It never changes, copies are cheap, and any thread may use
/// it.
class SLUICE_API KernelSource {
 public:
  /// The most that the text and its headers may hold together, the toolkit's headers aside.
  static constexpr std::size_t max_bytes = std::size_t{32} << 20U;
  /// The most headers that it may reach, the toolkit's aside.
  static constexpr std::size_t max_headers = 10'000;

  /// Reads and hashes the headers, but neither compiles nor calls CUDA. Throws Error for UTF-16, a NUL byte,
  /// a source past the limits, or a flag that would serve stale code.
  explicit KernelSource(std::string_view text, SourceOptions options = {});

  /// The same for a file; also throws Error if that cannot be read.
  static KernelSource from_file(const std::filesystem::path& path, SourceOptions options = {});

  // There is no move, so that no source is ever empty.
  KernelSource(const KernelSource&) = default;
  KernelSource& operator=(const KernelSource&) = default;
  ~KernelSource() = default;

  [[nodiscard]] const std::string& name() const noexcept;

  /// Why every request for this source will be compiled anew; empty if it can be cached.
  [[nodiscard]] const std::string& uncached_reason() const noexcept;

 private:
  friend struct jit::Snapshot;

  std::shared_ptr<const jit::Snapshot> snapshot_;
};

}  // namespace sluice

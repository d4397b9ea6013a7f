#pragma once

#include <memory>
#include <string>
#include <string_view>

#include <sluice/core/export.hpp>
#include <sluice/jit/cache_options.hpp>
#include <sluice/jit/kernel_code.hpp>
#include <sluice/jit/kernel_source.hpp>

namespace sluice {

namespace jit {
class ProgramCache;
}  // namespace jit

/// Compiles for a named architecture, with no runtime, driver or GPU. It shares its keys and entries with
/// KernelCache, so it can fill a store ahead of time. Any thread may call it.
class SLUICE_API KernelCompiler {
 public:
  explicit KernelCompiler(KernelCacheOptions options = {});
  ~KernelCompiler();
  KernelCompiler(const KernelCompiler&) = delete;
  KernelCompiler& operator=(const KernelCompiler&) = delete;

  /// The code that a device of `architecture` ("sm_90", "sm_90a") would get: a cubin, or PTX if NVRTC is too
  /// old to know it. "compute_90" asks for PTX. Blocks while it, or another thread with the same request,
  /// compiles. Throws CompileError, or Error for an architecture that NVRTC cannot serve; never for a store's
  /// fault.
  CompileResult compile(const KernelSource& source, std::string_view architecture);

  [[nodiscard]] KernelCacheStats stats() const;

  /// Lines that describe the loaded NVRTC: its version, build, architectures and headers.
  static std::string describe();

 private:
  std::unique_ptr<jit::ProgramCache> programs_;
};

}  // namespace sluice

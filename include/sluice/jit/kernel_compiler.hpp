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

  /// Returns the code that a device of `architecture`, such as "sm_90" or "sm_90a", would get. That is a
  /// cubin, or PTX if NVRTC is too old to know the architecture. "compute_90" asks for PTX.
  ///
  /// The call blocks while it compiles, or while another thread compiles the same request. It throws
  /// CompileError if the source does not compile, and Error for an architecture that NVRTC cannot serve. A
  /// fault in a store never makes it throw.
  CompileResult compile(const KernelSource& source, std::string_view architecture);

  [[nodiscard]] KernelCacheStats stats() const;

  /// Lines that describe the loaded NVRTC: its version, build, architectures and headers.
  static std::string describe();

 private:
  std::unique_ptr<jit::ProgramCache> programs_;
};

}  // namespace sluice

#pragma once

#include <memory>
#include <string_view>

#include <sluice/async/executor.hpp>
#include <sluice/async/future.hpp>
#include <sluice/core/export.hpp>
#include <sluice/jit/cache_options.hpp>
#include <sluice/jit/kernel.hpp>
#include <sluice/jit/kernel_source.hpp>

namespace sluice {

class Runtime;

/// Compiles kernels at run time, and keeps them in memory and in stores. Any thread may call it. It may be
/// destroyed before or after its runtime, its kernels and their queued launches.
class SLUICE_API KernelCache {
 public:
  /// Throws if the runtime is closed.
  explicit KernelCache(Runtime& runtime, KernelCacheOptions options = {});
  /// Waits for the requests of `get_async` that are still running.
  ~KernelCache();
  KernelCache(const KernelCache&) = delete;
  KernelCache& operator=(const KernelCache&) = delete;

  /// Returns the kernel `name` of `source`, loaded for the context's device. This settles the scope's device,
  /// so read your inputs first. The name is the one in the source, such as "dsp::scale", or one of
  /// SourceOptions::names. If the kernel is already in memory, this allocates nothing. Otherwise it blocks
  /// while the code is read or compiled, and then loaded.
  ///
  /// Throws CompileError if the source does not compile, and Error if there is no such kernel or the driver
  /// cannot load it. A fault in a store never makes it throw.
  Kernel get(Context& ctx, const KernelSource& source, std::string_view name);

  /// The same for a device, outside any scope. Use it to warm up, as loading may wait for running kernels.
  Kernel get(int device, const KernelSource& source, std::string_view name);

  /// The same on one of the cache's own threads, so that several sources compile at once. Never blocks, and
  /// throws only if the runtime is closed or has faulted; other errors go into the future.
  Future<Kernel> get_async(int device, const KernelSource& source, std::string_view name);

  /// Unloads the programs that no Kernel or queued launch holds, which may block. Programs that have
  /// variables on the device stay loaded. The entries in the stores are not removed.
  void trim();

  [[nodiscard]] KernelCacheStats stats() const;

 private:
  class State;

  std::shared_ptr<State> state_;
  ThreadPool compilers_;
};

}  // namespace sluice

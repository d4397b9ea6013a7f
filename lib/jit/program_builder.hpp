#pragma once

#include <atomic>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <sluice/jit/cache_options.hpp>
#include <sluice/jit/kernel_code.hpp>

#include "snapshot.hpp"
#include "target.hpp"
#include "toolkit.hpp"

namespace sluice::jit {

/// The name of the code that `compiler` makes from `source`.
std::string store_key(const Snapshot& source, Target target, const Toolkit& compiler);

/// Gets code from the stores, or else from NVRTC and then saves it. Any thread may call.
class ProgramBuilder {
 public:
  explicit ProgramBuilder(std::vector<std::shared_ptr<KernelStore>> stores);

  /// Throws only what the compiler does.
  CompileResult build(const Snapshot& source, Target target);

  /// The same, but passes over the stores, whose entry is known to be bad for `reason`.
  CompileResult rebuild(const Snapshot& source, Target target, std::string reason);

  void add_counts(KernelCacheStats& stats) const;

 private:
  std::optional<KernelCode> load(const std::string& key, std::string& reason);
  CompileResult compile_and_save(const Snapshot& source, Target target, std::string reason);
  void save(const KernelCode& code);

  std::vector<std::shared_ptr<KernelStore>> stores_;
  std::atomic<std::uint64_t> store_hits_{0};
  std::atomic<std::uint64_t> compiles_{0};
  std::atomic<std::uint64_t> uncached_{0};
  std::atomic<std::uint64_t> store_faults_{0};
  std::atomic<bool> warned_{false};
};

}  // namespace sluice::jit

#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/core/export.hpp>

namespace sluice {

/// Where a request found its code.
enum class KernelOrigin : std::uint8_t { memory, store, compiler };

/// "memory", "store" or "compiler".
SLUICE_API std::string_view to_string(KernelOrigin origin) noexcept;

/// One source compiled for one target: what a store's entry holds. A plain value.
struct SLUICE_API KernelCode {
  struct Symbol {
    std::string name;     ///< As the source or SourceOptions::names spells it.
    std::string lowered;  ///< As the driver knows it.
  };

  std::string key;       ///< Empty if the compile was uncached.
  std::string name;      ///< Of the source that was first compiled to this.
  std::string target;    ///< "sm_90" for a cubin, "compute_90" for PTX.
  std::string compiler;  ///< "NVRTC 13.0".
  std::string log;       ///< The compiler's warnings.
  std::string image;     ///< The cubin or the PTX.
  std::vector<Symbol> symbols;

  /// The driver's name for a kernel. Throws Error, listing the kernels, unless exactly one has that name.
  [[nodiscard]] const std::string& lowered_name(std::string_view kernel) const;

  /// Reads the bytes that a store holds under `key`. Throws Error saying what is wrong with them: its kind is
  /// `invalid_argument` for damage, and `invalid_use` for a sound entry of a later release.
  static KernelCode from_entry(std::string_view key, std::string_view bytes);
};

/// The answer to one request.
struct CompileResult {
  std::shared_ptr<const KernelCode> code;  ///< Never null.
  KernelOrigin origin = KernelOrigin::compiler;
  std::string reason;  ///< Why it had to be compiled; empty for a hit.
};

}  // namespace sluice

#pragma once

#include <optional>
#include <string>
#include <string_view>

#include <sluice/core/export.hpp>

namespace sluice {

/// Keeps compiled kernels between runs. Subclass it to keep them in a database or on a server.
///
/// A key is 64 lower-case hexadecimal digits. Each entry carries its own key and checksum, so if a store
/// loses, truncates or mixes up entries, the only cost is a compile. Several threads may call at once, and
/// none of them holds a lock of Sluice's. An exception from `load` counts as a miss, with its message as the
/// reason. An exception from `save` is reported as a warning.
class SLUICE_API KernelStore {
 public:
  KernelStore() = default;
  KernelStore(const KernelStore&) = delete;
  KernelStore& operator=(const KernelStore&) = delete;
  virtual ~KernelStore();

  /// The bytes last saved under `key`, or nothing if there are none.
  virtual std::optional<std::string> load(std::string_view key) = 0;

  /// Replaces what `key` holds. A read-only store does nothing.
  virtual void save(std::string_view key, std::string_view bytes) = 0;
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <filesystem>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/core/export.hpp>
#include <sluice/jit/kernel_store.hpp>

namespace sluice {

/// SLUICE_CACHE_DIR, else `sluice` in XDG_CACHE_HOME or in HOME's `.cache`; empty if none of them is set.
SLUICE_API std::filesystem::path default_cache_directory();

struct DirectoryOptions {
  /// When the entries take more than this, saving removes those that were used least recently. In a folder of
  /// more than 256 files only some saves check the size, so the folder may exceed the bound for a while.
  std::uintmax_t max_bytes = std::uintmax_t{1} << 30U;
  /// For a prebuilt cache: nothing in the folder is written, touched or removed.
  bool read_only = false;
};

/// Keeps each entry as one file in a folder, and leaves the folder's other files alone. It takes no locks,
/// and any number of threads, processes and machines may share the folder or delete it. Its members block on
/// the file system, and throw a std::runtime_error that names the path when that fails.
class SLUICE_API DirectoryStore final : public KernelStore {
 public:
  struct Entry {
    std::string key;
    std::uintmax_t bytes = 0;
    std::filesystem::file_time_type last_used;
  };

  /// What `prune` or `clear` took away.
  struct Removed {
    std::uintmax_t files = 0;
    std::uintmax_t bytes = 0;
  };

  /// The folder is made by the first save. With an empty path, loads miss and saves fail.
  explicit DirectoryStore(const std::filesystem::path& folder = default_cache_directory(),
                          DirectoryOptions options = {});

  std::optional<std::string> load(std::string_view key) override;
  void save(std::string_view key, std::string_view bytes) override;

  [[nodiscard]] const std::filesystem::path& path() const noexcept { return folder_; }

  /// The most recently used first. A missing folder has none.
  [[nodiscard]] std::vector<Entry> entries() const;

  /// Removes one entry, if it is there.
  void remove(std::string_view key);

  /// Removes the unfinished files of writers that died. It then removes the least recently used entries until
  /// the rest fit in `max_bytes`.
  Removed prune(std::uintmax_t max_bytes);

  /// Removes every entry, finished or not.
  Removed clear();

 private:
  [[nodiscard]] std::filesystem::path path_of(std::string_view key) const;
  void require_writable() const;

  std::filesystem::path folder_;
  DirectoryOptions options_;
};

}  // namespace sluice

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <functional>
#include <random>
#include <system_error>

#include <fcntl.h>
#include <fmt/format.h>

#include <sluice/jit/directory_store.hpp>

#include "file.hpp"

namespace sluice {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t key_length = 64;
constexpr std::string_view entry_suffix = ".kernel";
constexpr std::string_view unfinished_suffix = ".unfinished";
constexpr std::size_t largest_entry = std::size_t{1} << 30U;
// Writing takes milliseconds; the rest allows for clocks that differ between machines.
constexpr std::chrono::hours writer_presumed_dead{1};
// A folder of up to this many files is cheap enough to examine on every save.
constexpr std::size_t small_folder_files = 256;
// How often a larger one is pruned, on average, while as many bytes are saved as it may hold.
constexpr std::uintmax_t prunings_per_bound = 64;

[[noreturn]] void fail(std::errc cause, const std::string& what) {
  throw std::system_error{std::make_error_code(cause), what};
}

fs::path path_from(const char* variable) {
  const char* value = std::getenv(variable);
  return value == nullptr ? "" : value;
}

bool is_key(std::string_view text) {
  return text.size() == key_length && text.find_first_not_of("0123456789abcdef") == std::string_view::npos;
}

bool means_absent(const std::error_code& code) {
  return code == std::errc::no_such_file_or_directory || code == std::errc::not_a_directory;
}

// Random, because containers and machines that share the folder may also share process ids.
fs::path unique_sibling(const fs::path& entry, std::string_view suffix) {
  std::random_device random;
  return fmt::format("{}.{:08x}{:08x}{}", entry.string(), random(), random(), suffix);
}

struct OwnFile {
  fs::path path;
  DirectoryStore::Entry entry;
  bool finished = false;
};

// The most recently used first. Another process may remove any of them at any moment.
std::vector<OwnFile> own_files(const fs::path& folder) {
  std::vector<OwnFile> files;
  std::error_code error;
  for (fs::directory_iterator item{folder, error}; !error && item != fs::directory_iterator{};
       item.increment(error)) {
    const std::string name = item->path().filename();
    const std::string key = name.substr(0, key_length);
    if (!is_key(key) || !name.substr(key_length).starts_with(entry_suffix)) continue;
    const bool finished = name.size() == key_length + entry_suffix.size();
    if (!finished && !name.ends_with(unfinished_suffix)) continue;
    std::error_code gone;
    const std::uintmax_t bytes = item->is_regular_file(gone) ? item->file_size(gone) : 0;
    if (gone) continue;
    const fs::file_time_type last_used = item->last_write_time(gone);
    if (!gone) files.push_back({item->path(), {key, bytes, last_used}, finished});
  }
  if (error && error != std::errc::no_such_file_or_directory) {
    throw std::system_error{error, "cannot list " + folder.string()};
  }
  std::ranges::sort(files, std::greater{}, [](const OwnFile& file) { return file.entry.last_used; });
  return files;
}

// A folder under an entry's name is not ours to delete, but it must not block the entry for good.
bool remove_entry(const fs::path& path, std::error_code& error) {
  const bool removed = fs::remove(path, error);
  if (error != std::errc::directory_not_empty) return removed;
  fs::rename(path, unique_sibling(path, ".aside"), error);
  return !error;
}

// Goes on past a file that cannot be removed, such as another user's, and reports it at the end.
template <class Predicate>
DirectoryStore::Removed remove_own_files(const fs::path& folder, Predicate should_go) {
  DirectoryStore::Removed removed;
  std::optional<std::system_error> failure;
  for (const OwnFile& file : own_files(folder)) {
    std::error_code error;
    if (should_go(file) && remove_entry(file.path, error)) {
      ++removed.files;
      removed.bytes += file.entry.bytes;
    }
    if (error) failure.emplace(error, "cannot remove " + file.path.string());
  }
  if (failure) throw std::system_error{*failure};
  return removed;
}

bool is_small(const fs::path& folder) {
  std::error_code error;
  fs::directory_iterator item{folder, error};
  for (std::size_t seen = 0; !error && item != fs::directory_iterator{}; item.increment(error)) {
    if (++seen > small_folder_files) return false;
  }
  return true;
}

// True for about one save in each `interval` bytes. The key serves as the random number.
bool draws_pruning(std::string_view key, std::size_t bytes, std::uintmax_t interval) {
  return bytes >= interval || std::hash<std::string_view>{}(key) % interval < bytes;
}

// No fsync: after a power cut the checksum turns a torn entry into a miss.
void write_into_place(const fs::path& entry, std::string_view bytes) {
  const fs::path unfinished = unique_sibling(entry, unfinished_suffix);
  std::error_code error;
  try {
    jit::File file{unfinished, O_WRONLY | O_CREAT | O_EXCL};
    file.write(bytes);
    file.close();
    if (fs::is_directory(fs::symlink_status(entry, error))) remove_entry(entry, error);
    fs::rename(unfinished, entry, error);
    if (error) throw std::system_error{error, "cannot write " + entry.string()};
  } catch (...) {
    fs::remove(unfinished, error);
    throw;
  }
}

}  // namespace

KernelStore::~KernelStore() = default;

fs::path default_cache_directory() {
  if (fs::path chosen = path_from("SLUICE_CACHE_DIR"); !chosen.empty()) return chosen;
  if (const fs::path caches = path_from("XDG_CACHE_HOME"); caches.is_absolute()) return caches / "sluice";
  if (const fs::path home = path_from("HOME"); !home.empty()) return home / ".cache/sluice";
  return {};
}

DirectoryStore::DirectoryStore(const fs::path& folder, DirectoryOptions options) : options_{options} {
  // The process may change its working directory later.
  std::error_code ignored;
  folder_ = fs::absolute(folder, ignored);
}

std::optional<std::string> DirectoryStore::load(std::string_view key) {
  const fs::path path = path_of(key);
  if (folder_.empty()) return std::nullopt;
  try {
    // Without O_NONBLOCK, a pipe under this name would stall us.
    jit::File file{path, O_RDONLY | O_NONBLOCK};
    if (!file.is_regular()) fail(std::errc::invalid_argument, path.string() + " is not a regular file");
    std::string bytes = file.read(largest_entry);
    if (!options_.read_only) file.touch();
    return bytes;
  } catch (const std::system_error& error) {
    if (means_absent(error.code())) return std::nullopt;
    throw;
  }
}

void DirectoryStore::save(std::string_view key, std::string_view bytes) {
  const fs::path path = path_of(key);
  if (options_.read_only) return;
  try {
    if (folder_.empty())
      fail(std::errc::no_such_file_or_directory, "there is no cache folder, as HOME is not set");
    // An entry that cannot fit would push all others out before going itself.
    if (bytes.size() > std::min<std::uintmax_t>(options_.max_bytes, largest_entry)) return;
    std::error_code error;
    fs::create_directories(folder_, error);
    if (error) throw std::system_error{error, "cannot create " + folder_.string()};
    write_into_place(path, bytes);
    // No tally is kept, since writers share the folder without locks. Instead, a large folder is pruned by
    // one save in many, and far enough below the bound to leave room for those in between.
    if (is_small(folder_)) {
      prune(options_.max_bytes);
    } else if (draws_pruning(key, bytes.size(), options_.max_bytes / prunings_per_bound)) {
      prune(options_.max_bytes - (options_.max_bytes / 8));
    }
  } catch (const std::system_error& error) {
    throw std::runtime_error{
        fmt::format("{}; set SLUICE_CACHE_DIR to a writable folder with free space", error.what())};
  }
}

std::vector<DirectoryStore::Entry> DirectoryStore::entries() const {
  std::vector<Entry> result;
  for (const OwnFile& file : own_files(folder_)) {
    if (file.finished) result.push_back(file.entry);
  }
  return result;
}

void DirectoryStore::remove(std::string_view key) {
  require_writable();
  std::error_code error;
  if (!folder_.empty()) remove_entry(path_of(key), error);
  if (error) throw std::system_error{error, "cannot remove " + path_of(key).string()};
}

DirectoryStore::Removed DirectoryStore::prune(std::uintmax_t max_bytes) {
  require_writable();
  const auto abandoned = fs::file_time_type::clock::now() - writer_presumed_dead;
  std::uintmax_t total = 0;
  return remove_own_files(folder_, [&](const OwnFile& file) {
    if (!file.finished) return file.entry.last_used < abandoned;
    total += file.entry.bytes;
    return total > max_bytes;
  });
}

DirectoryStore::Removed DirectoryStore::clear() {
  require_writable();
  return remove_own_files(folder_, [](const OwnFile&) { return true; });
}

fs::path DirectoryStore::path_of(std::string_view key) const {
  if (!is_key(key)) fail(std::errc::invalid_argument, fmt::format("'{}' is not a kernel's key", key));
  return folder_ / fmt::format("{}{}", key, entry_suffix);
}

void DirectoryStore::require_writable() const {
  if (options_.read_only) fail(std::errc::read_only_file_system, "cannot change " + folder_.string());
}

}  // namespace sluice

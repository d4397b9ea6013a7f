#include <chrono>
#include <cstdint>
#include <optional>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <sluice/core/error.hpp>
#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel_code.hpp>

#include "commands.hpp"
#include "core/printable.hpp"

namespace sluice::tool {
namespace {

using detail::printable;

namespace fs = std::filesystem;

std::string count_of(std::uintmax_t count, std::string_view one, std::string_view many) {
  return fmt::format("{} {}", count, count == 1 ? one : many);
}

enum class Condition : std::uint8_t { sound, unreadable, damaged };

struct Examined {
  DirectoryStore::Entry entry;
  std::string description;
  Condition condition = Condition::sound;
};

// Read-only, so that looking at an entry does not count as using it.
std::vector<Examined> examine(const fs::path& folder) {
  DirectoryStore store{folder, {.read_only = true}};
  std::vector<Examined> result;
  for (const DirectoryStore::Entry& entry : store.entries()) {
    try {
      const std::optional<std::string> bytes = store.load(entry.key);
      if (!bytes) continue;
      const KernelCode code = KernelCode::from_entry(entry.key, *bytes);
      result.push_back(
          {entry, printable(fmt::format("{:<11}  {}  {}", code.target, code.compiler, code.name))});
    } catch (const std::runtime_error& error) {
      // What this user or this release cannot read may serve another well.
      const auto* const verdict = dynamic_cast<const Error*>(&error);
      const bool damaged = verdict != nullptr && verdict->kind() == ErrorKind::invalid_argument;
      result.push_back({entry, (damaged ? "damaged: " : "unreadable: ") + printable(error.what()),
                        damaged ? Condition::damaged : Condition::unreadable});
    }
  }
  return result;
}

int list(const fs::path& folder) {
  const std::vector<Examined> all = examine(folder);
  std::uintmax_t bytes = 0;
  for (const auto& [entry, description, condition] : all) {
    const auto used = std::chrono::system_clock::to_time_t(std::chrono::file_clock::to_sys(entry.last_used));
    fmt::print("{:.16}  {:%F %H:%M}Z  {:>9}  {}\n", entry.key, fmt::gmtime(used), entry.bytes, description);
    bytes += entry.bytes;
  }
  fmt::print("{}, {} bytes, in {}\n", count_of(all.size(), "entry", "entries"), bytes,
             printable(folder.string()));
  return 0;
}

int verify(const fs::path& folder) {
  const std::vector<Examined> all = examine(folder);
  std::size_t bad = 0;
  for (const auto& [entry, description, condition] : all) {
    if (condition != Condition::sound) fmt::print("{}  {}\n", entry.key, description);
    if (condition == Condition::damaged) ++bad;
  }
  fmt::print("{} checked, {} damaged{}\n", count_of(all.size(), "entry", "entries"), bad,
             bad > 0 ? "; sluice cache prune removes them" : "");
  return bad > 0 ? 1 : 0;
}

DirectoryStore::Removed prune(DirectoryStore& store, std::uintmax_t max_bytes) {
  DirectoryStore::Removed bad;
  for (const auto& [entry, description, condition] : examine(store.path())) {
    if (condition != Condition::damaged) continue;
    store.remove(entry.key);
    ++bad.files;
    bad.bytes += entry.bytes;
  }
  const DirectoryStore::Removed old = store.prune(max_bytes);
  return {bad.files + old.files, bad.bytes + old.bytes};
}

}  // namespace

int cache_command(const CacheRequest& request) {
  const auto& [action, folder, max_bytes] = request;
  if (folder.empty())
    throw std::runtime_error{"there is no cache folder: set SLUICE_CACHE_DIR, or give --cache"};

  if (action == "list") return list(folder);
  if (action == "verify") return verify(folder);
  DirectoryStore store{folder};
  const DirectoryStore::Removed removed = action == "prune" ? prune(store, max_bytes) : store.clear();
  fmt::print("removed {}, {} bytes\n", count_of(removed.files, "file", "files"), removed.bytes);
  return 0;
}

}  // namespace sluice::tool

#include <cctype>
#include <charconv>
#include <chrono>
#include <cmath>
#include <cstdint>
#include <optional>

#include <fmt/chrono.h>
#include <fmt/format.h>

#include <sluice/core/error.hpp>
#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel_code.hpp>

#include "command_line.hpp"
#include "commands.hpp"

namespace sluice::tool {
namespace {

namespace fs = std::filesystem;

std::uintmax_t parse_size(const std::string& text) {
  double size = -1;
  std::string unit{std::from_chars(text.data(), text.data() + text.size(), size).ptr};
  std::erase(unit, ' ');
  for (char& c : unit) c = static_cast<char>(std::tolower(static_cast<unsigned char>(c)));
  const std::size_t prefix =
      unit.empty() ? std::string_view::npos : std::string_view{"kmgt"}.find(unit.front());
  if (prefix != std::string_view::npos) {
    size *= std::pow(1024.0, static_cast<double>(prefix + 1));
    unit.erase(0, unit.ends_with("ib") ? 2 : 1);
  }
  if ((unit.empty() || unit == "b") && size >= 0 && size < 1e18) return static_cast<std::uintmax_t>(size);
  throw UsageError{fmt::format("'{}' is not a size; write it like 500M or 2G", text)};
}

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

int cache_command(std::span<char*> words) {
  const CommandLine line = parse(words, {{"cache"}, {"max-size"}});
  const std::string action = line.operands.size() == 1 ? line.operands.front() : "";
  if (action != "list" && action != "verify" && action != "prune" && action != "clear") {
    throw UsageError{"cache takes one of list, verify, prune and clear, and a folder only after --cache"};
  }
  fs::path folder = default_cache_directory();
  std::uintmax_t max_bytes = DirectoryOptions{}.max_bytes;
  for (const auto& [name, value] : line.settings) {
    if (name == "cache") folder = value;
    if (name == "max-size" && action != "prune") throw UsageError{"only prune takes --max-size"};
    if (name == "max-size") max_bytes = parse_size(value);
  }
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

#include "header_search.hpp"

#include <algorithm>
#include <array>
#include <system_error>

#include <sys/stat.h>

#include "toolkit.hpp"

namespace sluice::jit {
namespace {

namespace fs = std::filesystem;
using Place = FoundHeader::Place;

bool probe(const fs::path& path, Place place, FoundHeader& found) {
  struct stat status{};
  if (::stat(path.c_str(), &status) != 0 || !S_ISREG(status.st_mode)) return false;
  found = {.place = place,
           .path = path,
           .identity = {status.st_dev, status.st_ino},
           .size = static_cast<std::uint64_t>(status.st_size)};
  return true;
}

// Whether the toolkit's version vouches for a header of this name in the toolkit's folder.
bool is_toolkits_own(const fs::path& name) {
  if (leaves_folder(name)) return false;
  const auto begins = [&](const char* prefix) { return name.native().starts_with(prefix); };
  return !toolkit().shares_include_dir ||
         std::ranges::any_of(std::array{"cuda", "cub/", "thrust/", "nv/", "crt/", "cooperative_groups"},
                             begins);
}

}  // namespace

std::vector<fs::path> user_include_dirs(const std::vector<fs::path>& folders) {
  std::vector<fs::path> result;
  std::error_code ignored;
  for (const fs::path& folder : folders) {
    const auto is_this = [&](const fs::path& other) { return fs::equivalent(folder, other, ignored); };
    if (std::ranges::any_of(toolkit().include_dirs, is_this)) continue;
    result.push_back(fs::absolute(folder.empty() ? "." : folder, ignored));
  }
  return result;
}

FoundHeader find_header(const HeaderReference& reference, const fs::path& includer,
                        const std::vector<fs::path>& include_dirs) {
  FoundHeader found;
  const fs::path name = reference.name;
  if ((reference.quoted || name.is_absolute()) && probe(includer.parent_path() / name, Place::user, found)) {
    return found;
  }
  for (const fs::path& folder : include_dirs) {
    if (probe(folder / name, Place::user, found)) return found;
  }
  for (const fs::path& folder : toolkit().include_dirs) {
    if (probe(folder / name, is_toolkits_own(name) ? Place::toolkit : Place::system, found)) return found;
  }
  return found;
}

bool leaves_folder(const fs::path& name) {
  return name.is_absolute() || std::find(name.begin(), name.end(), "..") != name.end();
}

}  // namespace sluice::jit

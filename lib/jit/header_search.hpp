#pragma once

#include <cstdint>
#include <filesystem>
#include <utility>
#include <vector>

#include "source_scanner.hpp"

namespace sluice::jit {

/// Where an include leads on disk.
struct FoundHeader {
  /// `system` is another package's header in the toolkit's folder, as in /usr/include.
  enum class Place : std::uint8_t { nowhere, user, system, toolkit };

  Place place = Place::nowhere;
  std::filesystem::path path;
  std::pair<std::uint64_t, std::uint64_t> identity;  ///< Equal for all paths to one file.
  std::uint64_t size = 0;
};

/// `folders` made absolute, less those that the toolkit's headers are found in anyway.
std::vector<std::filesystem::path> user_include_dirs(const std::vector<std::filesystem::path>& folders);

/// Searches in NVRTC's order: beside the includer if the name is quoted, in `include_dirs`, in the toolkit.
FoundHeader find_header(const HeaderReference& reference, const std::filesystem::path& includer,
                        const std::vector<std::filesystem::path>& include_dirs);

/// Whether the name can lead out of the folder that it is looked up in.
bool leaves_folder(const std::filesystem::path& name);

}  // namespace sluice::jit

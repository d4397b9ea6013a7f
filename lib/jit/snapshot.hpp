#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/jit/kernel_source.hpp>

#include "sha256.hpp"
#include "target.hpp"

namespace sluice::jit {

/// A source and its headers, frozen. NVRTC is given these very texts, with each include rewritten to the name
/// of the text that it resolved to, so a file that changes later cannot get into code kept under `digest`.
struct Snapshot {
  struct Text {
    std::string name;
    std::string text;
  };

  std::vector<Text> texts;  ///< The source, then its headers. No two share a name.
  std::vector<std::string> options;
  std::vector<std::string> names;
  std::vector<std::filesystem::path> include_dirs;  ///< Only an uncached compile may search these.
  std::optional<Target> target;                     ///< Set if a flag overrides the device's.
  std::string uncached_reason;
  Digest digest{};  ///< Of all that decides the code, but for the target and the toolkit. Holds no folder.

  [[nodiscard]] const std::string& name() const noexcept { return texts.front().name; }
  static const Snapshot& of(const KernelSource& source) noexcept { return *source.snapshot_; }
};

/// Throws as KernelSource's constructor does.
Snapshot take_snapshot(std::string_view text, SourceOptions options);

}  // namespace sluice::jit

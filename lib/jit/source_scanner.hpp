#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::jit {

/// A header that an #include or a __has_include names.
struct HeaderReference {
  std::size_t begin = 0;  ///< Offset of the opening quote or bracket.
  std::size_t end = 0;    ///< One past the closing one.
  std::string name;
  bool quoted = false;
  bool is_probe = false;  ///< Whether it stands in a __has_include.
};

struct ScanResult {
  std::vector<HeaderReference> references;  ///< In order of appearance.
  std::vector<std::size_t> end_marks;       ///< Offsets of the 0xFF bytes that lie inside comments.
  std::string untracked;                    ///< The first thing that no key can describe; empty if none.
  std::size_t untracked_offset = 0;
};

/// Finds what a text with LF line ends depends on. Conditions are not evaluated, so the result covers every
/// branch. Takes time linear in the text, whatever it holds.
ScanResult scan_source(std::string_view text);

}  // namespace sluice::jit

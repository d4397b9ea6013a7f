#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include "source_scanner.hpp"

namespace sluice::jit {

/// A file's text in the one form that is hashed and compiled.
struct SourceText {
  std::string text;  ///< No byte order mark; every line ends in LF.
  ScanResult scan;
  std::string
      refusal;  ///< Why NVRTC would misread the file, as the rest of a sentence; empty if it would not.
};

/// Undoes what editors and platforms add to a text, keeping its line numbers, and scans it.
SourceText prepare_text(std::string_view bytes);

/// The line, counted from 1, that holds `offset`.
std::size_t line_of(std::string_view text, std::size_t offset);

}  // namespace sluice::jit

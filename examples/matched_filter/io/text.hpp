#pragma once

// File names are the user's text. These keep them text, wherever they are written.

#include <string>
#include <string_view>

namespace matched_filter {

/// For a terminal: as inside a string literal, with escapes for control characters and invalid UTF-8.
[[nodiscard]] std::string printable(std::string_view text);

/// Quoted if need be. A field that a spreadsheet would run as a formula gets an apostrophe in front.
[[nodiscard]] std::string csv_field(std::string_view text);

/// `printable`, with XML's own characters as entities.
[[nodiscard]] std::string xml_text(std::string_view text);

/// Writes one line to standard error, after the program's name.
void complain(std::string_view message);

}  // namespace matched_filter

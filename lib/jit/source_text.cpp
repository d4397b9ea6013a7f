#include "source_text.hpp"

#include <algorithm>

#include <fmt/format.h>

namespace sluice::jit {
namespace {

constexpr std::string_view utf8_mark = "\xef\xbb\xbf";
constexpr char dos_end_of_file = '\x1a';

// Without a byte order mark, wide text still gives itself away: every other byte of ASCII is zero.
bool is_wide(std::string_view bytes) {
  if (bytes.starts_with("\xff\xfe") || bytes.starts_with("\xfe\xff")) return true;
  return bytes.size() >= 4 && ((bytes[0] == 0 && bytes[2] == 0) || (bytes[1] == 0 && bytes[3] == 0));
}

std::string with_line_feeds(std::string_view bytes) {
  std::string text;
  text.reserve(bytes.size() + 1);
  for (std::size_t at = bytes.find('\r'); at != std::string_view::npos; at = bytes.find('\r')) {
    text.append(bytes.substr(0, at)) += '\n';
    bytes.remove_prefix(bytes.substr(at).starts_with("\r\n") ? at + 2 : at + 1);
  }
  text += bytes;
  if (!text.ends_with('\n')) text += '\n';
  return text;
}

}  // namespace

SourceText prepare_text(std::string_view bytes) {
  SourceText result;
  if (is_wide(bytes)) {
    result.refusal = "is UTF-16 or UTF-32 text; save it as UTF-8";
    return result;
  }
  while (bytes.starts_with(utf8_mark)) bytes.remove_prefix(utf8_mark.size());
  if (bytes.ends_with(dos_end_of_file)) bytes.remove_suffix(1);
  result.text = with_line_feeds(bytes);
  result.scan = scan_source(result.text);

  // NVRTC stops reading at either of these bytes, and reports success.
  for (const std::size_t at : result.scan.end_marks) result.text[at] = ' ';
  if (const std::size_t at = result.text.find('\0'); at != std::string::npos) {
    result.refusal = fmt::format("has a NUL byte on line {}; remove it", line_of(result.text, at));
  } else if (const std::size_t mark = result.text.find('\xff'); mark != std::string::npos) {
    result.refusal = fmt::format("has the byte 0xFF outside a comment on line {}; write it as an escape",
                                 line_of(result.text, mark));
  }
  return result;
}

std::size_t line_of(std::string_view text, std::size_t offset) {
  return 1 + static_cast<std::size_t>(std::ranges::count(text.substr(0, offset), '\n'));
}

}  // namespace sluice::jit

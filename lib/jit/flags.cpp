#include "flags.hpp"

#include <algorithm>
#include <string_view>

#include <fmt/format.h>

#include "core/raise.hpp"

namespace sluice::jit {
namespace {

[[noreturn]] void refuse(std::string_view flag, std::string_view why) {
  detail::raise(ErrorKind::invalid_argument, "the flag '{}' {}", flag, why);
}

// Takes the option at the front of `words` if it has one of these names. Its value may follow '=' or a blank,
// be the next word, or, for a name of one letter, follow directly.
std::optional<std::string> take(std::span<const std::string>& words, std::string_view brief,
                                std::string_view full) {
  const std::string_view word = words.front();
  const std::string_view name = word.starts_with(full) ? full : brief;
  if (!word.starts_with(name)) return std::nullopt;
  std::string_view value = word.substr(name.size());
  if (value.starts_with('=') || value.starts_with(' ')) {
    value.remove_prefix(std::min(value.find_first_not_of(' ', 1), value.size()));
  } else if (value.empty() && words.size() > 1) {
    words = words.subspan(1);
    value = words.front();
  } else if (!value.empty() && name.size() > 2) {
    return std::nullopt;
  }
  if (value.empty()) refuse(word, "needs a value");
  words = words.subspan(1);
  return std::string{value};
}

bool is_one_of(std::string_view word, std::initializer_list<std::string_view> names) {
  return std::ranges::find(names, word.substr(0, word.find_first_of("= "))) != names.end();
}

// NVRTC overlooks blanks around a flag, so one that we did not would get past the key.
std::vector<std::string> trimmed(std::span<const std::string> words) {
  constexpr std::string_view blanks = " \t\n\v\f\r";
  std::vector<std::string> result;
  for (std::string word : words) {
    if (word.find('\0') != std::string::npos) refuse(word.substr(0, word.find('\0')), "holds a NUL byte");
    word.erase(0, word.find_first_not_of(blanks));
    word.erase(word.find_last_not_of(blanks) + 1);
    result.push_back(std::move(word));
  }
  return result;
}

}  // namespace

Flags parse_flags(std::span<const std::string> given, bool line_info) {
  const std::vector<std::string> all = trimmed(given);
  std::span<const std::string> words = all;
  Flags flags;
  bool debug = false;
  while (!words.empty()) {
    if (auto folder = take(words, "-I", "--include-path")) {
      flags.include_dirs.emplace_back(*folder);
    } else if (auto header = take(words, "-include", "--pre-include")) {
      flags.pre_includes.push_back(*header);
    } else if (auto architecture = take(words, "-arch", "--gpu-architecture")) {
      flags.target = parse_target(*architecture);
    } else if (auto definition = take(words, "-D", "--define-macro")) {
      flags.options.push_back("-D" + *definition);
    } else if (auto macro = take(words, "-U", "--undefine-macro")) {
      flags.options.push_back("-U" + *macro);
    } else if (auto dialect = take(words, "-std", "--std")) {
      flags.options.push_back("-std=" + *dialect);
      flags.has_trigraphs = is_one_of(*dialect, {"c++03", "c++11", "c++14"});
    } else {
      const std::string& word = words.front();
      words = words.subspan(1);
      if (is_one_of(word, {"-pch", "--pch", "-use-pch", "--use-pch", "-create-pch", "--create-pch"})) {
        refuse(word, "is not supported, because NVRTC's precompiled headers miss edits");
      }
      debug |= is_one_of(word, {"-G", "--device-debug"});
      flags.reads_files |=
          word.find("-options-file") != std::string::npos || word.find("-optf") != std::string::npos;
      if (is_one_of(word, {"-lineinfo", "--generate-line-info"})) {
        line_info = true;
      } else {
        flags.options.push_back(word);
      }
    }
  }
  if (line_info && !debug) flags.options.emplace_back("-lineinfo");
  return flags;
}

}  // namespace sluice::jit

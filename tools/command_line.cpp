#include "command_line.hpp"

#include <algorithm>

#include <fmt/format.h>
#include <getopt.h>

namespace sluice::tool {

CommandLine parse(std::span<char*> words, std::initializer_list<Option> options) {
  constexpr int operand = 1;
  // '-' keeps operands in their place, and ':' tells a missing value from an unknown option.
  std::string letters = "-:h";
  std::vector<option> table{{"help", no_argument, nullptr, 'h'}};
  int next_code = 256;
  for (const Option& known : options) {
    const int code = known.letter != '\0' ? known.letter : next_code++;
    table.push_back({known.name, known.has_value ? required_argument : no_argument, nullptr, code});
    if (known.letter != '\0') (letters += known.letter) += known.has_value ? ":" : "";
  }
  table.push_back({});

  CommandLine line;
  while (true) {
    const auto at = static_cast<std::size_t>(optind);
    const int code =
        getopt_long(static_cast<int>(words.size()), words.data(), letters.c_str(), table.data(), nullptr);
    if (code == -1) break;
    if (code == 'h') throw HelpWanted{};
    if (code == '?') throw UsageError{fmt::format("unknown option {}", words[at])};
    if (code == operand) {
      line.operands.emplace_back(optarg);
      continue;
    }
    if (code == ':' || (optarg != nullptr && *optarg == '\0')) {
      throw UsageError{fmt::format("{} needs a value", words[at])};
    }
    line.settings.push_back(
        {std::ranges::find(table, code, &option::val)->name, optarg != nullptr ? optarg : ""});
  }
  line.operands.insert(line.operands.end(), words.begin() + optind, words.end());
  return line;
}

}  // namespace sluice::tool

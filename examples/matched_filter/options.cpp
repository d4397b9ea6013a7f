#include "options.hpp"

#include <cstdlib>
#include <string>
#include <vector>

#include <fmt/core.h>

namespace matched_filter {

const char* const usage =
    R"(Usage: matched_filter [--rate HZ --templates T.npy... --signals S.npy...] [OPTION...]

Finds where each template best matches each signal. With no files, it hides chirps in noise and finds them.

  --rate HZ             Samples a second, of all the files.
  --templates T.npy...  Arrays of shape (2, N): two polarisations, with the merger at the middle sample.
  --signals S.npy...    Arrays of shape (N,), at least 4 s long. All files hold float32 or float64.
  --csv                 Print signal,template,sample,snr instead of a table.
  --plot FILE.svg       Also draw the signal-to-noise ratio over time.
  --graph FILE.dot      Also write the pipeline's graph, for Graphviz.
  --trace FILE.json     Also write a timeline of the run, for Perfetto.
  --profile             Also print each producer's time and memory, and the pools' hit rates.
  --help                Print this.

The exit status is 1 if any file could not be used, and 2 for a mistake in the options.
)";

namespace {

using Values = std::vector<std::string>;

const std::string& only(std::string_view flag, const Values& values, bool repeated) {
  if (repeated) throw UsageError{fmt::format("{} is given twice", flag)};
  if (values.size() != 1) throw UsageError{fmt::format("{} takes one value", flag)};
  return values.front();
}

double parse_rate(const std::string& text) {
  char* end = nullptr;
  const double rate = std::strtod(text.c_str(), &end);
  if (text.empty() || *end != '\0')
    throw UsageError{fmt::format("--rate takes a number of hertz, not '{}'", text)};
  try {
    static_cast<void>(segment_length(rate));
  } catch (const std::invalid_argument& error) {
    throw UsageError{fmt::format("--rate: {}", error.what())};
  }
  return rate;
}

void apply(Options& options, std::string_view flag, const Values& values) {
  if (flag == "--rate") {
    options.rate = parse_rate(only(flag, values, options.rate.has_value()));
  } else if (flag == "--plot") {
    options.plot = only(flag, values, options.plot.has_value());
    // So that a forgotten name cannot cost a data file.
    if (options.plot->extension() != ".svg") throw UsageError{"--plot takes a file name that ends in .svg"};
  } else if (flag == "--trace" || flag == "--graph") {
    auto& path = flag == "--trace" ? options.trace : options.graph;
    path = only(flag, values, path.has_value());
    if (path->empty() || path->extension() == ".npy") {
      throw UsageError{fmt::format("{} takes the name of a file to write, not '{}'", flag, path->string())};
    }
  } else if (flag == "--templates" || flag == "--signals") {
    if (values.empty()) throw UsageError{fmt::format("{} takes at least one file", flag)};
    Paths& paths = flag == "--signals" ? options.signals : options.templates;
    paths.insert(paths.end(), values.begin(), values.end());
  } else if (flag == "--csv" || flag == "--profile" || flag == "--help" || flag == "-h") {
    if (!values.empty())
      throw UsageError{fmt::format("{} takes no value, but got '{}'", flag, values.front())};
    options.csv |= flag == "--csv";
    options.profile |= flag == "--profile";
    options.help |= flag == "--help" || flag == "-h";
  } else {
    throw UsageError{fmt::format("'{}' is not an option", flag)};
  }
}

}  // namespace

Options parse_options(std::span<const char* const> arguments) {
  const auto is_flag = [](std::string_view word) { return word.starts_with("--") || word == "-h"; };
  Options options;
  for (auto next = arguments.begin(); next != arguments.end();) {
    const std::string_view word = *next++;
    const std::size_t equals = word.find('=');
    Values values;
    if (equals != std::string_view::npos) values.emplace_back(word.substr(equals + 1));
    while (next != arguments.end() && !is_flag(*next)) values.emplace_back(*next++);
    apply(options, word.substr(0, equals), values);
  }
  if (options.help || (!options.rate && options.templates.empty() && options.signals.empty())) return options;
  if (!options.rate) throw UsageError{"--rate is missing"};
  if (options.templates.empty()) throw UsageError{"--templates is missing"};
  if (options.signals.empty()) throw UsageError{"--signals is missing"};
  return options;
}

}  // namespace matched_filter

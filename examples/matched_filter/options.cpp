#include "options.hpp"

#include <string>
#include <vector>

#include <CLI/CLI.hpp>
#include <fmt/core.h>

namespace matched_filter {

const char* const usage =
    R"(Usage: matched_filter [--rate HZ --templates T.npy... --signals S.npy...] [OPTION...]

Finds where each template best matches each signal. With no files, it hides chirps in noise and finds them.

  --rate HZ             Samples a second, of all the files.
  --templates T.npy...  Arrays of shape (2, N): two polarisations, with the merger at the middle sample.
  --signals S.npy...    Arrays of shape (N,), (1, N) or (N, 1), at least 4 s long. All files hold integers
                        or floating-point numbers.
  --csv                 Print signal,template,sample,snr instead of a table.
  --plot FILE.svg       Also draw the signal-to-noise ratio over time.
  --graph FILE.dot      Also write the pipeline's graph, for Graphviz.
  --trace FILE.json     Also write a timeline of the run, for Perfetto.
  --profile             Also print each producer's time and memory, and the pools' hit rates.
  --help                Print this.

The exit status is 1 if any file could not be used, and 2 for a mistake in the options.
)";

namespace {

// CLI11 would take the next option for a value that was left out.
std::string is_value(const std::string& word) {
  return word.starts_with("--") || word == "-h" ? "needs a value" : "";
}

// So that a forgotten name cannot cost a data file.
std::string is_output(const std::string& name) {
  const bool fit = !name.empty() && std::filesystem::path{name}.extension() != ".npy";
  return fit ? is_value(name) : fmt::format("takes the name of a file to write, not '{}'", name);
}

std::string is_svg(const std::string& name) {
  return std::filesystem::path{name}.extension() == ".svg" ? "" : "takes a file name that ends in .svg";
}

double checked_rate(double rate) {
  try {
    static_cast<void>(segment_length(rate));
  } catch (const std::invalid_argument& error) {
    throw UsageError{fmt::format("--rate: {}", error.what())};
  }
  return rate;
}

// CLI11 takes the words backwards. In a list of files, it would take a name such as -b.npy for an option.
std::vector<std::string> words_for_parser(std::span<const char* const> arguments) {
  std::vector<std::string> words;
  std::string option;
  for (const std::string word : arguments) {
    const bool in_list = (option == "--templates" || option == "--signals") && words.back() != option;
    const bool is_option = word.starts_with("--") || word == "-h";
    if (is_option) option = word.substr(0, word.find('='));
    words.push_back(in_list && !is_option ? fmt::format("{}={}", option, word) : word);
  }
  return {words.rbegin(), words.rend()};
}

}  // namespace

Options parse_options(std::span<const char* const> arguments) {
  Options options;
  CLI::App app;
  app.set_help_flag();
  const auto add_inputs = [&](const char* name, Paths& paths) {
    const auto take = [&paths](const std::vector<std::string>& names) {
      paths.assign(names.begin(), names.end());
    };
    app.add_option_function<std::vector<std::string>>(name, take)->type_name("file")->check(is_value);
  };
  const auto add_output = [&](const char* name, std::optional<std::filesystem::path>& path, auto check) {
    app.add_option_function<std::string>(name, [&path](const std::string& file) { path = file; })
        ->type_name("file")
        ->check(check);
  };
  app.add_option_function<double>("--rate", [&](double rate) { options.rate = checked_rate(rate); });
  add_inputs("--templates", options.templates);
  add_inputs("--signals", options.signals);
  add_output("--plot", options.plot, is_svg);
  add_output("--graph", options.graph, is_output);
  add_output("--trace", options.trace, is_output);
  app.add_flag("--csv", options.csv)->disable_flag_override();
  app.add_flag("--profile", options.profile)->disable_flag_override();
  app.add_flag("-h,--help", options.help)->disable_flag_override();
  try {
    app.parse(words_for_parser(arguments));
  } catch (const CLI::ParseError& error) {
    throw UsageError{error.what()};
  }
  if (options.help || (!options.rate && options.templates.empty() && options.signals.empty())) return options;
  if (!options.rate) throw UsageError{"--rate is missing"};
  if (options.templates.empty()) throw UsageError{"--templates is missing"};
  if (options.signals.empty()) throw UsageError{"--signals is missing"};
  return options;
}

}  // namespace matched_filter

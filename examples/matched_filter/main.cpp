// Searches signals for known waveforms. The graph is in search/search.cu; this file feeds it and reports.
#include <cerrno>
#include <cstdio>
#include <exception>
#include <fstream>
#include <optional>
#include <system_error>
#include <utility>
#include <vector>

#include <sluice/pipeline/pipeline.hpp>

#include "chirps.hpp"
#include "io/plot.hpp"
#include "io/report.hpp"
#include "io/text.hpp"
#include "options.hpp"
#include "search/search.hpp"

namespace matched_filter {
namespace {

void save_graph(const sluice::Graph& graph, const std::filesystem::path& path) {
  if (std::ofstream file{path}; !(file << graph.graphviz() << std::flush)) {
    throw std::system_error{errno, std::generic_category(), "cannot write the graph " + path.string()};
  }
}

/// Whether every signal was searched.
bool run(const Options& options) {
  const Inputs inputs =
      options.rate ? open_inputs(*options.rate, options.templates, options.signals) : make_up_inputs();

  sluice::Runtime runtime{{.observe = {.profile = options.profile, .trace = options.trace.value_or("")}}};
  if (runtime.devices().empty())
    throw std::runtime_error{"there is no GPU to use: " + runtime.why_no_devices()};
  sluice::FftPlanPool plans{runtime};
  sluice::KernelCache cache{runtime};
  Search search = make_search(runtime, plans, cache, inputs.templates,
                              {.rate = inputs.rate, .keep_series = options.plot.has_value()});
  if (options.graph) save_graph(search.graph, *options.graph);
  sluice::Pipeline<Signal> pipeline{runtime, std::move(search.graph)};

  Report report{inputs, options.csv};
  Plot plot{inputs};
  std::vector<const SignalSource*> by_frame;
  auto next = inputs.signals.begin();

  // Called whenever the pipeline has room, so only a few signals are ever in memory.
  const auto source = [&]() -> std::optional<Signal> {
    while (next != inputs.signals.end()) {
      const SignalSource& signal = *next++;
      try {
        Signal samples = signal.load();
        by_frame.push_back(&signal);
        return samples;
      } catch (const std::exception& error) {
        report.add_failure(signal, error.what());
      }
    }
    return std::nullopt;
  };

  // Called for each frame in turn, once it has ended.
  const auto sink = [&](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
    const SignalSource& signal = *by_frame[index];
    if (const auto error = frame.status().error()) return report.add_failure(signal, sluice::describe(error));
    const std::vector<Match>& matches = frame.get().get(search.matches);
    report.add(signal, matches);
    if (search.series) plot.add(signal, matches, frame.get().get(*search.series));
  };

  pipeline.run(source, sink);
  report.finish(runtime.pool_stats(), cache.stats());
  if (options.profile) std::fputs(('\n' + runtime.summary()).c_str(), options.csv ? stderr : stdout);
  if (options.plot) plot.save(*options.plot);
  return report.failures() == 0;
}

}  // namespace
}  // namespace matched_filter

int main(int argc, char** argv) {
  try {
    const auto options = matched_filter::parse_options({argv + 1, argv + argc});
    if (!options.help) return matched_filter::run(options) ? 0 : 1;
    std::fputs(matched_filter::usage, stdout);
    return 0;
  } catch (const matched_filter::UsageError& error) {
    matched_filter::complain(std::string{error.what()} + "; --help lists the options");
    return 2;
  } catch (const std::exception& error) {
    matched_filter::complain(error.what());
    return 1;
  }
}

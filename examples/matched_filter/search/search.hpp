#pragma once

#include <optional>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/jit.hpp>
#include <sluice/pipeline/graph.hpp>

#include "samples.hpp"

namespace matched_filter {

struct SearchOptions {
  double rate = 0;  ///< Samples a second, of signals and templates alike.
  bool keep_series = false;
};

/// A graph whose input is a Signal, for a sluice::Pipeline to run. A signal that cannot be searched fails its
/// frame, with the reason.
struct Search {
  sluice::Graph graph;
  /// One for each template, in order.
  sluice::Output<std::vector<Match>> matches;
  /// With `keep_series`: the signal-to-noise ratio at every sample, template after template.
  std::optional<sluice::Output<sluice::HostBuffer<double>>> series;
};

/// Wires up a matched filter. `plans` and `cache` must outlive the pipeline. Queues nothing, and throws
/// std::invalid_argument if there is no template, or `check_template` refuses one.
[[nodiscard]] Search make_search(sluice::Runtime& runtime, sluice::FftPlanPool& plans,
                                 sluice::KernelCache& cache, std::vector<Template> templates,
                                 const SearchOptions& options);

}  // namespace matched_filter

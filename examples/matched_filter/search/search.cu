//                    +-> noise ----+
//   signal -> upload |             +-> correlate -> normalise -> peaks
//                    +-> spectrum -+
//
// The four producers between `upload` and `peaks` are replayable, so a long run launches them as one graph.
#include <stdexcept>
#include <utility>

#include "correlate.cuh"
#include "download.cuh"
#include "noise.cuh"
#include "normalise.cuh"
#include "peaks.cuh"
#include "search.hpp"
#include "spectrum.cuh"
#include "upload.cuh"

namespace matched_filter {

Search make_search(sluice::Runtime& runtime, sluice::FftPlanPool& plans, sluice::KernelCache& cache,
                   std::vector<Template> templates, const SearchOptions& options) {
  if (templates.empty()) throw std::invalid_argument{"a search needs at least one template"};
  const std::size_t length = templates.front().size();
  for (const Template& waveform : templates) check_template(waveform, length, options.rate);
  const Bank bank = make_bank(runtime, plans, std::move(templates));

  sluice::Graph graph;
  graph.input<Signal>("signal");
  graph.add<Upload>("upload", length);
  graph.add<Noise>("noise", runtime, plans, segment_length(options.rate, length));
  graph.add<Spectrum>("spectrum", plans, bank.taper);
  graph.add<Correlate>("correlate", plans, cache, bank);
  graph.add<Normalise>("normalise", bank);
  graph.add<Peaks>("peaks", bank.count);
  const auto matches = graph.output<std::vector<Match>>("matches");
  if (!options.keep_series) return {std::move(graph), matches, std::nullopt};

  graph.add<Download>("download");
  const auto series = graph.output<sluice::HostBuffer<double>>("series");
  return {std::move(graph), matches, series};
}

}  // namespace matched_filter

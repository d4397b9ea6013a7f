// A diamond-shaped reconstruction that runs on the application's own oneTBB arena, and carries on past the
// frames that are bad.

#include <algorithm>
#include <cstdlib>
#include <iostream>

#include <sluice/async/tbb_executor.hpp>

#include "producers.hpp"

namespace reconstruction {
namespace {

constexpr int frames = 60;

bool is_bad(int frame) { return frame % 25 == 13; }

/// What reconstruction should find: from none to six hits.
std::vector<Hit> true_hits(int frame) {
  std::vector<Hit> hits;
  hits.reserve(6);
  for (int i = 0; i < frame % 7; ++i) hits.push_back({.cell = frame + (31 * i), .charge = 200 + frame + i});
  return hits;
}

/// Those hits, on a baseline that drifts.
Readout read_out(int frame) {
  Readout readout(detector_cells, 10 + frame);
  for (const Hit& hit : true_hits(frame)) readout[static_cast<std::size_t>(hit.cell)] += hit.charge;
  if (is_bad(frame)) readout.pop_back();
  return readout;
}

/// Whether the frame has its true hits, or has failed as it should.
bool is_right(int index, const sluice::Future<sluice::Frame>& frame, sluice::Output<HostHits> calibrated) {
  try {
    const HostHits& found = frame.get().get(calibrated);
    return !is_bad(index) && std::ranges::is_permutation(found, true_hits(index));
  } catch (const TruncatedReadout&) {  // The very exception that the producer threw.
    std::cout << "frame " << index << " failed: " << frame.status().message() << '\n';
    return is_bad(index);
  }
}

/// Gives whether all went as it should.
bool run() {
  oneapi::tbb::task_arena arena;
  sluice::Runtime runtime{{.executor = std::make_shared<sluice::TbbExecutor>(arena)}};

  sluice::Graph graph;
  graph.input<Readout>("readout");
  graph.add<Unpack>("unpack");
  graph.add<FindHits>("find hits");
  graph.add<MeasureBaseline>("measure baseline");
  graph.add<Calibrate>("calibrate");
  const auto calibrated = graph.output<HostHits>("calibrated");
  sluice::Pipeline<Readout> pipeline{runtime, std::move(graph), {.on_error = sluice::OnError::keep_going}};

  int next = 0;
  int right = 0;
  const auto source = [&] { return next < frames ? std::optional{read_out(next++)} : std::nullopt; };
  const auto sink = [&](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
    if (is_right(static_cast<int>(index), frame, calibrated)) ++right;
  };
  pipeline.run(source, sink, sluice::Order::as_completed);

  std::cout << right << " of " << frames << " frames are as expected\n";
  return right == frames;
}

}  // namespace
}  // namespace reconstruction

int main() try {
  return reconstruction::run() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "reconstruction: " << error.what() << '\n';
  return EXIT_FAILURE;
}

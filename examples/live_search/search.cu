// Seven pipelines, joined by channels. Nothing waits for the device until the two triggers reach the sink.
//
//   block -> upload =4 blocks=> whiten =3 blocks=> match =+
//                                                         += pairs => collect -> sink
//   block -> upload =4 blocks=> whiten =3 blocks=> match =+
#include <algorithm>
#include <cmath>
#include <stdexcept>
#include <utility>

#include <sluice/kernels/reduce.cuh>
#include <sluice/sluice.hpp>

#include "search.hpp"

namespace live_search {
namespace {

namespace kernels = sluice::kernels;

using Block = std::span<const double>;
using Samples = sluice::Buffer<double>;
using Spectrum = sluice::Buffer<double2>;
using Window = sluice::Window<Samples>;
using Peak = kernels::Peak<double>;
using DevicePeak = sluice::Buffer<Peak>;
using Peaks = sluice::Pair<DevicePeak, DevicePeak>;

constexpr double least_snr = 5;
constexpr double most_seconds_apart = 0.015;  // Light takes 10 ms from one of LIGO's sites to the other.

/// Multiplies `response` by the spectrum of `length` real samples, of which `half` has the lower bins.
__global__ void multiply(const double2* half, std::size_t length, const double2* response, double2* product,
                         std::size_t count) {
  for (const std::size_t k : kernels::grid_columns(count)) {
    const double2 a = 2 * k <= length ? half[k] : double2{half[length - k].x, -half[length - k].y};
    const double2 b = response[k];
    product[k] = {a.x * b.x - a.y * b.y, a.x * b.y + a.y * b.x};
  }
}

/// The spectrum of a window's blocks, end to end, after a filter.
Spectrum filter(sluice::Context& ctx, sluice::FftPlanPool& plans, const Window& window,
                const sluice::Constant<Spectrum>& constant) {
  const std::size_t size = ctx.get(window.front()).size();
  Samples joined = ctx.allocate<double>(window.size() * size);
  for (std::size_t i = 0; i < window.size(); ++i) ctx.copy(ctx.get(window[i]), joined.slice(i * size, size));
  const Spectrum half = plans.forward(ctx, joined);
  const Spectrum& response = ctx.get(constant);
  Spectrum product = ctx.allocate<double2>(response.size());
  multiply<<<kernels::grid_for(product.size()), kernels::block_size, 0, ctx.stream()>>>(
      half.data(), joined.size(), response.data(), product.data(), product.size());
  return product;
}

sluice::Constant<Spectrum> on_device(sluice::Runtime& runtime, const Complexes& response) {
  return {runtime, "response", [response](sluice::Context& ctx) {
            return ctx.upload(reinterpret_cast<const double2*>(response.data()), response.size());
          }};
}

/// A graph of one step, which sends its result on.
template <class Input, class Result, class F>
sluice::Graph stage(const std::string& name, F step, const sluice::Channel<Result>& channel) {
  sluice::Graph graph;
  graph.input<Input>("input");
  graph.add(name, {"input"}, {"result"}, std::move(step));
  graph.send("result", channel);
  return graph;
}

auto upload_step() {
  return [](sluice::Context& ctx, const Block& block) {
    if (!std::ranges::all_of(block, [](double value) { return std::isfinite(value); }))
      throw std::runtime_error{"a block has missing samples"};
    return ctx.upload(block);
  };
}

auto whiten_step(sluice::FftPlanPool& plans, Layout layout, const sluice::Constant<Spectrum>& response) {
  return [&plans, layout, response](sluice::Context& ctx, const Window& window) {
    Samples white = plans.inverse_real(ctx, filter(ctx, plans, window, response));
    return white.slice(layout.reach(), layout.rate);
  };
}

auto match_step(sluice::FftPlanPool& plans, Layout layout, const sluice::Constant<Spectrum>& response) {
  return [&plans, layout, response](sluice::Context& ctx, const Window& window) {
    const Spectrum snr = plans.inverse(ctx, filter(ctx, plans, window, response));
    const Samples power = kernels::mean_power(ctx, snr.slice(0, layout.rate + 2 * layout.margin()), 1);
    return kernels::find_peaks(ctx, power);
  };
}

sluice::WindowOptions sliding(std::size_t blocks) { return {.size = blocks, .overlap = blocks - 1}; }

/// One detector's three pipelines. A reader is made before its source, and so outlives it.
struct Detector {
  Detector(sluice::Runtime& runtime, sluice::FftPlanPool& plans, Layout layout, const std::string& name,
           const Filters& filters, const sluice::Channel<DevicePeak>& peaks)
      : match{runtime, stage<Window>("match " + name,
                                     match_step(plans, layout, on_device(runtime, filters.matching)), peaks)},
        whiten{runtime, stage<Window>("whiten " + name,
                                      whiten_step(plans, layout, on_device(runtime, filters.whitening)),
                                      sluice::open_channel(match, sliding(Layout::matching_blocks)))},
        upload{runtime, stage<Block>("upload " + name, upload_step(),
                                     sluice::open_channel(whiten, sliding(Layout::whitening_blocks)))} {}

  sluice::Pipeline<Window> match;
  sluice::Pipeline<Window> whiten;
  sluice::Pipeline<Block> upload;
};

sluice::HostBuffer<Peak> download_both(sluice::Context& ctx, const Peaks& peaks) {
  auto both = ctx.allocate_host<Peak>(2);
  ctx.download(ctx.get(peaks.first), both.slice(0, 1));
  ctx.download(ctx.get(peaks.second), both.slice(1, 1));
  return both;
}

void note_peaks(Findings& findings, Layout layout, std::size_t second,
                const sluice::HostBuffer<Peak>& peaks) {
  const auto trigger = [&](Peak peak) {
    return Trigger{second * layout.rate + peak.index - layout.margin(), std::sqrt(peak.value)};
  };
  const Trigger a = trigger(peaks[0]);
  const Trigger b = trigger(peaks[1]);
  const double apart = std::abs(static_cast<double>(a.sample) - static_cast<double>(b.sample)) / layout.rate;
  // A peak in a margin is found twice. It belongs to the second in which the first detector has it.
  if (std::min(a.snr, b.snr) >= least_snr && apart <= most_seconds_apart && a.sample / layout.rate == second)
    findings.coincidences.push_back({a, b});
}

void note_gap(Findings& findings, std::size_t second, std::string cause) {
  if (!findings.gaps.empty() && findings.gaps.back().last + 1 == second) {
    findings.gaps.back().last = second;
  } else {
    findings.gaps.push_back({second, second, std::move(cause)});
  }
}

}  // namespace

Findings search(std::size_t rate, const Complexes& waveform, const std::array<Recording, 2>& recordings) {
  sluice::Runtime runtime{{.devices = {0}}};
  sluice::FftPlanPool plans{runtime};
  const Layout layout{rate};
  const auto filters_for = [&](const Recording& recording) {
    try {
      return design_filters(runtime, plans, layout, Block{recording.strain}.first(noise_seconds * rate),
                            waveform);
    } catch (const std::invalid_argument& error) {
      throw std::invalid_argument{recording.name + ": " + error.what()};
    }
  };

  Findings findings;
  sluice::Graph graph;
  graph.input<Peaks>("peaks");
  graph.add("collect", {"peaks"}, {"both"}, download_both);
  const auto both = graph.output<sluice::HostBuffer<Peak>>("both");
  const auto sink = [&, both](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
    if (frame.status().failed()) return note_gap(findings, index + Layout::delay, frame.status().message());
    note_peaks(findings, layout, index + Layout::delay, frame.get().get(both));
  };
  sluice::Pipeline<Peaks> collect{runtime, std::move(graph)};
  const auto [left, right] = sluice::open_channels(collect, {.sink = sink});
  Detector first{runtime, plans, layout, recordings[0].name, filters_for(recordings[0]), left};
  Detector second{runtime, plans, layout, recordings[1].name, filters_for(recordings[1]), right};

  for (std::size_t at = 0; at + rate <= recordings[0].strain.size(); at += rate) {
    first.upload.submit(Block{recordings[0].strain}.subspan(at, rate));
    second.upload.submit(Block{recordings[1].strain}.subspan(at, rate));
  }
  collect.drain();
  sluice::RuntimeLink{runtime}.require_usable();  // After a device fault, the findings would be incomplete.
  return findings;
}

}  // namespace live_search

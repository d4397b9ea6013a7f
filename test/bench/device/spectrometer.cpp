#include <array>
#include <cmath>
#include <numbers>

#include <fmt/format.h>

#include "benchmarks.hpp"
#include "power.hpp"
#include "producers.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using spectrometer::Samples;
using spectrometer::Settings;

constexpr std::size_t lanes = 4;
constexpr std::size_t integrations = 4;
constexpr std::size_t tone_channel = 5;

/// Blocks of one tone, whose amplitude goes 1, 2, 3, 1 and so on.
class Observation {
 public:
  Observation(sluice::Runtime& runtime, const Settings& settings) : settings_{settings} {
    const double step = 2 * std::numbers::pi * tone_channel / settings.fft_length;
    for (std::size_t kind = 0; kind < pinned_.size(); ++kind) {
      auto samples = runtime.allocate_host<float>(settings.block_size());
      for (std::size_t i = 0; i < samples.size(); ++i)
        samples[i] = static_cast<float>((kind + 1) * std::cos(step * i));
      pageable_[kind].assign(samples.begin(), samples.end());
      pinned_[kind] = samples.share();
    }
  }

  [[nodiscard]] const Settings& settings() const { return settings_; }
  [[nodiscard]] std::size_t blocks() const { return integrations * settings_.blocks_per_integration; }
  [[nodiscard]] const Samples& pinned(std::size_t block) const { return pinned_[block % kinds]; }
  [[nodiscard]] const float* pageable(std::size_t block) const { return pageable_[block % kinds].data(); }

  /// `sums` has the integrations one after another.
  void verify(const float* sums) const {
    for (std::size_t integration = 0; integration < integrations; ++integration) {
      double expected = 0;
      for (std::size_t i = 0; i < settings_.blocks_per_integration; ++i) {
        const std::size_t amplitude = 1 + (((integration * settings_.blocks_per_integration) + i) % kinds);
        expected += std::pow(amplitude * settings_.fft_length / 2.0, 2) * settings_.ffts_per_block;
      }
      for (std::size_t channel = 0; channel < settings_.channels(); ++channel) {
        require(std::abs(*sums++ - (channel == tone_channel ? expected : 0)) < 1e-4 * expected,
                "a channel's power");
      }
    }
  }

 private:
  static constexpr std::size_t kinds = 3;

  Settings settings_;
  std::array<Samples, kinds> pinned_;
  std::array<std::vector<float>, kinds> pageable_;
};

/// Blocks take turns over the lanes. Plain, there is one lane, on the default stream and with pageable
/// memory. Otherwise the host queues everything before it waits once.
class ByHand {
 public:
  ByHand(const Observation& observation, bool plain)
      : observation_{observation}, settings_{observation.settings()}, plain_{plain} {
    while (lanes_.size() < (plain ? 1 : lanes)) {
      cudaStream_t stream = plain ? nullptr : owner_.stream();
      lanes_.push_back({stream,
                        owner_.plan(stream, CUFFT_R2C, settings_.fft_length, settings_.ffts_per_block),
                        owner_.device<float>(settings_.block_size()),
                        owner_.device<float2>(settings_.channels() * settings_.ffts_per_block)});
    }
  }

  double run() {
    std::fill_n(results_, integrations * settings_.channels(), 0.0F);
    const double seconds = seconds_of([&] {
      for (std::size_t block = 0; block < observation_.blocks(); ++block) queue(block);
      check(cudaDeviceSynchronize(), "waiting");
    });
    observation_.verify(results_);
    return seconds;
  }

 private:
  struct Lane {
    cudaStream_t stream;
    cufftHandle plan;
    float* samples;
    float2* spectra;
  };

  void copy(float* to, const float* from, std::size_t count, const Lane& lane) const {
    check(cudaMemcpyAsync(to, from, count * sizeof(float), cudaMemcpyDefault, lane.stream), "a copy");
    if (plain_) check(cudaStreamSynchronize(lane.stream), "waiting");
  }

  void queue(std::size_t block) {
    const Lane& lane = lanes_[block % lanes_.size()];
    const std::size_t channels = settings_.channels();
    const std::size_t period = settings_.blocks_per_integration;
    copy(lane.samples, plain_ ? observation_.pageable(block) : observation_.pinned(block).data(),
         settings_.block_size(), lane);
    check(cufftExecR2C(lane.plan, lane.samples, lane.spectra), "a transform");
    if (!plain_) check(cudaStreamWaitEvent(lane.stream, summed_, 0), "waiting for the sum");
    if (block % period == 0)
      check(cudaMemsetAsync(sum_, 0, channels * sizeof(float), lane.stream), "clearing");
    spectrometer::add_power(lane.stream, lane.spectra, settings_.ffts_per_block, channels, sum_);
    check(cudaGetLastError(), "a launch");
    if ((block + 1) % period == 0) copy(results_ + (block / period * channels), sum_, channels, lane);
    if (!plain_) check(cudaEventRecord(summed_, lane.stream), "a record");
  }

  const Observation& observation_;
  Settings settings_;
  bool plain_;
  Owner owner_;
  std::vector<Lane> lanes_;
  cudaEvent_t summed_ = owner_.event();
  float* sum_ = owner_.device<float>(settings_.channels());
  float* results_ = owner_.pinned<float>(integrations * settings_.channels());
};

}  // namespace

void run_spectrometer(bool small) {
  const Settings settings =
      small ? Settings{.fft_length = 64, .ffts_per_block = 2, .blocks_per_integration = 5}
            : Settings{.fft_length = 4096, .ffts_per_block = 64, .blocks_per_integration = 500};
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  const Observation observation{runtime, settings};

  sluice::Graph graph;
  graph.input<Samples>("samples");
  graph.add<spectrometer::Channelize>("channelize", plans, settings);
  graph.add<spectrometer::Integrate>("integrate", settings);
  const auto integration = graph.output<spectrometer::Integration>("integration");
  sluice::Pipeline<Samples> pipeline{runtime, std::move(graph), {.lanes = lanes}};

  const auto with_sluice = [&] {
    std::vector<float> sums;
    std::size_t block = 0;
    const double seconds = seconds_of([&] {
      pipeline.run(
          [&] {
            return block < observation.blocks() ? std::optional{observation.pinned(block++)} : std::nullopt;
          },
          [&](std::uint64_t, const sluice::Future<sluice::Frame>& frame) {
            if (const auto* sum = frame.get().find(integration))
              sums.insert(sums.end(), sum->begin(), sum->end());
          });
    });
    require(sums.size() == integrations * settings.channels(), "the number of integrations");
    observation.verify(sums.data());
    return seconds;
  };

  ByHand plain{observation, true};
  ByHand streams{observation, false};
  const auto blocks = static_cast<double>(observation.blocks());
  compare(fmt::format("Spectrometer: blocks of {} FFTs of {} samples", settings.ffts_per_block,
                      settings.fft_length),
          "blocks/s",
          {{"Sluice, 4 lanes", blocks, with_sluice},
           {"plain synchronous CUDA", blocks, [&] { return plain.run(); }},
           {"by hand, 4 streams", blocks, [&] { return streams.run(); }}},
          small);
}

}  // namespace bench

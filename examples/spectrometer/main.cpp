// A streaming spectrometer. Its source is always ready and its display is stuck, yet every block is summed,
// in a fixed amount of memory.

#include <algorithm>
#include <atomic>
#include <cmath>
#include <cstdlib>
#include <iostream>
#include <numbers>

#include "producers.hpp"

namespace spectrometer {
namespace {

constexpr Settings settings;
constexpr std::size_t integrations = 4;
constexpr std::size_t tone_channel = 37;

/// One block of a pure tone, whose amplitude steps up with each integration.
Samples digitize(sluice::Runtime& runtime, std::size_t block) {
  const std::size_t amplitude = 1 + (block / settings.blocks_per_integration);
  const double step = 2 * std::numbers::pi * tone_channel / settings.fft_length;
  auto samples = runtime.allocate_host<float>(settings.block_size());
  for (std::size_t i = 0; i < samples.size(); ++i) {
    samples[i] = static_cast<float>(static_cast<double>(amplitude) * std::cos(step * static_cast<double>(i)));
  }
  return samples.share();
}

/// Whether all the power is in the tone's channel, and as much as that amplitude gives.
bool is_right(const Integration& power, std::size_t amplitude) {
  const double height = static_cast<double>(amplitude * settings.fft_length) / 2;
  const double expected = height * height * settings.ffts_per_block * settings.blocks_per_integration;
  for (std::size_t channel = 0; channel < power.size(); ++channel) {
    if (!(std::abs(power[channel] - (channel == tone_channel ? expected : 0)) < expected * 1e-4))
      return false;
  }
  return power.size() == settings.channels();
}

std::size_t live_bytes(const sluice::Runtime& runtime) {
  std::size_t bytes = 0;
  for (const sluice::HeldMemory& held : runtime.held_memory()) bytes += held.bytes;
  return bytes;
}

/// The slowest display there can be: it does nothing until the observation is over. It is a pipeline with a
/// thread of its own, behind a channel that keeps only the newest preview.
class Monitor {
 public:
  explicit Monitor(sluice::Runtime& runtime)
      : display_{runtime,
                 make_graph(),
                 {.lanes = 1, .backlog = 0, .executor = std::make_shared<sluice::ThreadPool>(1)}},
        previews_{
            sluice::open_channel(display_, {.capacity = 1, .when_full = sluice::WhenFull::drop_oldest})} {}
  ~Monitor() { unstick(); }
  Monitor(const Monitor&) = delete;
  Monitor& operator=(const Monitor&) = delete;

  [[nodiscard]] const sluice::Channel<HostSpectra>& previews() const { return previews_; }

  /// Lets the display catch up, and gives the strongest channel that it showed.
  std::size_t finish() {
    unstick();
    display_.drain();
    return shown_;
  }

 private:
  using Input = sluice::Future<HostSpectra>;

  sluice::Graph make_graph() {
    sluice::Graph graph;
    graph.input<Input>("preview");
    graph.add("draw", {"preview"}, {}, [this](sluice::Context& /*ctx*/, const Input& preview) {
      stuck_.wait(true);
      const HostSpectra& spectra = preview.get();
      const float2* peak =
          std::max_element(spectra.begin(), spectra.begin() + settings.channels(),
                           [](float2 a, float2 b) { return std::hypot(a.x, a.y) < std::hypot(b.x, b.y); });
      shown_ = static_cast<std::size_t>(peak - spectra.begin());
    });
    return graph;
  }

  void unstick() {
    stuck_ = false;
    stuck_.notify_all();
  }

  std::atomic<bool> stuck_{true};
  std::size_t shown_ = 0;
  sluice::Pipeline<Input> display_;
  sluice::Channel<HostSpectra> previews_;
};

/// Gives whether all went as it should.
bool run() {
  sluice::Runtime runtime;
  sluice::FftPlanPool plans{runtime};
  Monitor monitor{runtime};

  sluice::Graph graph;
  graph.input<Samples>("samples");
  graph.add<Channelize>("channelize", plans, settings);
  graph.add<Integrate>("integrate", settings);
  graph.add<Preview>("preview", settings);
  const auto integration = graph.output<Integration>("integration");
  graph.send("preview", monitor.previews());
  sluice::Pipeline<Samples> pipeline{runtime, std::move(graph), {.lanes = 4, .backlog = 2}};

  // The pipeline asks for a block only when it has room, and that is all the flow control there is.
  std::size_t blocks = 0;
  std::size_t peak_bytes = 0;
  const auto source = [&]() -> std::optional<Samples> {
    if (blocks == integrations * settings.blocks_per_integration) return std::nullopt;
    peak_bytes = std::max(peak_bytes, live_bytes(runtime));
    return digitize(runtime, blocks++);
  };

  std::size_t right = 0;
  const auto sink = [&](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
    if (const Integration* power = frame.get().find(integration)) {
      std::cout << "up to block " << index << ": power " << (*power)[tone_channel] << '\n';
      if (is_right(*power, right + 1)) ++right;
    }
  };
  pipeline.run(source, sink);

  const std::size_t shown = monitor.finish();
  const std::size_t streamed_bytes = blocks * settings.block_size() * sizeof(float);
  std::cout << right << " of " << integrations << " integrations are right\n"
            << "the monitor shows a tone in channel " << shown << ", and has skipped "
            << monitor.previews().stats().dropped << " previews\n"
            << streamed_bytes / 1024 << " KiB went through at most " << peak_bytes / 1024
            << " KiB of buffers\n";
  return right == integrations && shown == tone_channel && peak_bytes < streamed_bytes / 8;
}

}  // namespace
}  // namespace spectrometer

int main() try {
  return spectrometer::run() ? EXIT_SUCCESS : EXIT_FAILURE;
} catch (const std::exception& error) {
  std::cerr << "spectrometer: " << error.what() << '\n';
  return EXIT_FAILURE;
}

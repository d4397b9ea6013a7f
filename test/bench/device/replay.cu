// Frames of 16 short kernels in a row, on four lanes: by hand and through Sluice, with and without graphs.

#include <array>
#include <optional>
#include <string>

#include <sluice/pipeline/pipeline.hpp>

#include "benchmarks.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr int length = 16;
constexpr std::size_t lanes = 4;

/// Adds one to a number, and takes about `cycles` of the device's clock.
__global__ void count_slowly(const int* in, int* out, long long cycles) {
  if (cycles > 0) {
    for (const long long start = clock64(); clock64() - start < cycles;) {
    }
  }
  *out = (in != nullptr ? *in : 0) + 1;
}

class ByHand {
 public:
  ByHand(long long cycles, bool as_graph) : cycles_{cycles} {
    for (Lane& lane : lanes_) {
      lane = {owner_.stream(), owner_.device<int>(2), owner_.pinned<int>(1), nullptr};
      if (!as_graph) continue;
      cudaGraph_t graph = nullptr;
      check(cudaStreamBeginCapture(lane.stream, cudaStreamCaptureModeThreadLocal), "capturing");
      queue(lane);
      check(cudaStreamEndCapture(lane.stream, &graph), "capturing");
      check(cudaGraphInstantiate(&lane.graph, graph, 0), "instantiating");
      check(cudaGraphDestroy(graph), "cudaGraphDestroy");
    }
  }
  ~ByHand() {
    for (const Lane& lane : lanes_) {
      if (lane.graph != nullptr) cudaGraphExecDestroy(lane.graph);
    }
  }
  ByHand(const ByHand&) = delete;
  ByHand& operator=(const ByHand&) = delete;

  void run(std::size_t frames) {
    for (std::size_t frame = 0; frame < frames + lanes; ++frame) {
      const Lane& lane = lanes_[frame % lanes];
      check(cudaStreamSynchronize(lane.stream), "waiting");
      require(frame < lanes || *lane.result == length, "a hand-written frame's count");
      *lane.result = 0;
      if (frame >= frames) continue;
      if (lane.graph != nullptr) {
        check(cudaGraphLaunch(lane.graph, lane.stream), "cudaGraphLaunch");
      } else {
        queue(lane);
      }
    }
  }

 private:
  struct Lane {
    cudaStream_t stream;
    int* counts;
    int* result;
    cudaGraphExec_t graph;
  };

  void queue(const Lane& lane) const {
    for (int i = 0; i < length; ++i)
      count_slowly<<<1, 1, 0, lane.stream>>>(i > 0 ? lane.counts + i % 2 : nullptr, lane.counts + (i + 1) % 2,
                                             cycles_);
    check(cudaGetLastError(), "a launch");
    check(cudaMemcpyAsync(lane.result, lane.counts + length % 2, sizeof(int), cudaMemcpyDefault, lane.stream),
          "a copy");
  }

  long long cycles_;
  Owner owner_;
  std::array<Lane, lanes> lanes_{};
};

class WithSluice {
 public:
  WithSluice(long long cycles, bool replay) : runtime_{{.replay = replay}} {
    using Count = sluice::Buffer<int>;
    const auto step = [cycles](sluice::Context& ctx, const Count* in) {
      Count out = ctx.allocate<int>(1);
      count_slowly<<<1, 1, 0, ctx.stream()>>>(in != nullptr ? in->data() : nullptr, out.data(), cycles);
      return out;
    };
    const auto first = [step](sluice::Context& ctx) { return step(ctx, nullptr); };
    sluice::Graph graph;
    graph.input<std::size_t>("frame");
    graph.add("1", {}, {"1"}, first, {.replayable = true});
    for (int i = 2; i <= length; ++i)
      graph.add(std::to_string(i), {std::to_string(i - 1)}, {std::to_string(i)}, step, {.replayable = true});
    graph.add("download", {std::to_string(length)}, {"count"},
              [](sluice::Context& ctx, const Count& count) { return ctx.download(count); });
    count_.emplace(graph.output<sluice::HostBuffer<int>>("count"));
    pipeline_.emplace(runtime_, std::move(graph), sluice::PipelineOptions{.lanes = lanes});
  }

  void run(std::size_t frames) {
    std::size_t next = 0;
    pipeline_->run([&] { return next < frames ? std::optional{next++} : std::nullopt; },
                   [&](std::uint64_t, const sluice::Future<sluice::Frame>& frame) {
                     require(frame.get().get(*count_)[0] == length, "a frame's count");
                   });
  }

  [[nodiscard]] bool has_replayed() const { return pipeline_->replay_stats().at(0).replayed > 0; }

 private:
  sluice::Runtime runtime_;
  std::optional<sluice::Output<sluice::HostBuffer<int>>> count_;
  std::optional<sluice::Pipeline<std::size_t>> pipeline_;
};

}  // namespace

void run_replay(bool small) {
  int kilohertz = 0;
  if (!small) check(cudaDeviceGetAttribute(&kilohertz, cudaDevAttrClockRate, 0), "the device's clock rate");
  const long long cycles = kilohertz / 500;
  const std::size_t frames = small ? 12 : 5000;
  ByHand streams{cycles, false};
  ByHand graphs{cycles, true};
  WithSluice eager{cycles, false};
  WithSluice replayed{cycles, true};
  const auto version = [frames](std::string_view name, auto& way) {
    return Version{name, static_cast<double>(frames),
                   [frames, &way] { return seconds_of([&] { way.run(frames); }); }};
  };
  compare("Frames of 16 kernels of 2 us", "frames/s",
          {version("streams by hand", streams), version("graphs by hand", graphs),
           version("Sluice, eager", eager), version("Sluice, replayed", replayed)},
          small);
  require(replayed.has_replayed(), "some frames were replayed");
}

}  // namespace bench

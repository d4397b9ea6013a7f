// A chain of kernels that do nothing, which shows what a launch and the event after it cost. The chain is
// queued behind a hold, so the device never waits for the host, and each side's time is its own.

#include <array>
#include <cstdio>
#include <future>
#include <latch>
#include <optional>
#include <string>

#include <sluice/pipeline/pipeline.hpp>
#include <sluice/runtime/runtime.hpp>
#include <sluice_sim/hold.hpp>

#include "benchmarks.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

__global__ void do_nothing() {}

/// Launches one thread's kernels, and times them.
class Chain {
 public:
  explicit Chain(int length) : length_{length} {}

  [[nodiscard]] int length() const { return length_; }
  [[nodiscard]] double host_seconds() const { return host_seconds_; }

  void launch(int step, cudaStream_t stream) {
    if (step == 0) begin(stream);
    require(stream == stream_ && step == launched_++, "a chain's order and stream");
    do_nothing<<<1, 1, 0, stream>>>();
    if (step + 1 < length_) return;
    host_seconds_ = seconds_since(began_);
    check(cudaEventRecord(end_, stream), "cudaEventRecord");
    hold_->release();
  }

  /// Waits for the kernels.
  [[nodiscard]] double device_seconds() const {
    check(cudaGetLastError(), "a launch");
    check(cudaEventSynchronize(end_), "waiting");
    require(launched_ == length_, "a chain's length");
    require(!hold_->timed_out(), "the host waited for the device in the middle of a chain");
    float milliseconds = 0;
    check(cudaEventElapsedTime(&milliseconds, start_, end_), "cudaEventElapsedTime");
    return milliseconds / 1e3;
  }

 private:
  void begin(cudaStream_t stream) {
    stream_ = stream;
    launched_ = 0;
    hold_.emplace(stream);
    check(cudaEventRecord(start_, stream), "cudaEventRecord");
    began_ = Clock::now();
  }

  int length_;
  Owner owner_;
  cudaEvent_t start_ = owner_.event(cudaEventDefault);
  cudaEvent_t end_ = owner_.event(cudaEventDefault);
  std::optional<sluice_sim::Hold> hold_;
  cudaStream_t stream_ = nullptr;
  int launched_ = 0;
  Clock::time_point began_;
  double host_seconds_ = 0;
};

enum class Between { nothing, plain_event, blocking_event };

/// Queues a whole chain. It owns what it needs, so that a second call finds everything warm.
using Queue = std::function<void()>;

Queue by_hand(Chain& chain, Between between, sluice::Runtime& /*runtime*/) {
  const auto owner = std::make_shared<Owner>();
  const unsigned flags =
      cudaEventDisableTiming | (between == Between::blocking_event ? cudaEventBlockingSync : 0);
  std::vector<cudaEvent_t> events(between == Between::nothing ? 0 : chain.length());
  for (cudaEvent_t& event : events) event = owner->event(flags);
  return [&chain, owner, events, stream = owner->stream()] {
    for (int step = 0; step < chain.length(); ++step) {
      chain.launch(step, stream);
      if (!events.empty()) check(cudaEventRecord(events[step], stream), "cudaEventRecord");
    }
  };
}

class Link final : public sluice::GlobalProducer {
 public:
  Link(sluice::Ports& ports, Chain& chain, int step)
      : in_{ports.consumes<int>(std::to_string(step))},
        out_{ports.produces<int>(std::to_string(step + 1))},
        chain_{chain} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const int step = ctx.get(in_);
    chain_.launch(step, ctx.stream());
    ctx.put(out_, step + 1);
  }

  sluice::In<int> in_;
  sluice::Out<int> out_;
  Chain& chain_;
};

/// A pipeline needs no event inside a chain. `enqueue` records one for each future, which is a blocking event
/// unless the runtime polls.
Queue with_sluice(Chain& chain, Between between, sluice::Runtime& runtime) {
  if (between != Between::nothing) {
    return [&] {
      sluice::Future<void> last;
      for (int step = 0; step < chain.length(); ++step) {
        last = runtime.enqueue([&](sluice::Context& ctx) {
          if (last.valid()) ctx.get(last);
          chain.launch(step, ctx.stream());
        });
      }
      last.get();
    };
  }
  sluice::Graph graph;
  graph.input<int>("0");
  for (int step = 0; step < chain.length(); ++step) graph.add<Link>(std::to_string(step), chain, step);
  const sluice::PipelineOptions options{.lanes = 1, .executor = sluice::inline_executor()};
  return [pipeline = std::make_shared<sluice::Pipeline<int>>(runtime, std::move(graph), options)] {
    pipeline->submit(0).get();
  };
}

/// Seconds for each kernel: the medians over all threads and repeats.
struct KernelTimes {
  double host;
  double device;
};

KernelTimes measure(decltype(by_hand)* prepare, Between between, int threads, bool small) {
  sluice::Runtime runtime{
      {.waiting = between == Between::plain_event ? sluice::Waiting::polling : sluice::Waiting::sleeping}};
  runtime.warm_up(threads);
  std::vector<std::unique_ptr<Chain>> chains(threads);
  std::vector<Queue> queues;
  for (auto& chain : chains) {
    chain = std::make_unique<Chain>(small ? 4 : 128);
    queues.push_back(prepare(*chain, between, runtime));
  }

  std::vector<double> host;
  std::vector<double> device;
  for (int repeat = 0; repeat < (small ? 2 : 10); ++repeat) {
    std::latch started{threads};
    std::vector<std::future<double>> device_seconds(threads);
    for (int i = 0; i < threads; ++i) {
      device_seconds[i] = std::async(std::launch::async, [&, i] {
        const cudaError_t set = cudaSetDevice(0);
        started.arrive_and_wait();
        check(set, "cudaSetDevice");
        queues[i]();
        return chains[i]->device_seconds();
      });
    }
    for (int i = 0; i < threads; ++i) {
      const double on_device = device_seconds[i].get();
      if (repeat == 0) continue;  // It filled the pools.
      device.push_back(on_device / chains[i]->length());
      host.push_back(chains[i]->host_seconds() / chains[i]->length());
    }
  }
  return {median(host), median(device)};
}

}  // namespace

void run_empty_kernels(bool small) {
  // Loading a kernel may wait for a held stream.
  Owner owner;
  cudaStream_t stream = owner.stream();
  do_nothing<<<1, 1, 0, stream>>>();
  sluice_sim::Hold{stream}.release();
  check(cudaStreamSynchronize(stream), "loading the kernels");

  std::printf("Empty kernels in a chain on each thread: microseconds for each kernel\n");
  std::printf("%-16s%8s%14s%14s%16s%16s\n", "between them", "threads", "host, by hand", "host, Sluice",
              "device, by hand", "device, Sluice");
  const std::array kinds{std::pair{Between::nothing, "no event"},
                         std::pair{Between::plain_event, "plain event"},
                         std::pair{Between::blocking_event, "blocking event"}};
  for (const auto& [between, name] : kinds) {
    for (const int threads : {1, 4, 16}) {
      const KernelTimes hand = measure(by_hand, between, threads, small);
      const KernelTimes ours = measure(with_sluice, between, threads, small);
      std::printf("%-16s%8d%14.2f%14.2f%16.2f%16.2f\n", name, threads, 1e6 * hand.host, 1e6 * ours.host,
                  1e6 * hand.device, 1e6 * ours.device);
      std::fflush(stdout);
    }
  }
}

}  // namespace bench

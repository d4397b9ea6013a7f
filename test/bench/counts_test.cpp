#include <algorithm>
#include <cstdlib>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>

#include <sluice/pipeline/pipeline.hpp>

#include "cases/graphs.hpp"
#include "null_cuda/null_cuda.hpp"

namespace bench {
namespace {

using null_cuda::Completion;
using null_cuda::Tally;

constexpr std::int64_t rounds = 8;
constexpr std::int64_t units = rounds * chain_length;

/// What `rounds` cost once warm. A run in which a thread is held up may start a helper, grow a pool or leave
/// a frame for another thread to end, so this takes each call's median over several runs, and the least of
/// their allocations. Blocked workers are summed over all of them.
Tally steady_cost(const std::unique_ptr<Workload>& workload) {
  std::vector<Tally> runs(15);
  for (Tally& run : runs) {
    const Tally before = null_cuda::tally();
    workload->run(rounds);
    run = null_cuda::tally() - before;
  }
  Tally steady{.calls = runs.back().calls,
               .allocations = std::ranges::min(runs, {}, &Tally::allocations).allocations};
  for (const Tally& run : runs) steady.blocked_workers += run.blocked_workers;
  for (auto& call : steady.calls) {
    const auto count_in = [&](const Tally& run) { return run.calls.at(call.first); };
    std::ranges::sort(runs, {}, count_in);
    call.second = count_in(runs[runs.size() / 2]);
  }
  return steady;
}

TEST_CASE("The counters see an allocation, and a worker that blocks") {
  null_cuda::set_completion(Completion::at_once);
  const Tally before = null_cuda::tally();
  void* volatile memory = std::malloc(1);
  std::free(memory);
  CHECK((null_cuda::tally() - before).allocations == 1);
  CHECK(steady_cost(by_hand({Shape::synchronizing})).blocked_workers >= units);
}

TEST_CASE("The counters see the peak of device memory") {
  null_cuda::reset_peak();
  const std::size_t before = null_cuda::device_memory().bytes;
  for (const std::size_t bytes : {1000, 3000, 2000}) {
    void* data = nullptr;
    CHECK(cudaMalloc(&data, bytes) == cudaSuccess);
    CHECK(cudaFree(data) == cudaSuccess);
  }
  CHECK(null_cuda::device_memory().bytes == before);
  CHECK(null_cuda::device_memory().peak_bytes == before + 3000);
}

TEST_CASE("The hand-written frames launch and copy what Sluice's do, with no ordering call to spare") {
  null_cuda::set_completion(Completion::when_awaited);
  const Shape shape = GENERATE(Shape::chain, Shape::chain_alloc, Shape::diamond, Shape::transfers);
  CAPTURE(shape);
  const Setup setup{.shape = shape, .lanes = 4, .launches = true};
  const Tally hand = steady_cost(by_hand(setup));
  const Tally ours = steady_cost(pipeline(setup));
  CHECK(hand.calls.at("cudaLaunchKernel") == ours.calls.at("cudaLaunchKernel"));
  CHECK(hand.calls.at("cudaMemcpyAsync") == ours.calls.at("cudaMemcpyAsync"));
  // A frame's end is recorded and waited for. A diamond adds a record at its fork, and three calls for each
  // side stream.
  CHECK(hand.ordering_calls() == rounds * (shape == Shape::diamond ? 12 : 2));
}

TEST_CASE("A warm frame makes no heap allocation, and no worker blocks") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Shape shape = GENERATE(Shape::chain, Shape::chain_alloc, Shape::diamond, Shape::synchronizing);
  CAPTURE(shape);
  const Tally cost = steady_cost(pipeline({shape}));
  CHECK(cost.allocations < rounds);  // The call of `run` itself may make a few.
  CHECK(cost.blocked_workers == 0);
  for (const char* name : {"cudaMalloc", "cudaEventCreateWithFlags", "cudaStreamCreateWithPriority"}) {
    CAPTURE(name);
    CHECK(cost.calls.at(name) == 0);
  }
}

TEST_CASE("A replayed frame is one graph launch, at most eight ordering calls, and no heap allocation") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Shape shape = GENERATE(Shape::buffers, Shape::uploaded_buffers);
  CAPTURE(shape);
  const Tally cost = steady_cost(pipeline({.shape = shape, .lanes = 4, .replays = true}));
  CHECK(cost.calls.at("cudaGraphLaunch") == rounds);
  CHECK(cost.calls.at("cudaLaunchKernel") == 0);
  CHECK(cost.ordering_calls() <= 8 * rounds);
  CHECK(cost.allocations < rounds);
}

TEST_CASE("An enqueue in a chain records one event and waits for none") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Tally cost = steady_cost(enqueue_chain());
  CHECK(cost.calls.at("cudaEventRecord") == units);
  CHECK(cost.calls.at("cudaStreamWaitEvent") == 0);
}

TEST_CASE(
    "A frame of 16 kernels in a chain records one event, and makes at most six calls that order or wait") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Shape shape = GENERATE(Shape::chain, Shape::chain_alloc, Shape::transfers);
  CAPTURE(shape);
  const Tally cost = steady_cost(pipeline({.shape = shape, .lanes = 4, .launches = true}));
  CHECK(cost.calls.at("cudaEventRecord") == rounds);
  CHECK(cost.ordering_calls() <= 6 * rounds);
}

TEST_CASE("One more producer in a chain costs at most three CUDA calls") {
  null_cuda::set_completion(Completion::at_once);
  const Tally longer = steady_cost(pipeline({.length = 2 * chain_length, .threads = 0}));
  CHECK((longer - steady_cost(pipeline({.threads = 0}))).all_calls() <= 3 * units);
}

TEST_CASE("An allocation from the cache costs no CUDA call") {
  null_cuda::set_completion(Completion::at_once);
  const Tally allocating = steady_cost(pipeline({.shape = Shape::chain_alloc, .threads = 0}));
  CHECK(allocating.all_calls() == steady_cost(pipeline({.threads = 0})).all_calls());
}

TEST_CASE("A diamond waits once for each edge that crosses streams") {
  sluice::Runtime runtime{{.executor = sluice::inline_executor()}};
  Wired wired = wire({Shape::diamond});
  sluice::Pipeline<Value> diamond{runtime, std::move(wired.graph)};

  // Nobody need wait for work that is known to have ended, so none may end yet.
  null_cuda::set_completion(Completion::held);
  const Tally before = null_cuda::tally();
  const auto frame = diamond.submit(7);
  null_cuda::set_completion(Completion::at_once);
  wired.check(7, frame.get());
  CHECK((null_cuda::tally() - before).calls.at("cudaStreamWaitEvent") == 2 * (diamond_width - 1));
}

TEST_CASE("An enqueue makes at most one heap allocation, and never blocks") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Tally cost = steady_cost(enqueue_chain());
  CHECK(cost.allocations <= units);
  CHECK(cost.blocked_workers == 0);
}

[[maybe_unused]] Tally cost_of_errands(std::unique_ptr<Workload> (*make)()) {
  null_cuda::set_completion(Completion::at_once);
  return steady_cost(make()) - steady_cost(pipeline({.threads = 0}));
}

#ifdef BENCH_FFT
TEST_CASE("Leasing a warm FFT plan makes no heap allocation and no plan") {
  const Tally cost = cost_of_errands(fft_lease);
  CHECK(cost.allocations == 0);
  CHECK(cost.calls.at("cufftCreate") == 0);
}
#endif

#ifdef BENCH_JIT
TEST_CASE("A kernel's memory hit makes no heap allocation and no CUDA call") {
  const Tally cost = cost_of_errands(kernel_hit);
  CHECK(cost.allocations == 0);
  CHECK(cost.all_calls() == 0);
}
#endif

}  // namespace
}  // namespace bench

#include <algorithm>
#include <cstdlib>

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

/// What `rounds` cost once warm. A thread that is held up may start a helper or grow a pool, which happens
/// only once, so this takes the least of several runs. Blocked workers are summed over all of them.
Tally steady_cost(const std::unique_ptr<Workload>& workload) {
  const auto one_run = [&] {
    const Tally before = null_cuda::tally();
    workload->run(rounds);
    return null_cuda::tally() - before;
  };
  Tally least = one_run();
  for (int i = 0; i < 8; ++i) {
    const Tally next = one_run();
    for (auto& [name, count] : least.calls) count = std::min(count, next.calls.at(name));
    least.allocations = std::min(least.allocations, next.allocations);
    least.blocked_workers += next.blocked_workers;
  }
  return least;
}

/// Rounded down, because the few calls that a frame makes depend on which thread happens to end it.
std::int64_t calls_per_producer(const Tally& cost) { return cost.all_calls() / units; }

TEST_CASE("The counters see an allocation, and a worker that blocks") {
  null_cuda::set_completion(Completion::at_once);
  const Tally before = null_cuda::tally();
  void* volatile memory = std::malloc(1);
  std::free(memory);
  CHECK((null_cuda::tally() - before).allocations == 1);
  CHECK(steady_cost(by_hand(Shape::synchronizing)).blocked_workers >= units);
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

TEST_CASE("A producer in a chain records one event and waits for none") {
  null_cuda::set_completion(GENERATE(Completion::at_once, Completion::when_awaited));
  const Tally cost = steady_cost(GENERATE(false, true) ? enqueue_chain() : pipeline({}));
  CHECK(cost.calls.at("cudaEventRecord") == units);
  CHECK(cost.calls.at("cudaStreamWaitEvent") == 0);
}

TEST_CASE("One more producer in a chain costs at most three CUDA calls") {
  null_cuda::set_completion(Completion::at_once);
  const Tally longer = steady_cost(pipeline({.length = 2 * chain_length, .threads = 0}));
  CHECK(calls_per_producer(longer - steady_cost(pipeline({.threads = 0}))) <= 3);
}

TEST_CASE("An allocation from the cache costs no CUDA call") {
  null_cuda::set_completion(Completion::at_once);
  const Tally allocating = steady_cost(pipeline({.shape = Shape::chain_alloc, .threads = 0}));
  CHECK(calls_per_producer(allocating - steady_cost(pipeline({.threads = 0}))) == 0);
}

TEST_CASE("A diamond waits once for each edge that crosses streams") {
  sluice::Runtime runtime{{.executor = sluice::inline_executor()}};
  Wired wired = wire(Shape::diamond);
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
  CHECK(calls_per_producer(cost) == 0);
}
#endif

}  // namespace
}  // namespace bench

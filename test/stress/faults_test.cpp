#include <algorithm>

#include "stress/heap.hpp"
#include "stress/trial.hpp"

namespace stress {
namespace {

using sluice::Frame;
using sluice::Future;

enum class Harm : std::uint8_t { passing_error, sticky_error, no_heap };

/// One use of every part, from cold pools to closing, in which the `nth` call or allocation fails.
class Ordeal {
 public:
  Ordeal(const sluice::RuntimeOptions& options, Harm harm)
      : harm_{harm}, shop_{options}, trial_{shop_, every_part(), 1} {
    pipeline_.emplace(*shop_.runtime, trial_.graph(), sluice::PipelineOptions{.lanes = 2, .backlog = 1});
    frames_.reserve(4);
    const sluice::DeviceGuard guard{options.devices.front()};
    stream_.emplace();
  }

  /// False if there are fewer than `nth`. A passing error that is `short_of_memory` sets off reclaiming.
  bool run(std::uint64_t nth, bool short_of_memory) {
    arm(nth, short_of_memory);
    for (int i = 0; i < 3; ++i) attempt([&] { submit(); });
    attempt([&] { lend(); });
    pipeline_->drain();
    if (lent_.valid()) lent_.wait();
    bool struck = harm_ == Harm::no_heap ? stop_failing_allocations() : sluice_sim::fault_fired();
    check(struck);

    if (struck && harm_ != Harm::sticky_error) {
      submit();
      pipeline_->drain();
      trial_.check_next(frames_.back(), false);
    }
    expect(test::eventually([&] { return resolved_ == followed_; }), "a frame did not resolve just once");
    frames_.clear();
    lent_ = {};
    pipeline_.reset();
    expect(shop_.runtime->close().empty(), "memory is still held");
    return struck || sluice_sim::fault_fired();
  }

 private:
  void arm(std::uint64_t nth, bool short_of_memory) const {
    if (harm_ == Harm::no_heap) return fail_allocation(static_cast<std::int64_t>(nth));
    if (harm_ == Harm::sticky_error) {
      return sluice_sim::fail({.nth = nth, .error = cudaErrorIllegalAddress, .sticky = true});
    }
    sluice_sim::fail(
        {.nth = nth, .error = short_of_memory ? cudaErrorMemoryAllocation : cudaErrorInvalidValue});
  }

  void submit() {
    frames_.push_back(pipeline_->submit(frames_.size()));
    frames_.back().then(shop_.runtime->executor(), [this](const Future<Frame>& /*frame*/) { ++resolved_; });
    ++followed_;
  }

  // The other way in: scopes, with a foreign stream and a hand-off. One drops more than it can hold without
  // the heap.
  void lend() {
    sluice::Runtime& runtime = *shop_.runtime;
    auto parts = runtime.enqueue([](Context& ctx) {
      std::array<Ints, 6> made;
      for (Ints& part : made) part = combine(ctx, {}, {}, 5);
      return made;
    });
    const Future<Ints> product = runtime.enqueue({.stream = stream_->get()}, [&](Context& ctx) {
      auto taken = std::move(ctx.take(parts));
      return combine(ctx, std::move(taken[0]), std::array<const Ints*, 1>{&taken[1]}, 1);
    });
    lent_ = runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(product)); });
    const sluice::Handoff<Ints> loan{runtime, product, stream_->get()};
  }

  template <class Action>
  void attempt(Action action) {
    try {
      action();
    } catch (const sluice::Error&) {
      ++refusals_;
    } catch (const std::bad_alloc&) {
      ++refusals_;
    }
  }

  void check(bool struck) {
    const auto failed = [](const auto& future) { return future.valid() && future.status().failed(); };
    const auto casualties = std::ranges::count_if(frames_, failed) + (failed(lent_) || refusals_ > 0 ? 1 : 0);
    expect(casualties <= (struck ? 1 : 0) || (struck && harm_ == Harm::sticky_error),
           "more failed than the error can explain");
    for (const Future<Frame>& frame : frames_) trial_.check_next(frame, failed(frame));
    Values expected{};
    expected.fill((3 * 5) + 1 + 5);
    expect(!lent_.valid() || failed(lent_) || same(lent_.get(), expected), "a scope has wrong values");
  }

  Harm harm_;
  std::atomic<int> resolved_{0};
  int followed_ = 0;
  int refusals_ = 0;
  std::optional<test::OwnStream> stream_;
  Workshop shop_;
  Trial trial_;
  std::optional<sluice::Pipeline<std::uint64_t>> pipeline_;
  std::vector<Future<Frame>> frames_;
  Future<sluice::HostBuffer<int>> lent_;
};

bool gives_back(const std::string& call) {
  return test::contains(call, "Free") || test::contains(call, "Destroy") || test::contains(call, "Unload");
}

/// The quick form tries one call in `stride`, and each longer one all of them, under more sets of options.
void sweep(Harm harm, std::uint64_t stride) {
  NEEDS_SIMULATOR();
  const std::uint64_t step = multiplier() > 1 ? 1 : stride;
  // After a fault nothing can be freed, so the simulator grows with each.
  const std::uint64_t more_seeds = harm == Harm::sticky_error ? 0 : multiplier() / 25;
  for (std::uint64_t seed = first_seed(); seed <= first_seed() + more_seeds; ++seed) {
    bool struck = true;
    std::uint64_t nth = 1 + (seed % step);
    for (; struck; nth += step) {
      INFO("SLUICE_SEED=" << seed << ", failure " << nth);
      audit([&] {
        const sluice_sim::ScopedReset reset;
        const test::Reports reports;
        Dice dice{seed};
        sluice::RuntimeOptions options = random_runtime(dice);
        if (nth % 4 < 2) options.max_bytes = tight_limit;
        Ordeal ordeal{options, harm};
        const std::string problem =
            test::message_of([&] { struck = ordeal.run(nth, (seed + nth) % 2 == 0); });
        stop_failing_allocations();
        const std::string call = sluice_sim::failed_call();
        expect(problem.empty(), problem + ", after failing " + call + "\n" + reports.text());
        expect(harm != Harm::passing_error || !gives_back(call) || test::contains(reports.text(), call),
               "the error handler did not hear of " + call);
      });
    }
    CHECK(nth > 100);
  }
}

}  // namespace

TEST_CASE("Any CUDA or cuFFT call may fail once, and the next frame succeeds", "[stress]") {
  sweep(Harm::passing_error, 11);
}

TEST_CASE("The device may fault at any call, and every future still resolves", "[stress]") {
  sweep(Harm::sticky_error, 11);
}

TEST_CASE("Any heap allocation of a frame may fail, and the next frame succeeds", "[stress]") {
  sweep(Harm::no_heap, 5);
}

}  // namespace stress

// Each CUDA call and heap allocation of a capture and its replays fails in turn.

#include <array>
#include <optional>

#include <catch2/generators/catch_generators.hpp>

#include "stress/harness.hpp"
#include "stress/heap.hpp"
#include "stress/workshop.hpp"

namespace stress {
namespace {

using Download = sluice::HostBuffer<int>;

enum class Victim : std::uint8_t { call, allocation };

/// Makes the `nth` call or allocation fail while an action runs.
struct Failure {
  void during(const std::function<void()>& action) {
    if (victim == Victim::allocation) {
      fail_allocation(static_cast<std::int64_t>(nth));
    } else {
      sluice_sim::fail(
          {.nth = nth, .error = nth % 2 == 0 ? cudaErrorMemoryAllocation : cudaErrorInvalidValue});
    }
    try {
      action();
    } catch (const sluice::Error&) {
      threw = true;
    } catch (const std::bad_alloc&) {
      threw = true;
    }
    const bool heap_failed = stop_failing_allocations();
    call = sluice_sim::failed_call();
    struck = victim == Victim::allocation ? heap_failed : !call.empty();
    sluice_sim::reset();
    expect(struck || !threw, "an error came with no failure");
  }

  Victim victim;
  std::uint64_t nth;
  bool struck = false;
  bool threw = false;
  std::string call{};
};

/// The quick form tries one failure in `stride`, and a longer one all of them.
void sweep_failures(Victim victim, std::uint64_t stride, const std::function<void(Failure&)>& trial) {
  const std::uint64_t step = multiplier() > 1 ? 1 : stride;
  std::uint64_t nth = 1 + (first_seed() % step);
  for (bool struck = true; struck; nth += step) {
    INFO((victim == Victim::call ? "call " : "allocation ") << nth);
    audit([&] {
      const sluice_sim::ScopedReset reset;
      const test::Reports reports;
      Failure failure{victim, nth};
      const std::string problem = test::message_of([&] { trial(failure); });
      stop_failing_allocations();
      expect(problem.empty(), problem + ", after failing " + failure.call + "\n" + reports.text());
      struck = failure.struck;
    });
  }
  CHECK(nth > 30);
}

Values all_equal(int value) {
  Values values{};
  values.fill(value);
  return values;
}

Ints all_equal(Context& ctx, int value) {
  Ints values = ctx.allocate<int>(length);
  ctx.fill(values, value);
  return values;
}

/// A pipeline with one stretch of two branches, which between them do every operation.
class Branches {
 public:
  explicit Branches(bool check)
      : shop_{{.observe = {.check = check}}}, pipeline_{*shop_.runtime, graph(), {.lanes = 1}} {}

  void run(Failure& failure) {
    expect(is_right(pipeline_.submit(0), 0), "the first frame has wrong values");
    // The first of these is captured, and the second is only replayed.
    std::array<sluice::Future<sluice::Frame>, 2> frames;
    failure.during([&] {
      for (int n = 1; auto& frame : frames) {
        frame = pipeline_.submit(n++);
        frame.wait();
      }
      pipeline_.drain();
    });
    int casualties = failure.threw ? 1 : 0;
    for (int n = 1; const auto& frame : frames) {
      if (frame.valid() && frame.status().failed()) {
        ++casualties;
      } else {
        expect(!frame.valid() || is_right(frame, n), "a frame has wrong values");
      }
      ++n;
    }
    expect(casualties <= (failure.struck ? 1 : 0), "more failed than the error can explain");
    const std::uint64_t before = replayed();
    expect(failure.struck || before == frames.size(), "an undisturbed frame was not replayed");

    for (int n = 3; replayed() < before + 2; ++n) {
      expect(n < 12, "replay did not start again: " + pipeline_.replay_stats().at(0).reason);
      expect(is_right(pipeline_.submit(n), n), "a later frame has wrong values");
    }
    frames = {};
    expect(shop_.runtime->close().empty(), "memory is still held");
  }

 private:
  static constexpr std::array on_the_left{Operation::fft, Operation::upload};
  static constexpr std::array on_the_right{Operation::run_time_kernel, Operation::constant};

  sluice::Graph graph() {
    const auto branch = [this](std::array<Operation, 2> operations) {
      return [this, operations](Context& ctx, const Ints& in) {
        return shop_.apply(ctx, operations[1], shop_.apply(ctx, operations[0], ctx.copy(in)));
      };
    };
    const auto join = [](Context& ctx, const Ints& left, const Ints& right) {
      return combine(ctx, {}, std::array{&left, &right}, 1);
    };
    sluice::Graph graph;
    graph.input<int>("n");
    graph.add("source", {"n"}, {"in"}, [](Context& ctx, int n) { return all_equal(ctx, n); });
    graph.add("left", {"in"}, {"left"}, branch(on_the_left), {.replayable = true});
    graph.add("right", {"in"}, {"right"}, branch(on_the_right), {.replayable = true});
    graph.add("join", {"left", "right"}, {"out"}, join, {.replayable = true});
    graph.add("download", {"out"}, {"result"},
              [](Context& ctx, const Ints& out) { return ctx.download(out); });
    result_ = graph.output<Download>("result");
    return graph;
  }

  [[nodiscard]] bool is_right(const sluice::Future<sluice::Frame>& frame, int n) const {
    const auto branch = [n](std::array<Operation, 2> operations) {
      return Workshop::apply(operations[1], Workshop::apply(operations[0], all_equal(n)));
    };
    const Values left = branch(on_the_left);
    const Values right = branch(on_the_right);
    return same(frame.get().get(result_.value()), combine({}, std::array{&left, &right}, 1));
  }

  [[nodiscard]] std::uint64_t replayed() const { return pipeline_.replay_stats().at(0).replayed; }

  Workshop shop_;
  std::optional<sluice::Output<Download>> result_;
  sluice::Pipeline<int> pipeline_;
};

/// Records `step`, which changes a buffer in place, and replays it twice. It does so under the failure, and
/// then again without. `prepare` runs before each of the two.
void record_twice(sluice::Runtime& runtime, Failure& failure, const std::function<void()>& prepare,
                  const std::function<Ints(Context&, Ints)>& step, const Values& expected) {
  Ints state;
  runtime.enqueue([&](Context& ctx) { state = all_equal(ctx, 0); }).get();
  sluice::Future<Download> result;
  const std::function<void()> record_and_replay = [&] {
    const sluice::Recording recording{runtime,
                                      [&](Context& ctx) { ctx.copy(step(ctx, ctx.copy(state)), state); }};
    result = runtime.enqueue([&](Context& ctx) {
      ctx.fill(state, 5);
      for (int i = 0; i < 2; ++i) recording.replay(ctx);
      return ctx.download(state);
    });
    result.wait();
  };
  prepare();
  failure.during(record_and_replay);
  const bool failed = failure.threw || result.status().failed();
  expect(failed ? failure.struck : same(result.get(), expected), "the replays have wrong values");

  runtime.drain();
  prepare();
  record_and_replay();
  expect(same(result.get(), expected), "the next recording has wrong values");
}

// The plans, the kernels and the constant are first made during the capture.
void record_every_operation(Failure& failure) {
  constexpr std::array operations{Operation::fft, Operation::run_time_kernel, Operation::upload,
                                  Operation::constant};
  Values expected = all_equal(5);
  for (int i = 0; i < 2; ++i) {
    for (const Operation operation : operations) expected = Workshop::apply(operation, expected);
  }
  Workshop shop{{}};
  const auto step = [&](Context& ctx, Ints values) {
    for (const Operation operation : operations) values = shop.apply(ctx, operation, std::move(values));
    return values;
  };
  record_twice(*shop.runtime, failure, [] {}, step, expected);
  expect(shop.runtime->close().empty(), "memory is still held");
}

// The recording's large temporary fits only once an idle segment has been freed, which the capture must pause
// for.
void record_with_a_wait(Failure& failure) {
  constexpr std::size_t unit = std::size_t{1} << 20;
  const auto units = [](Context& ctx, std::size_t count) {
    return ctx.allocate<int>(count * unit / sizeof(int));
  };
  sluice::Runtime runtime{{.allocator = sluice::caching_allocator(), .max_bytes = 16 * unit}};
  const auto obstruct = [&] {
    runtime.trim();
    runtime.enqueue([&](Context& ctx) { static_cast<void>(units(ctx, 8)); }).get();
  };
  bool freed = false;
  const auto step = [&](Context& ctx, Ints values) {
    values = combine(ctx, std::move(values), {}, 1);
    const std::uint64_t frees = sluice_sim::calls("cudaFree");
    Ints part = units(ctx, 10).slice(0, length);
    freed = sluice_sim::calls("cudaFree") > frees;
    ctx.copy(values, part);
    return combine(ctx, std::move(part), {}, 2);
  };
  Values expected = all_equal(5);
  for (const int offset : {1, 2, 1, 2}) expected = combine(expected, {}, offset);
  record_twice(runtime, failure, obstruct, step, expected);
  expect(freed, "the recording did not wait for memory");
  expect(runtime.close().empty(), "memory is still held");
}

}  // namespace

TEST_CASE("Any call or allocation of a replayed stretch may fail, and later frames are replayed again",
          "[stress]") {
  NEEDS_SIMULATOR();
  const Victim victim = GENERATE(Victim::call, Victim::allocation);
  const bool check = GENERATE(false, true);
  CAPTURE(check);
  sweep_failures(victim, 11, [check](Failure& failure) { Branches{check}.run(failure); });
}

TEST_CASE("Any call or allocation of a recording with FFTs and run-time kernels may fail", "[stress]") {
  NEEDS_SIMULATOR();
  sweep_failures(GENERATE(Victim::call, Victim::allocation), 5, record_every_operation);
}

TEST_CASE("Any call or allocation of a recording that waits for memory may fail", "[stress]") {
  NEEDS_SIMULATOR();
  sweep_failures(GENERATE(Victim::call, Victim::allocation), 1, record_with_a_wait);
}

}  // namespace stress

// One pipeline feeds another in every way that a program can, on a mix of executors, while constants whose
// makers wait are read and replaced. The harness's watchdog ends a round that hangs.

#include <array>
#include <optional>
#include <vector>

#include <fmt/core.h>

#include "stress/harness.hpp"
#include "support/producers.hpp"
#include "support/threads.hpp"

namespace stress {
namespace {

using sluice::Context;
using sluice::Frame;
using sluice::Future;
using sluice::ProduceContext;
using sluice::Promise;
using sluice::ThreadPool;
using test::Ints;
using test::Wires;
using ExecutorPtr = std::shared_ptr<sluice::Executor>;

constexpr int gain = 1000;

/// How a value gets from the first pipeline into the second.
enum class Feed : std::uint8_t { continuation, waiting_continuation, coroutine, producer, count };

Future<int> ready(int value) {
  Promise<int> promise;
  promise.set_value(value);
  return promise.future();
}

/// Two pipelines on one runtime. The first passes a value on, and the second adds a constant to it.
class Chain {
 public:
  explicit Chain(Dice& dice)
      : uses_inline_{dice.one_in(3)},
        runtime_{options(dice)},
        other_pool_{std::make_shared<ThreadPool>(1 + dice.below(2))},
        gain_{runtime_, "gain", maker(dice)},
        second_{runtime_, second_graph(), pipeline_options(dice)},
        first_{runtime_, first_graph(), pipeline_options(dice)} {}

  /// Sends `value` through both pipelines. One thread at a time may call.
  void send(int value, Feed feed, Dice& dice) {
    if (dice.one_in(4)) gain_.replace(maker(dice));
    const auto index = static_cast<std::size_t>(value);
    feeds_.at(index) = feed;
    if (feed == Feed::coroutine) {
      Promise<Future<Frame>> promise;
      sent_.push_back(promise.future());
      relay(value, executor(dice), dice.below(40), std::move(promise));
      return;
    }
    const auto pass_on = [this, feed, index](const Future<Frame>& frame) {
      const int passed = frame.get().get(first_output_.value());
      if (feed == Feed::producer) return from_producer_.at(index);
      const Future<Frame> next = second_.submit(passed);
      if (feed == Feed::waiting_continuation) next.wait();
      return next;
    };
    sent_.push_back(first_.submit(value).then(executor(dice), pass_on));
  }

  void close() { runtime_.close(); }

  /// Waits for every value, and throws if one is wrong or has failed without good reason.
  void check() {
    for (const auto& sent : sent_) sent.wait();
    for (std::size_t i = 0; i < sent_.size(); ++i) {
      try {
        const int result = sent_[i].get().get().get(second_output_.value());
        expect(result == static_cast<int>(i) + gain, fmt::format("value {} came out as {}", i, result));
      } catch (const sluice::Error& error) {
        // An inline task may find itself on the completion watcher, where a wait is refused.
        expect(uses_inline_ && error.kind() == sluice::ErrorKind::invalid_use,
               fmt::format("value {} failed: {}", i, error.what()));
      }
    }
  }

  static constexpr std::size_t most_values = 90;

 private:
  sluice::RuntimeOptions options(Dice& dice) const {
    sluice::RuntimeOptions options = random_runtime(dice);
    if (!uses_inline_) options.executor = nullptr;
    return options;
  }

  ExecutorPtr executor(Dice& dice) const {
    if (uses_inline_ && dice.one_in(3)) return sluice::inline_executor();
    if (dice.one_in(10)) return std::make_shared<ThreadPool>(1);  // Its user holds the last reference.
    return dice.one_in(3) ? other_pool_ : runtime_.executor();
  }

  sluice::PipelineOptions pipeline_options(Dice& dice) const {
    return {.lanes = 1 + dice.below(4), .backlog = dice.below(3), .executor = executor(dice)};
  }

  /// The constant's maker waits for a continuation, while other lanes may be waiting for the maker.
  std::function<Ints(Context&)> maker(Dice& dice) const {
    return [where = executor(dice)](Context& ctx) {
      const auto loaded = ready(gain).then(where, [](const Future<int>& value) { return value.get(); });
      return test::filled(ctx, loaded.get());
    };
  }

  sluice::Graph first_graph() {
    test::IntGraph graph;
    graph.node("a", {}, [this](ProduceContext& ctx, const Wires& wires) {
      const int value = ctx.get(wires.frame_value);
      const auto index = static_cast<std::size_t>(value);
      if (feeds_.at(index) == Feed::producer) from_producer_.at(index) = second_.submit(value);
      return test::filled(ctx, value);
    });
    first_output_ = graph.read_back("a");
    return graph;
  }

  sluice::Graph second_graph() {
    test::IntGraph graph;
    graph.source("a");
    graph.node("b", {"a"}, [this](ProduceContext& ctx, const Wires& wires) {
      const Ints& input = ctx.get(wires.in[0]);
      return test::sum(ctx, input, ctx.get(gain_));
    });
    second_output_ = graph.read_back("b");
    return graph;
  }

  /// Awaits `idle_turns` ready futures on the way, which takes it to any depth of the inline executor.
  test::Detached relay(int value, ExecutorPtr where, std::size_t idle_turns, Promise<Future<Frame>> result) {
    try {
      const Future<Frame> frame = first_.submit(value);
      const Frame& made = co_await frame.on(std::move(where));
      Future<int> passed = ready(made.get(first_output_.value()));
      for (std::size_t i = 0; i < idle_turns; ++i) {
        co_await passed;
        passed = passed.then(sluice::inline_executor(), [](const Future<int>& same) { return same.get(); });
        passed.wait();
      }
      result.set_value(second_.submit(passed.get()));
    } catch (...) {
      result.set_exception(std::current_exception());
    }
  }

  bool uses_inline_;
  test::Runtime runtime_;
  ExecutorPtr other_pool_;
  sluice::Constant<Ints> gain_;
  std::array<Feed, most_values> feeds_{};
  std::array<Future<Frame>, most_values> from_producer_;
  std::vector<Future<Future<Frame>>> sent_;
  std::optional<sluice::Output<int>> first_output_;
  std::optional<sluice::Output<int>> second_output_;
  test::IntPipeline second_;
  test::IntPipeline first_;
};

}  // namespace

TEST_CASE("Executors, coroutines, constants and pipelines that feed pipelines never hang", "[stress]") {
  audit_rounds(30, [](Dice& dice) {
    Chain chain{dice};
    const auto values = static_cast<int>(1 + dice.below(Chain::most_values));
    for (int value = 0; value < values; ++value) {
      chain.send(value, static_cast<Feed>(dice.below(static_cast<std::size_t>(Feed::count))), dice);
    }
    chain.check();
  });
}

TEST_CASE("Closing lets frames finish that one pipeline's producers submit to another", "[stress]") {
  audit_rounds(6, [](Dice& dice) {
    Chain chain{dice};
    const auto values = static_cast<int>(1 + dice.below(16));
    for (int value = 0; value < values; ++value) chain.send(value, Feed::producer, dice);
    chain.close();
    chain.check();
  });
}

}  // namespace stress

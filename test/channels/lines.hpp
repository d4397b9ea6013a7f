#pragma once

#include <memory>
#include <mutex>
#include <stdexcept>
#include <string>
#include <vector>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "support/support.hpp"
#include "support/threads.hpp"

// Pipelines for the tests of channels. Their items are buffers that are full of one number.
namespace test {

using sluice::Channel;
using sluice::ChannelOptions;
using Item = Future<Ints>;
using Window = sluice::Window<Ints>;
using Pair = sluice::Pair<Ints, Ints>;
using Lines = std::vector<std::string>;

/// A source fails the frame that has this value.
inline constexpr int bad = -1;

inline sluice::RuntimeOptions one_device() { return {.devices = {0}}; }

inline std::vector<Item> items_of(const Item& item) { return {item}; }
inline std::vector<Item> items_of(const Window& window) { return window; }
inline std::vector<Item> items_of(const Pair& pair) { return {pair.first, pair.second}; }

/// Sends a buffer of each submitted value. `dam`, if there is one, holds up its work.
inline sluice::Graph source_graph(const Channel<Ints>& channel, Dam* dam = nullptr) {
  sluice::Graph graph;
  graph.input<int>("value");
  graph.add("make", {"value"}, {"made"}, [dam](Context& ctx, const int& value) {
    if (value == bad) throw std::runtime_error{"a bad block"};
    if (dam != nullptr) dam->hold(ctx.stream());
    return filled(ctx, value);
  });
  graph.send("made", channel);
  return graph;
}

struct Source : sluice::Pipeline<int> {
  Source(sluice::Runtime& runtime, const Channel<Ints>& channel, const sluice::PipelineOptions& options = {},
         Dam* dam = nullptr)
      : Pipeline{runtime, source_graph(channel, dam), options} {}

  void submit_all(const std::vector<int>& values) {
    for (const int value : values) submit(value);
  }
};

/// Sends on the sum of each frame's items.
template <class Input>
sluice::Graph sum_graph(const Channel<Ints>& channel) {
  sluice::Graph graph;
  graph.input<Input>("items");
  graph.add("sum", {"items"}, {"total"}, [](Context& ctx, const Input& input) {
    Ints total = filled(ctx, 0);
    for (const Item& item : items_of(input)) total = sum(ctx, total, ctx.fetch(item));
    return total;
  });
  graph.send("total", channel);
  return graph;
}

/// The end of a line. Its sink writes down each frame: its index, and its items' values or its error.
template <class Input>
class Reader {
 public:
  explicit Reader(sluice::Runtime& runtime, const sluice::PipelineOptions& options = {})
      : values_{graph_.output<Values>("values")}, pipeline_{runtime, finish_graph(), options} {}

  sluice::Pipeline<Input>& pipeline() { return pipeline_; }

  /// `options`, with the sink.
  ChannelOptions with_sink(ChannelOptions options = {}) {
    options.sink = [this, first = options.sink](std::uint64_t index, const Future<sluice::Frame>& frame) {
      if (first) first(index, frame);
      const std::scoped_lock lock{mutex_};
      lines_.push_back(fmt::format("{}: {}", index, describe(frame)));
    };
    return options;
  }

  /// Drains the pipeline, and takes what has been written so far.
  Lines lines() {
    pipeline_.drain();
    const std::scoped_lock lock{mutex_};
    return std::exchange(lines_, {});
  }

 private:
  using Values = std::vector<sluice::HostBuffer<int>>;

  sluice::Graph finish_graph() {
    graph_.input<Input>("items");
    graph_.add("read", {"items"}, {"values"}, [](Context& ctx, const Input& input) {
      Values values;
      for (const Item& item : items_of(input)) values.push_back(ctx.download(ctx.fetch(item)));
      return values;
    });
    return std::move(graph_);
  }

  [[nodiscard]] std::string describe(const Future<sluice::Frame>& frame) const {
    if (frame.status().failed()) {
      // Only a cancellation began in no producer.
      const bool gap = frame.status().producer().empty() && kind_of(frame.status()) == ErrorKind::cancelled;
      return gap ? "gap" : frame.status().message();
    }
    const Values* const values = frame.get().find(values_);
    if (values == nullptr) return "flush";
    std::vector<int> numbers;
    for (const auto& buffer : *values) numbers.push_back(value_of(buffer));
    return fmt::format("{}", fmt::join(numbers, " "));
  }

  sluice::Graph graph_;
  sluice::Output<Values> values_;
  std::mutex mutex_;
  Lines lines_;
  sluice::Pipeline<Input> pipeline_;
};

/// Keeps a sink from returning until it is opened or destroyed.
class Latch {
 public:
  Latch() = default;
  ~Latch() { open(); }
  Latch(const Latch&) = delete;
  Latch& operator=(const Latch&) = delete;

  [[nodiscard]] sluice::Sink sink() const {
    return [opened = opened_](std::uint64_t /*index*/, const Future<sluice::Frame>& /*frame*/) {
      opened.wait();
    };
  }
  void open() {
    if (!std::exchange(is_open_, true)) opening_.set_value();
  }

 private:
  std::promise<void> opening_;
  std::shared_future<void> opened_ = opening_.get_future();
  bool is_open_ = false;
};

/// A reader that has room for one frame, and whose sink holds up no other pipeline's thread.
inline sluice::PipelineOptions narrow() {
  return {.lanes = 1, .backlog = 0, .executor = std::make_shared<sluice::ThreadPool>(1)};
}

}  // namespace test

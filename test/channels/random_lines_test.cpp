// Two random lines of pipelines meet in a pair, and what comes out is compared with a model on the host.
#include <algorithm>
#include <array>
#include <deque>

#include "channels/lines.hpp"
#include "stress/harness.hpp"

namespace test {
namespace {

using stress::Dice;
using stress::expect;

/// What should cross a channel between two flushes. An empty value is a failure.
using Series = std::vector<std::optional<int>>;
using Model = std::vector<Series>;

/// One pipeline in a line. Each frame adds its index to the sum of its inputs, and sends that some times.
struct Stage {
  [[nodiscard]] Dice dice_for(std::uint64_t frame) const { return Dice{seed + frame}; }
  [[nodiscard]] bool fails(std::uint64_t frame) const { return dice_for(frame).one_in(13); }
  [[nodiscard]] std::size_t copies(std::uint64_t frame) const {
    return varies ? dice_for(frame).below(4) : 1;
  }

  sluice::WindowOptions windows;
  bool varies;
  std::uint64_t seed;
};

Model run_stage(const Stage& stage, const Model& model) {
  Model outputs;
  const auto [size, overlap] = stage.windows;
  for (std::size_t frame = 0; const Series& inputs : model) {
    Series& made = outputs.emplace_back();
    const auto run_frame = [&](std::size_t from, std::size_t to) {
      std::optional total{static_cast<int>(frame)};
      for (std::size_t i = from; i < to && total; ++i)
        total = inputs[i] ? std::optional{*total + *inputs[i]} : std::nullopt;
      if (stage.fails(frame)) total.reset();
      made.insert(made.end(), total ? stage.copies(frame) : 1, total);
      ++frame;
    };
    std::size_t at = 0;
    for (; at + size <= inputs.size(); at += size - overlap) run_frame(at, at + size);
    if (&inputs == &model.back()) break;
    if (inputs.size() - at > (at > 0 ? overlap : 0)) run_frame(at, inputs.size());
    ++frame;  // That of the flush.
  }
  return outputs;
}

/// What each of the pair's frames should show. It is empty where the frame fails.
Lines pair_up(const Model& left, const Model& right) {
  Lines frames;
  for (std::size_t series = 0; series < left.size(); ++series) {
    if (series > 0) frames.emplace_back("flush");
    for (std::size_t i = 0; i < std::min(left[series].size(), right[series].size()); ++i) {
      const std::optional<int> a = left[series][i];
      const std::optional<int> b = right[series][i];
      frames.push_back(a && b ? fmt::format("{} {}", *a, *b) : "");
    }
  }
  return frames;
}

template <class Input>
sluice::Graph graph_of(const Stage& stage, const Channel<Ints>& channel, Dice& dice) {
  const auto step = [stage](sluice::ProduceContext& ctx, const Input& input) {
    Ints total = filled(ctx, static_cast<int>(ctx.frame()));
    if constexpr (std::is_same_v<Input, int>) {
      total = plus(ctx, total, input);
    } else {
      for (const Item& item : input) total = sum(ctx, total, ctx.fetch(item));
    }
    if (stage.fails(ctx.frame()) && ctx.frame() % 2 == 0) throw std::runtime_error{"injected"};
    std::vector<Ints> copies;
    while (copies.size() < stage.copies(ctx.frame())) copies.push_back(plus(ctx, total, 0));
    if (stage.fails(ctx.frame())) launch_badly(ctx.stream());
    return copies;
  };
  sluice::Graph graph;
  graph.input<Input>("input");
  graph.add("step", {"input"}, {"copies"}, step, stress::random_placement<sluice::ProducerOptions>(dice));
  graph.send_each("copies", channel);
  return graph;
}

sluice::PipelineOptions random_pipeline(Dice& dice) {
  return {.lanes = 1 + dice.below(4), .backlog = dice.below(3)};
}

ChannelOptions random_channel(Dice& dice, bool lossy) {
  return {.capacity = 1 + dice.below(4),
          .when_full = lossy ? static_cast<sluice::WhenFull>(dice.below(3)) : sluice::WhenFull::wait,
          .partner_wait = std::chrono::hours{1}};
}

/// A source and up to two stages after it. A lossy line keeps to fixed rates, since only those give a lost
/// frame a known number of items.
class Line {
 public:
  Line(sluice::Runtime& runtime, Channel<Ints> channel, Dice& dice, bool lossy) : lossy_{lossy} {
    for (std::size_t left = dice.below(3); left > 0; --left) {
      const std::size_t size = 1 + dice.below(3);
      const Stage& stage =
          stages_.emplace_front(Stage{{size, dice.below(size)}, !lossy && dice.one_in(3), dice.seed()});
      middles_.emplace_back(runtime, graph_of<Window>(stage, channel, dice), random_pipeline(dice));
      channel = sluice::open_channel(middles_.back(), stage.windows, random_channel(dice, lossy));
    }
    const Stage& stage = stages_.emplace_front(Stage{{}, !lossy && dice.one_in(3), dice.seed()});
    source_.emplace(runtime, graph_of<int>(stage, channel, dice), random_pipeline(dice));
  }

  /// Submits its frames and destroys the source. Gives what should come out if nothing is lost.
  Model play(Dice& dice, std::size_t flushes) {
    Model model(flushes + 1);
    for (Series& series : model) {
      if (&series != &model.front()) source_.value().flush();
      for (std::size_t left = (10 + dice.below(20)) / model.size(); left > 0; --left) {
        const int value = static_cast<int>(dice.below(1000));
        series.emplace_back(value);
        source_.value().submit(value);
        if (lossy_ && dice.one_in(15)) source_.value().cancel();
        if (dice.one_in(15)) source_.value().drain();
      }
    }
    source_.reset();
    for (const Stage& stage : stages_) model = run_stage(stage, model);
    return model;
  }

 private:
  bool lossy_;
  std::deque<Stage> stages_;
  std::deque<sluice::Pipeline<Window>> middles_;
  std::optional<sluice::Pipeline<int>> source_;
};

void run_lines(Dice& dice) {
  const bool lossy = dice.one_in(2);
  // Losses next to a flush would shift the frames' numbers, on which the values depend.
  const std::size_t flushes = lossy ? 0 : dice.below(3);
  sluice::Runtime runtime{stress::random_runtime(dice)};
  Reader<Pair> reader{runtime, random_pipeline(dice)};
  const auto [left, right] =
      sluice::open_channels(reader.pipeline(), reader.with_sink(random_channel(dice, lossy)));
  std::array lines{Line{runtime, left, dice, lossy}, Line{runtime, right, dice, lossy}};
  std::array<Model, 2> models;
  std::atomic<std::size_t> next{0};
  stress::on_threads(2, dice, [&](Dice& own) {
    const std::size_t side = next++;
    models.at(side) = lines.at(side).play(own, flushes);
  });

  // Every frame must be accounted for, and only a gap may stand for several.
  const Lines seen = reader.lines();
  const Lines pairs = pair_up(models[0], models[1]);
  const std::size_t frames = pairs.size();
  std::size_t expected = 0;
  bool after_gap = false;
  for (const std::string& line : seen) {
    const std::size_t frame = std::stoul(line);
    expect(frame < frames && (after_gap ? frame >= expected : frame == expected), "out of place: " + line);
    expected = frame + 1;
    after_gap = lossy && line.ends_with("gap");
    const bool agrees = pairs[frame].empty() ? contains(line, ": step: ")
                                             : line == fmt::format("{}: {}", frame, pairs[frame]);
    expect(agrees || after_gap, "wrong: " + line);
  }
  expect(expected == frames || after_gap, fmt::format("{} of {} frames came out", expected, frames));
  expect(runtime.close().empty(), "memory is still held");
}

TEST_CASE("random lines of pipelines, with failures, losses and flushes, agree with a host model",
          "[stress]") {
  stress::audit_rounds(20, run_lines);
}

}  // namespace
}  // namespace test

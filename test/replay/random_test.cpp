// Random graphs, in which some producers are replayable, against the same arithmetic on the host.
#include <map>
#include <optional>
#include <random>
#include <stdexcept>

#include <catch2/catch_get_random_seed.hpp>
#include <fmt/core.h>

#include "replay/rig.hpp"

namespace test {
namespace {

enum class Kind : std::uint8_t { add, join, in_place, filter, either, count };

struct Recipe {
  Kind kind;
  bool replayable;
  bool kept;
  std::size_t first;
  std::size_t second;
};

/// Product 0 is the source's, and each recipe makes the next. In a deep graph, each reads one of the latest
/// two products and every third is not replayable. That gives chains of stretches, which share their
/// temporaries.
std::vector<Recipe> draw_recipes(std::mt19937& random, bool deep) {
  std::vector<Recipe> recipes;
  std::vector<std::size_t> readable{0};
  for (std::size_t made = 1; made <= 12; ++made) {
    const std::size_t choices = deep && readable.size() > 2 ? 2 : readable.size();
    const std::size_t first = readable.size() - 1 - (random() % choices);
    const bool is_replayable = deep ? made % 3 != 0 : random() % 4 != 0;
    recipes.push_back({static_cast<Kind>(random() % static_cast<unsigned>(Kind::count)), is_replayable,
                       random() % 2 == 0, readable[first], readable[random() % readable.size()]});
    if (recipes.back().kind == Kind::in_place) {
      if (readable[first] > 0) recipes[readable[first] - 1].kept = false;
      readable.erase(readable.begin() + static_cast<std::ptrdiff_t>(first));
    }
    readable.push_back(made);
  }
  return recipes;
}

std::vector<std::optional<int>> expected_values(const std::vector<Recipe>& recipes, int n) {
  std::vector<std::optional<int>> values{n};
  for (const Recipe& recipe : recipes) {
    const std::optional<int> a = values[recipe.first];
    const std::optional<int> b = values[recipe.second];
    std::optional<int>& made = values.emplace_back();
    if (recipe.kind == Kind::add && a) made = *a + 3;
    if (recipe.kind == Kind::join && a && b) made = *a + *b;
    if (recipe.kind == Kind::in_place && a) made = *a * 2 + 1;
    if (recipe.kind == Kind::filter && n % 3 != 0) made = a;
    if (recipe.kind == Kind::either) made = a.value_or(7);
  }
  return values;
}

std::string product(std::size_t index) { return index == 0 ? "in" : std::to_string(index); }

void add_producer(sluice::Graph& graph, const Recipe& recipe, const std::string& out,
                  std::optional<int> device = {}) {
  const sluice::ProducerOptions options{.device = device, .replayable = recipe.replayable};
  const std::string first = product(recipe.first);
  const auto add = [](Context& ctx, const Ints& in) { return plus(ctx, plus(ctx, in, 1), 2); };
  const auto in_place = [](Context& ctx, Ints&& in) {
    affine(ctx.stream(), in.data(), in.data(), length, 2, 1);
    return std::move(in);
  };
  const auto filter = [](Context& ctx, const Ints& in, bool pass) {
    return pass ? std::optional{ctx.copy(in)} : std::nullopt;
  };
  const auto either = [](Context& ctx, const Ints* in) { return in ? ctx.copy(*in) : filled(ctx, 7); };
  if (recipe.kind == Kind::add) graph.add(out, {first}, {out}, add, options);
  if (recipe.kind == Kind::join) graph.add(out, {first, product(recipe.second)}, {out}, &sum, options);
  if (recipe.kind == Kind::in_place) graph.add(out, {first}, {out}, in_place, options);
  if (recipe.kind == Kind::filter) graph.add(out, {first, "pass"}, {out}, filter, options);
  if (recipe.kind == Kind::either) graph.add(out, {first}, {out}, either, options);
}

/// Gives how many frames were replayed, summed over the stretches.
std::uint64_t run(const std::vector<Recipe>& recipes, const sluice::RuntimeOptions& options) {
  Runtime runtime{options};
  sluice::Graph graph = graph_with_source();
  graph.add("pass", {"n"}, {"pass"}, [](Context&, int n) { return n % 3 != 0; });
  std::map<std::size_t, sluice::Output<Ints>> outputs;
  for (std::size_t i = 1; i <= recipes.size(); ++i) {
    add_producer(graph, recipes[i - 1], product(i));
    if (recipes[i - 1].kept) outputs.emplace(i, graph.output<Ints>(product(i)));
  }
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = 2}};
  std::vector<Future<sluice::Frame>> frames(14);
  for (int n = 0; auto& frame : frames) frame = pipeline.submit(n++);
  for (int n = 0; const auto& frame : frames) {
    const auto expected = expected_values(recipes, n++);
    for (const auto& [index, output] : outputs) {
      std::optional<int> value;
      if (const Ints* const found = frame.get().find(output))
        value = value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(*found); }).get());
      REQUIRE(value == expected[index]);
    }
  }
  pipeline.drain();
  std::uint64_t replayed = 0;
  for (const sluice::ReplayStats& stats : pipeline.replay_stats()) replayed += stats.replayed;
  return replayed;
}

TEST_CASE("Random graphs give the same values with replay on, off and checked") {
  std::mt19937 random{Catch::getSeed()};
  for (int trial = 0; trial < 12; ++trial) {
    INFO("trial " << trial);
    const std::vector<Recipe> recipes = draw_recipes(random, trial % 2 == 0);
    CHECK(run(recipes, {.replay = false}) == 0);
    CHECK(run(recipes, {.replay = true}) > 0);
    CHECK(run(recipes, {.observe = {.check = true}, .replay = true}) > 0);
  }
}

/// Each frame's error, or its outputs' devices and values. Some producers name a device, and some frames
/// fail.
std::vector<std::string> outcomes(const std::vector<Recipe>& recipes, std::mt19937 random,
                                  const sluice::RuntimeOptions& options) {
  Runtime runtime{options};
  sluice::Graph graph = graph_with_source();
  graph.add("pass", {"n"}, {"pass"},
            [](Context&, int n) { return n % 7 == 6 ? throw std::runtime_error{"unlucky"} : n % 3 != 0; });
  std::vector<sluice::Output<Ints>> outputs;
  for (std::size_t i = 1; i <= recipes.size(); ++i) {
    const std::optional<int> device = random() % 5 == 0 ? std::optional<int>{random() % 2} : std::nullopt;
    add_producer(graph, recipes[i - 1], product(i), device);
    if (recipes[i - 1].kept) outputs.push_back(graph.output<Ints>(product(i)));
  }
  // One frame at a time, the lanes take turns, so each frame has the same device in every run.
  sluice::Pipeline<int> pipeline{runtime, std::move(graph), {.lanes = 2, .fetch = true}};
  std::vector<std::string> seen;
  for (int n = 0; n < 12; ++n) {
    const Future<sluice::Frame> frame = pipeline.submit(n);
    pipeline.drain();
    seen.push_back(frame.status().failed() ? frame.status().message() : "");
    for (const auto output : outputs) {
      const Ints* const found = frame.status().failed() ? nullptr : frame.get().find(output);
      if (found == nullptr) continue;
      const auto read =
          runtime.enqueue({.device = found->device()}, [&](Context& ctx) { return ctx.download(*found); });
      seen.back() += fmt::format(" {} on {}", value_of(read.get()), found->device());
    }
  }
  return seen;
}

TEST_CASE(
    "Random graphs with two devices, failures and a limit on memory end the same with replay as without") {
  NEEDS_DEVICES(2);
  std::mt19937 random{Catch::getSeed()};
  for (int trial = 0; trial < 6; ++trial) {
    INFO("trial " << trial);
    const std::vector<Recipe> recipes = draw_recipes(random, trial % 2 == 0);
    // A frame has 13 products, each of which may be fetched, and a temporary.
    sluice::RuntimeOptions options{
        .devices = {0, 1}, .max_bytes = (28 + random() % 20) * bytes, .replay = false};
    const std::vector<std::string> eager = outcomes(recipes, random, options);
    options.replay = true;
    CHECK(outcomes(recipes, random, options) == eager);
  }
}

}  // namespace
}  // namespace test

#include "stress/harness.hpp"

#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <sstream>

#include <fmt/core.h>
#include <unistd.h>

#include "stress/heap.hpp"
#include "stress/workshop.hpp"

namespace stress {
namespace {

std::uint64_t setting(const char* name) {
  const char* const text = std::getenv(name);
  return text != nullptr && *text != '\0' ? std::stoull(text) : 1;
}

std::string describe(const sluice_sim::Live& live) {
  return fmt::format(
      "{} streams, {} events, {} plans, {} modules, {} graphs, {} executable graphs, "
      "{} device and {} pinned allocations",
      live.streams, live.events, live.plans, live.modules, live.graphs, live.executable_graphs,
      live.allocations, live.host_allocations);
}

void expect_no_trace(const std::function<void()>& job) {
  const sluice_sim::Live live = sluice_sim::live();
  const std::int64_t blocks = heap_use().blocks;
  job();
  // A runtime may still be closing in the background.
  test::eventually([&] { return heap_use().blocks <= blocks && sluice_sim::live() == live; });
  const std::int64_t leaked = heap_use().blocks - blocks;
  for (const sluice_sim::Finding& finding : sluice_sim::take_findings()) expect(false, finding.text);
  expect(sluice_sim::live() == live, "left alive: " + describe(sluice_sim::live()));
  expect(leaked <= 0, fmt::format("{} heap blocks leaked", leaked));
}

}  // namespace

std::uint64_t first_seed() { return setting("SLUICE_SEED"); }

std::uint64_t multiplier() { return setting("SLUICE_STRESS"); }

void expect(bool condition, std::string_view otherwise) {
  if (!condition) throw std::logic_error{std::string{otherwise}};
}

void on_threads(std::size_t count, Dice& dice, const std::function<void(Dice&)>& job) {
  std::vector<std::future<void>> threads;
  threads.reserve(count);
  while (threads.size() < count) {
    threads.push_back(
        std::async(std::launch::async, [&job, own = Dice{dice.seed()}]() mutable { job(own); }));
  }
  for (std::future<void>& thread : threads) thread.get();
}

void still_alive() { alarm(120); }

void audit(const std::function<void()>& job) {
  // Catch2 says where it was after an abort, but not after an alarm.
  static_cast<void>(std::signal(SIGALRM, [](int /*signal*/) { std::abort(); }));
  still_alive();
  const std::string problem = test::message_of([&] {
    Workshop::prime();
    sluice_sim::active() ? expect_no_trace(job) : job();
  });
  alarm(0);
  INFO(problem);
  REQUIRE(problem.empty());
}

void audit_rounds(std::size_t quick, const std::function<void(Dice&)>& round) {
  for (std::uint64_t i = 0; i < quick * multiplier(); ++i) {
    INFO("SLUICE_SEED=" << first_seed() + i);
    audit([&] {
      const sluice_sim::ScopedReset reset;
      const test::Reports reports;
      Dice dice{first_seed() + i};
      if (dice.one_in(3) && sluice_sim::active()) sluice_sim::set_reuse();
      round(dice);
      std::istringstream lines{reports.text()};
      for (std::string line; std::getline(lines, line);) expect(line.starts_with("nobody looked"), line);
    });
  }
}

sluice::RuntimeOptions random_runtime(Dice& dice) {
  sluice::RuntimeOptions options;
  const std::size_t present = std::clamp<std::size_t>(sluice::inspect_machine().devices.size(), 1, 3);
  const std::size_t first = dice.below(present);
  for (std::size_t left = 1 + dice.below(present); left > 0; --left) {
    options.devices.push_back(static_cast<int>((first + left) % present));
  }
  if (!dice.one_in(3)) options.max_streams = 1 + dice.below(6);
  if (dice.one_in(2)) options.waiting = sluice::Waiting::polling;
  if (dice.one_in(3)) options.executor = sluice::inline_executor();
  options.threads = 1 + dice.below(4);
  if (dice.one_in(5)) options.allocator = sluice::async_allocator();
  if (dice.one_in(4)) options.max_idle_bytes = options.max_idle_pinned_bytes = dice.below(4096);
  if (dice.one_in(8)) options.reuse = sluice::Reuse::after_work_ends;
  options.observe.profile = dice.one_in(6);
  return options;
}

}  // namespace stress

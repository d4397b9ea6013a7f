// The host's side of a frame, when each CUDA call takes as long as it has been reported to on a real driver.

#include <array>

#include <fmt/format.h>
#include <sys/resource.h>

#include "cases/workload.hpp"
#include "null_cuda/null_cuda.hpp"
#include "studies.hpp"
#include "timing.hpp"

namespace bench {
namespace {

constexpr int repeats = 15;
constexpr std::size_t frames_per_repeat = 2000;

struct Row {
  std::string_view name;
  Shape shape;
};

constexpr std::array rows{
    Row{"chain", Shape::chain},         Row{"chain_alloc", Shape::chain_alloc},
    Row{"diamond", Shape::diamond},     Row{"chain_alloc_opaque", Shape::chain_alloc_opaque},
    Row{"transfers", Shape::transfers},
};

/// How often the process's threads have gone to sleep, which is also how often they have been woken.
double sleeps() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return static_cast<double>(usage.ru_nvcsw);
}

/// A warm workload, and what a frame has cost in each of its repeats.
struct Trial {
  explicit Trial(std::unique_ptr<Workload> made) : workload{std::move(made)} {
    workload->run(frames_per_repeat);
  }

  void repeat() {
    const null_cuda::Tally before = null_cuda::tally();
    const double slept = sleeps();
    const double seconds = seconds_of([&] { workload->run(frames_per_repeat); });
    wake_ups.push_back((sleeps() - slept) / frames_per_repeat);
    microseconds.push_back(1e6 * seconds / frames_per_repeat);
    ordering_calls.push_back(static_cast<double>((null_cuda::tally() - before).ordering_calls()) /
                             frames_per_repeat);
  }

  std::unique_ptr<Workload> workload;
  std::vector<double> microseconds;
  std::vector<double> wake_ups;
  std::vector<double> ordering_calls;
};

void compare(const Row& row) {
  const Setup setup{.shape = row.shape, .lanes = 4, .threads = 1, .launches = true};
  Trial ours{pipeline(setup)};
  Trial hand{by_hand(setup)};
  // The two take turns, and each ratio is of neighbours, so that a slow spell of the machine hits both alike.
  std::vector<double> ratios;
  for (int i = 0; i < repeats; ++i) {
    ours.repeat();
    hand.repeat();
    ratios.push_back(ours.microseconds.back() / hand.microseconds.back());
  }
  const auto [least, most] = std::ranges::minmax(ratios);
  fmt::print("{:20}{:8.1f}{:9.1f}{:>24}{:10.2f}{:9.2f}{:10.2f}{:9.2f}\n", row.name, median(ours.microseconds),
             median(hand.microseconds), fmt::format("{:.2f} ({:.2f} to {:.2f})", median(ratios), least, most),
             median(ours.ordering_calls), median(hand.ordering_calls), median(ours.wake_ups),
             median(hand.wake_ups));
}

/// Times a replayable chain beside the same without replay, and beside `hand` as streams and as a graph.
void compare_replay(std::string_view name, Shape shape, Shape hand) {
  const auto setup = [](Shape which, bool replays) {
    return Setup{.shape = which, .lanes = 4, .threads = 1, .launches = true, .replays = replays};
  };
  std::array trials{Trial{pipeline(setup(shape, true))}, Trial{pipeline(setup(shape, false))},
                    Trial{by_hand(setup(hand, false))}, Trial{by_hand(setup(hand, true))}};
  for (int i = 0; i < repeats; ++i) {
    for (Trial& trial : trials) trial.repeat();
  }
  fmt::print("{:20}", name);
  for (const Trial& trial : trials) fmt::print("{:17.1f}", median(trial.microseconds));
  fmt::print("{:17.2f}\n", median(trials.front().ordering_calls));
}

}  // namespace

void study_replay() {
  fmt::print("A model of a driver, not a GPU. Times are for one frame of 16 kernels, in us.\n\n");
  fmt::print("{:20}{:>17}{:>17}{:>17}{:>17}{:>17}\n", "frame", "replayable", "not replayable",
             "streams by hand", "graph by hand", "ordering calls");
  null_cuda::set_completion(null_cuda::Completion::when_awaited);
  null_cuda::set_charging(true);
  compare_replay("buffers", Shape::buffers, Shape::chain);
  compare_replay("uploaded_buffers", Shape::uploaded_buffers, Shape::transfers);
  compare_replay("varied_buffers", Shape::varied_buffers, Shape::transfers);
  null_cuda::set_charging(false);
}

void study_model() {
  fmt::print(
      "A model of a driver, not a GPU: work is pending, and each CUDA call costs its reported time.\n");
  fmt::print("Each figure is for one frame, with four lanes and one worker.\n\n");
  fmt::print("{:20}{:>17}{:>24}{:>19}{:>19}\n", "", "wall time, us", "", "ordering calls", "wake-ups");
  fmt::print("{0:20}{1:>8}{2:>9}{3:>24}{1:>10}{2:>9}{1:>10}{2:>9}\n", "frame", "Sluice", "by hand",
             "ratio (least to most)");
  null_cuda::set_completion(null_cuda::Completion::when_awaited);
  null_cuda::set_charging(true);
  for (const Row& row : rows) compare(row);
  null_cuda::set_charging(false);
}

}  // namespace bench

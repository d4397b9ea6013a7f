#include <cmath>
#include <deque>
#include <future>
#include <random>

#include <fmt/format.h>

#include <sluice/pipeline/pipeline.hpp>

#include "benchmarks.hpp"
#include "search/search.hpp"
#include "search_by_hand.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using matched_filter::Match;
using matched_filter::Signal;
using matched_filter::Template;
using Results = std::vector<std::vector<Match>>;
using Searcher = std::function<void(std::vector<Signal>& signals, Results& results)>;

constexpr std::size_t lanes = 4;

/// Random templates, and signals of noise of which number n hides template n % count, n samples late.
class Problem {
 public:
  const double rate;
  const std::size_t length;
  const std::size_t frames;
  std::vector<Template> templates;

  explicit Problem(bool small)
      : rate{small ? 32.0 : 4096.0},
        length{small ? 1024U : 131072U},
        frames{small ? 6U : 256U},
        templates(small ? 2 : 16, Template(length)),
        signals_(frames, Signal(length)) {
    std::mt19937 random{1};
    std::uniform_real_distribution<double> noise{-1, 1};
    for (Template& waveform : templates) {
      for (auto& value : waveform) value = {noise(random), noise(random)};
    }
    for (std::size_t frame = 0; frame < frames; ++frame) {
      const Template& hidden = templates[frame % templates.size()];
      for (std::size_t i = 0; i < length; ++i)
        signals_[frame][(i + frame) % length] = hidden[i].real() + noise(random);
    }
  }

  /// Times a searcher, which must find what is hidden, and agree with all before it.
  double time(const Searcher& searcher) {
    std::vector<Signal> signals = signals_;
    Results results(frames);
    const double seconds = seconds_of([&] { searcher(signals, results); });
    if (first_results_.empty()) first_results_ = results;
    for (std::size_t frame = 0; frame < frames; ++frame) {
      const std::vector<Match>& matches = results[frame];
      require(matches.size() == templates.size(), "the number of matches");
      const std::size_t best = matched_filter::best_of(matches);
      require(best == frame % templates.size() && matches[best].sample == (length / 2) + frame,
              "the best match");
      for (std::size_t i = 0; i < matches.size(); ++i) {
        require(std::abs((matches[i].snr / first_results_[frame][i].snr) - 1) < 1e-9,
                "the versions disagree");
      }
    }
    return seconds;
  }

 private:
  std::vector<Signal> signals_;
  Results first_results_;
};

class WithSluice {
 public:
  WithSluice(const Problem& problem, sluice::Waiting waiting)
      : runtime_{{.waiting = waiting}},
        search_{matched_filter::make_search(runtime_, plans_, cache_, problem.templates,
                                            {.rate = problem.rate})} {}

  void operator()(std::vector<Signal>& signals, Results& results) {
    auto next = signals.begin();
    std::size_t done = 0;
    pipeline_.run([&] { return next != signals.end() ? std::optional{std::move(*next++)} : std::nullopt; },
                  [&](std::uint64_t, const sluice::Future<sluice::Frame>& frame) {
                    results[done++] = frame.get().get(search_.matches);
                  });
  }

 private:
  sluice::Runtime runtime_;
  sluice::FftPlanPool plans_{runtime_};
  sluice::KernelCache cache_{runtime_};
  matched_filter::Search search_;
  sluice::Pipeline<Signal> pipeline_{runtime_, std::move(search_.graph), {.lanes = lanes}};
};

/// Checking and scaling a signal is real work for the host, so each stream gets a thread.
Searcher on_threads(std::deque<SearchByHand>& searches) {
  return [&searches](std::vector<Signal>& signals, Results& results) {
    std::vector<std::future<void>> threads;
    threads.reserve(searches.size());
    for (std::size_t lane = 0; lane < searches.size(); ++lane) {
      threads.push_back(std::async(std::launch::async, [&, lane] {
        for (std::size_t frame = lane; frame < signals.size(); frame += searches.size()) {
          results[frame] = searches[lane].search(std::exchange(signals[frame], {}));
        }
      }));
    }
    for (auto& thread : threads) thread.get();
  };
}

}  // namespace

void run_matched_filter(bool small) {
  Problem problem{small};
  WithSluice sleeping{problem, sluice::Waiting::sleeping};
  WithSluice polling{problem, sluice::Waiting::polling};

  sluice::Runtime runtime;
  sluice::KernelCache cache{runtime};
  std::deque<SearchByHand> plain;
  std::deque<SearchByHand> streams;
  plain.emplace_back(problem.templates, problem.rate, cache, true);
  while (streams.size() < lanes) streams.emplace_back(problem.templates, problem.rate, cache, false);

  const auto frames = static_cast<double>(problem.frames);
  compare(fmt::format("Matched filter: {} templates of {} samples", problem.templates.size(), problem.length),
          "signals/s",
          {{"Sluice, 4 lanes", frames, [&] { return problem.time(std::ref(sleeping)); }},
           {"Sluice, 4 lanes, polling", frames, [&] { return problem.time(std::ref(polling)); }},
           {"plain synchronous CUDA", frames, [&] { return problem.time(on_threads(plain)); }},
           {"by hand, 4 streams and threads", frames, [&] { return problem.time(on_threads(streams)); }}},
          small);
}

}  // namespace bench

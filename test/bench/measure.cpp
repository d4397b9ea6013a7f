#include "measure.hpp"

#include <algorithm>

#include "timing.hpp"

namespace bench {
namespace {

constexpr int repeats = 9;
constexpr double seconds_per_repeat = 0.02;
constexpr std::size_t warm_up_units = 3200;

/// A workload, and what its repeats have cost so far.
class Trial {
 public:
  Trial(const Factory& make, null_cuda::Completion completion) : completion_{completion} {
    null_cuda::set_completion(completion_);
    workload_ = make();
    const std::size_t rounds = std::max<std::size_t>(1, warm_up_units / workload_->units());
    workload_->run(rounds);
    const double seconds = seconds_of([&] { workload_->run(rounds); });
    rounds_ = std::max(rounds, static_cast<std::size_t>(rounds * seconds_per_repeat / seconds));
  }

  void repeat() {
    null_cuda::set_completion(completion_);
    const null_cuda::Tally before = null_cuda::tally();
    const double seconds = seconds_of([&] { workload_->run(rounds_); });
    const null_cuda::Tally made = null_cuda::tally() - before;

    const auto units = static_cast<double>(rounds_ * workload_->units());
    ns_.push_back(1e9 * seconds / units);
    allocations_.push_back(made.allocations / units);
    for (const auto& [name, count] : made.calls) calls_[name].push_back(count / units);
  }

  void add_to(Cost& cost, double sign) const {
    cost.ns += sign * median(ns_);
    cost.allocations += sign * median(allocations_);
    for (const auto& [name, counts] : calls_) {
      cost.calls[name] += sign * median(counts);
      cost.all_calls += sign * median(counts);
    }
  }

 private:
  null_cuda::Completion completion_;
  std::unique_ptr<Workload> workload_;
  std::size_t rounds_ = 0;
  std::vector<double> ns_;
  std::vector<double> allocations_;
  std::map<std::string_view, std::vector<double>> calls_;
};

}  // namespace

std::vector<Cost> time_and_count(const Selection& cases) {
  std::vector<Trial> trials;
  for (const Case* one : cases) {
    trials.emplace_back(one->make, one->completion);
    if (one->baseline) trials.emplace_back(one->baseline, one->completion);
  }
  for (int i = 0; i < repeats; ++i) {
    for (Trial& trial : trials) trial.repeat();
  }
  std::vector<Cost> costs;
  auto trial = trials.begin();
  for (const Case* one : cases) {
    (trial++)->add_to(costs.emplace_back(), 1);
    if (one->baseline) (trial++)->add_to(costs.back(), -1);
  }
  return costs;
}

}  // namespace bench

#include "dispatcher.hpp"

#include <algorithm>
#include <cstdio>
#include <utility>

#include <fmt/core.h>

#include "io/text.hpp"

namespace matched_filter {

Dispatcher::Dispatcher(const Inputs& inputs, bool csv, int ranks)
    : inputs_{inputs}, report_{inputs, csv}, ranks_(static_cast<std::size_t>(ranks)) {}

std::optional<std::size_t> Dispatcher::Seat::take() {
  const std::scoped_lock lock{books_.mutex_};
  if (books_.handed_out_ == books_.inputs_.signals.size()) return std::nullopt;
  Rank& rank = books_.ranks_[rank_];
  ++rank.taken;
  rank.owed.insert(books_.handed_out_);
  return books_.handed_out_++;
}

void Dispatcher::Seat::deliver(Result result) {
  const std::scoped_lock lock{books_.mutex_};
  books_.ranks_[rank_].owed.erase(result.signal);
  if (result.error) result.error = fmt::format("{} (on rank {})", *result.error, rank_);
  books_.record(std::move(result));
}

void Dispatcher::Seat::leave(Farewell farewell) {
  const std::scoped_lock lock{books_.mutex_};
  Rank& rank = books_.ranks_[rank_];
  rank.farewell = std::move(farewell);
  if (rank.farewell.error) complain(fmt::format("rank {} stopped: {}", rank_, *rank.farewell.error));
  // They are not handed out again, since one of them may be what stopped it.
  for (const std::size_t signal : std::exchange(rank.owed, {})) {
    books_.record({.signal = signal, .error = fmt::format("rank {} stopped before it was done", rank_)});
  }
}

void Dispatcher::record(Result result) {
  early_[result.signal] = std::move(result);
  while (const auto next = early_.extract(reported_)) {
    const SignalSource& signal = inputs_.signals[reported_++];
    if (next.mapped().error) {
      report_.add_failure(signal, *next.mapped().error);
    } else {
      report_.add(signal, next.mapped().matches);
    }
  }
}

bool Dispatcher::finish() {
  const std::scoped_lock lock{mutex_};
  while (handed_out_ < inputs_.signals.size()) {
    record({.signal = handed_out_++, .error = "no rank was left to search it"});
  }
  fmt::print(stderr, "\nrank  device  signals  kernels compiled  from the cache\n");
  for (std::size_t i = 0; i < ranks_.size(); ++i) {
    const auto& [counts, error] = ranks_[i].farewell;
    fmt::print(stderr, "{:4}  {:>6}  {:7}  {}\n", i, counts.device < 0 ? "-" : std::to_string(counts.device),
               ranks_[i].taken,
               error ? "stopped" : fmt::format("{:16}  {:14}", counts.compiles, counts.cache_hits));
  }
  const auto stopped = [](const Rank& rank) { return rank.farewell.error.has_value(); };
  return report_.failures() == 0 && std::ranges::none_of(ranks_, stopped);
}

}  // namespace matched_filter

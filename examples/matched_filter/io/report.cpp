#include "report.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdio>
#include <set>
#include <system_error>

#include <fmt/core.h>

#include "text.hpp"

namespace matched_filter {
namespace {

/// Noise alone stays well below this in a search of this size.
constexpr double detection_snr = 7;
constexpr std::chrono::seconds progress_interval{3};

/// The width of a column of names. Warns of any that would be taken for one another.
std::size_t survey(const std::vector<std::string>& names, std::string_view heading) {
  std::size_t width = heading.size();
  std::multiset<std::string_view> seen;
  for (const std::string& name : names) {
    width = std::max(width, printable(name).size());
    if (seen.count(*seen.insert(name)) == 2) {
      complain(
          fmt::format("warning: several {}s are named {}; their rows are in the order given", heading, name));
    }
  }
  return width;
}

void flush() {
  if (std::fflush(stdout) != 0)
    throw std::system_error{errno, std::generic_category(), "cannot write the results"};
}

}  // namespace

Report::Report(const Inputs& inputs, bool csv) : inputs_{inputs}, csv_{csv} {
  std::vector<std::string> signal_names(inputs.signals.size());
  std::ranges::transform(inputs.signals, signal_names.begin(), &SignalSource::name);
  signal_width_ = survey(signal_names, "signal");
  template_width_ = survey(inputs.template_names, "template");

  const std::string rest = fmt::format("{:>9}{:>11}{:>8}", "sample", "time (s)", "SNR");
  if (csv) {
    fmt::print("signal,template,sample,snr\n");
  } else if (inputs.made_up) {
    fmt::print("Searching seeded noise for hidden chirps; --help tells how to search your own files.\n\n");
    fmt::print("{0:{1}}  {2:{4}}{5}  |  {3:{4}}{5}\n", "signal", signal_width_, "hidden", "found",
               template_width_, rest);
  } else {
    fmt::print("{:{}}  {:{}}{}\n", "signal", signal_width_, "template", template_width_, rest);
  }
  flush();
}

std::string Report::columns(std::size_t template_index, const Match& match) const {
  return fmt::format("{:{}} {:8} {:10.4f} {:7.2f}", printable(inputs_.template_names[template_index]),
                     template_width_, match.sample, match.sample / inputs_.rate, match.snr);
}

void Report::add(const SignalSource& signal, std::span<const Match> matches) {
  const std::size_t best = best_of(matches);
  const std::string name = fmt::format("{:{}}", printable(signal.name), signal_width_);
  if (csv_) {
    for (std::size_t i = 0; i < matches.size(); ++i) {
      fmt::print("{},{},{},{:#.6g}\n", csv_field(signal.name), csv_field(inputs_.template_names[i]),
                 matches[i].sample, matches[i].snr);
    }
  } else if (inputs_.made_up) {
    const std::string found = columns(best, matches[best]);
    fmt::print("{}  {:{}}  |  {}\n", name,
               signal.hidden ? columns(signal.hidden->template_index, signal.hidden->match) : "nothing",
               found.size(),
               matches[best].snr >= detection_snr ? found
                                                  : fmt::format("nothing above an SNR of {}", detection_snr));
  } else {
    for (std::size_t i = 0; i < matches.size(); ++i) {
      fmt::print("{}  {}{}\n", name, columns(i, matches[i]), i == best && matches.size() > 1 ? "  best" : "");
    }
  }
  advance();
}

void Report::add_failure(const SignalSource& signal, std::string_view why) {
  complain(fmt::format("signal {}: {}", signal.origin, why));
  ++failures_;
  advance();
}

void Report::advance() {
  flush();
  if (++done_ == inputs_.signals.size() || Clock::now() - last_progress_ < progress_interval) return;
  last_progress_ = Clock::now();
  complain(fmt::format("{} of {} signals done", done_, inputs_.signals.size()));
}

void Report::finish(const std::vector<sluice::PoolStats>& pools,
                    const sluice::KernelCacheStats& kernels) const {
  const auto made_and_reused = [&](std::string_view name) {
    sluice::PoolStats sum;
    for (const sluice::PoolStats& pool : pools) {
      if (pool.name != name) continue;
      sum.misses += pool.misses;
      sum.hits += pool.hits;
    }
    return fmt::format("{} made, {} reused", sum.misses, sum.hits);
  };
  fmt::print(csv_ ? stderr : stdout,
             "{}Searched {} of {} signals in {:.1f} s.\n"
             "  streams:    {}\n"
             "  FFT plans:  {}\n"
             "  kernels:    {} compiled, {} cached on disk, {} cached in memory\n",
             csv_ ? "" : "\n", done_ - failures_, inputs_.signals.size(),
             std::chrono::duration<double>{Clock::now() - start_}.count(), made_and_reused("streams"),
             made_and_reused("FFT plans"), kernels.compiles, kernels.store_hits, kernels.memory_hits);
  flush();
}

}  // namespace matched_filter

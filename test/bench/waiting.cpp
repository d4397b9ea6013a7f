#include "waiting.hpp"

#include <ctime>
#include <thread>

#include <fmt/format.h>

#include <sluice/runtime/runtime.hpp>

#include "timing.hpp"

namespace bench {
namespace {

using std::chrono::microseconds;

/// The share of one core, in percent, that the process uses while this thread sleeps.
double background_cpu() {
  constexpr std::chrono::duration<double> span{0.5};
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(span);
  return 100.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / span.count();
}

/// Keeps work pending during `meanwhile`, and gives the microseconds from its end until a continuation runs.
double wake_up_after(sluice::Runtime& runtime, const Gate& gate, const std::function<void()>& meanwhile) {
  const auto woken = runtime.enqueue([&](sluice::Context& ctx) { gate.shut(ctx.stream()); })
                         .then(sluice::inline_executor(), [](const sluice::Future<void>& work) {
                           work.get();
                           return Clock::now();
                         });
  meanwhile();
  const auto ended = Clock::now();
  gate.open();
  if (woken.get() < ended) throw std::runtime_error{"a future was ready before its work had ended"};
  return std::chrono::duration<double, std::micro>(woken.get() - ended).count();
}

}  // namespace

void compare_waiting(const Gate& gate, std::size_t samples) {
  fmt::print("Ways of waiting: median wake-up latency (90th percentile), and CPU use\n");
  fmt::print("{:10}{:>25}{:>25}{:>20}{:>12}\n", "waiting", "us after 0.2 ms of work",
             "us after 10 ms of work", "% CPU in long work", "% CPU idle");
  for (const auto& [name, waiting] :
       {std::pair{"sleeping", sluice::Waiting::sleeping}, std::pair{"polling", sluice::Waiting::polling}}) {
    sluice::Runtime runtime{{.waiting = waiting}};
    fmt::print("{:10}", name);
    for (const microseconds length : {microseconds{200}, microseconds{10'000}}) {
      std::vector<double> latencies(samples);
      for (std::size_t i = 0; i < samples; ++i) {
        // From three to five quarters of the length, so that the end does not keep step with a poller.
        const auto varied = length * ((3 * samples) + (2 * i)) / (4 * samples);
        latencies[i] = wake_up_after(runtime, gate, [&] { std::this_thread::sleep_for(varied); });
      }
      fmt::print("{:>25}", fmt::format("{:.0f} ({:.0f})", median(latencies), quantile(latencies, 0.9)));
    }
    double while_working = 0;
    wake_up_after(runtime, gate, [&] { while_working = background_cpu(); });
    fmt::print("{:20.2f}{:12.2f}\n", while_working, background_cpu());
  }
}

}  // namespace bench

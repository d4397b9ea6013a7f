#include "studies.hpp"

#include <ctime>
#include <fstream>
#include <thread>

#include <fmt/format.h>
#include <malloc.h>
#include <unistd.h>

#include <sluice/runtime/runtime.hpp>

#include "cases/cases.hpp"
#include "timing.hpp"

namespace bench {
namespace {

using null_cuda::Completion;
using std::chrono::microseconds;

std::size_t resident_bytes() {
  std::size_t mapped_pages = 0;
  std::size_t resident_pages = 0;
  std::ifstream{"/proc/self/statm"} >> mapped_pages >> resident_pages;
  return resident_pages * static_cast<std::size_t>(sysconf(_SC_PAGESIZE));
}

/// The share of one core, in percent, that the process uses while this thread sleeps.
double background_cpu() {
  constexpr std::chrono::duration<double> span{0.5};
  std::this_thread::sleep_for(std::chrono::milliseconds{20});
  const std::clock_t start = std::clock();
  std::this_thread::sleep_for(span);
  return 100.0 * static_cast<double>(std::clock() - start) / CLOCKS_PER_SEC / span.count();
}

sluice::Future<void> start_held_work(sluice::Runtime& runtime) {
  null_cuda::set_completion(Completion::held);
  return runtime.enqueue([](sluice::Context& ctx) { static_cast<void>(ctx.stream()); });
}

/// Microseconds from the end of work of that length until a continuation runs.
std::vector<double> wake_up_latencies(sluice::Runtime& runtime, microseconds length) {
  std::vector<double> latencies(101);
  for (std::size_t i = 0; i < latencies.size(); ++i) {
    const auto woken = start_held_work(runtime).then(sluice::inline_executor(), [](const auto& work) {
      work.get();
      return Clock::now();
    });
    // Lengths vary by half, so that the end does not keep step with a poller.
    std::this_thread::sleep_for(length * (150 + i) / 200);
    const auto ended = Clock::now();
    null_cuda::set_completion(Completion::at_once);
    latencies[i] = std::chrono::duration<double, std::micro>(woken.get() - ended).count();
  }
  return latencies;
}

}  // namespace

void study_memory() {
  fmt::print("Memory of chain_alloc on two threads and four lanes, in KiB\n");
  fmt::print("{:>10}{:>14}{:>12}{:>18}\n", "frames", "heap in use", "resident", "cudaMalloc calls");
  null_cuda::set_completion(Completion::at_once);
  const null_cuda::Tally start = null_cuda::tally();
  const auto workload = find_case("chain_alloc_2_threads")->make();
  std::size_t done = 0;
  for (const std::size_t frames : {100'000, 1'000'000}) {
    workload->run(frames - std::exchange(done, frames));
    const std::size_t heap = mallinfo2().uordblks;
    fmt::print("{:10}{:14}{:12}{:18}\n", frames, heap / 1024, resident_bytes() / 1024,
               (null_cuda::tally() - start).calls.at("cudaMalloc"));
  }
}

void study_waiting() {
  fmt::print("Ways of waiting, a real driver's own delay aside. Latency is the median (90th percentile).\n");
  fmt::print("{:10}{:>24}{:>24}{:>19}{:>12}\n", "waiting", "us after 0.2 ms of work",
             "us after 10 ms of work", "% CPU in long work", "% CPU idle");
  for (const auto& [name, waiting] :
       {std::pair{"sleeping", sluice::Waiting::sleeping}, std::pair{"polling", sluice::Waiting::polling}}) {
    sluice::Runtime runtime{{.waiting = waiting}};
    fmt::print("{:10}", name);
    for (const microseconds length : {microseconds{200}, microseconds{10'000}}) {
      const std::vector<double> latencies = wake_up_latencies(runtime, length);
      fmt::print("{:>24}", fmt::format("{:.0f} ({:.0f})", median(latencies), quantile(latencies, 0.9)));
    }
    const sluice::Future<void> work = start_held_work(runtime);
    const double while_working = background_cpu();
    null_cuda::set_completion(Completion::at_once);
    work.get();
    fmt::print("{:19.2f}{:12.2f}\n", while_working, background_cpu());
  }
}

}  // namespace bench

#include <algorithm>
#include <cmath>
#include <functional>
#include <future>
#include <numeric>
#include <random>

#include <fmt/format.h>

#include <sluice/core/error.hpp>

#include "memory/work.hpp"
#include "null_cuda/null_cuda.hpp"
#include "studies.hpp"

namespace bench {
namespace memory {

const std::vector<std::size_t>& varying_sizes() {
  static const std::vector<std::size_t> sizes = [] {
    std::mt19937 engine;  // NOLINT(bugprone-random-generator-seed): the sizes are meant to repeat
    std::vector<std::size_t> drawn(400);
    for (std::size_t& size : drawn) {
      const double fraction = static_cast<double>(engine()) / std::mt19937::max();
      size = static_cast<std::size_t>(std::exp2(16 + (9 * fraction)));
    }
    return drawn;
  }();
  return sizes;
}

namespace {

using null_cuda::Completion;

/// The most bytes that the work's own buffers come to at one time.
std::size_t least_needed(Work work) {
  if (work != Work::varying_sizes) return (work == Work::enqueue_loop ? 3 : 2) * buffer_bytes;
  std::size_t most = 0;
  for (auto first = varying_sizes().begin(); first + buffers_alive <= varying_sizes().end(); ++first) {
    most = std::max(most, std::reduce(first, first + buffers_alive));
  }
  return most;
}

/// Runs `queue` as far ahead of the device as it can get: the device finishes work only when the host has
/// stopped launching. Gives the peak over the least needed, the allocations, and how often the host stopped.
std::string measure(Work work, const std::function<std::shared_ptr<void>()>& queue) {
  constexpr std::chrono::milliseconds stopped_after{50};
  null_cuda::set_completion(Completion::held);
  null_cuda::reset_peak();
  const std::size_t others = null_cuda::device_memory().bytes;
  const null_cuda::Tally start = null_cuda::tally();
  const auto made = [&](std::string_view call) { return (null_cuda::tally() - start).calls.at(call); };

  auto queued = std::async(std::launch::async, queue);
  int stops = 0;
  for (std::int64_t launches = 0; queued.wait_for(stopped_after) == std::future_status::timeout;) {
    const std::int64_t before = std::exchange(launches, made("cudaLaunchKernel"));
    if (launches != before || launches == 0) continue;
    null_cuda::finish_queued_work();
    ++stops;
  }
  const auto taken = static_cast<double>(null_cuda::device_memory().peak_bytes - others);
  const std::int64_t allocations = made("cudaMalloc") + made("cudaMallocAsync");
  null_cuda::set_completion(Completion::at_once);
  try {
    queued.get();
  } catch (const sluice::OutOfMemory&) {
    return "out of memory";
  }
  return fmt::format("{:.2f} ({}){}", taken / static_cast<double>(least_needed(work)), allocations,
                     stops > 0 ? fmt::format(" {} waits", stops) : "");
}

void print_row(std::string_view name, Work work, std::optional<double> limit = {}) {
  const auto ours = [&](std::shared_ptr<sluice::Allocator> allocator, bool in_struct) {
    sluice::RuntimeOptions options{.allocator = std::move(allocator)};
    if (limit) options.max_bytes = static_cast<std::size_t>(*limit * static_cast<double>(least_needed(work)));
    return measure(work, [&] { return queue_on_sluice(work, std::move(options), in_struct); });
  };
  fmt::print("{:30}{:>12}", name, limit ? "" : measure(work, [&] { return queue_on_cub(work); }));
  fmt::print("{:>22}", ours(sluice::caching_allocator(), false));
  fmt::print("{:>22}", ours(sluice::async_allocator(), false));
  fmt::print("{:>22}\n", ours(sluice::caching_allocator(), true));
}

}  // namespace
}  // namespace memory

void study_device_memory() {
  using memory::print_row, memory::Work;
  fmt::print("Device memory taken over the least needed, with the device held (allocations from CUDA)\n");
  fmt::print("{:30}{:>12}{:>22}{:>22}{:>22}\n", "work", "CUB's cache", "Sluice", "async allocator",
             "in a struct");
  print_row("chain of 24 producers", Work::chain);
  print_row("loop of enqueue", Work::enqueue_loop);
  print_row("loop in one scope", Work::scope_loop);
  print_row("varying sizes", Work::varying_sizes);
  print_row("varying sizes, limit of 1.5", Work::varying_sizes, 1.5);
}

}  // namespace bench

#include "counters.hpp"

#include <cerrno>
#include <cstdio>
#include <cstdlib>
#include <span>

#include <malloc.h>

#include "null_cuda.hpp"

namespace null_cuda {
namespace {

// Counters outlive their threads, and cannot come from the heap that they count.
std::array<ThreadCounters, 8192> all_counters;
constinit std::atomic<std::size_t> claimed{0};

using Clock = std::chrono::steady_clock;

/// What `charge` takes beyond what it is asked for, by reading the clock.
constinit std::atomic<std::chrono::nanoseconds> overshoot{};

}  // namespace

void charge(std::chrono::nanoseconds cost) noexcept {
  const Clock::time_point end = Clock::now() + cost - overshoot.load(std::memory_order_relaxed);
  while (Clock::now() < end) {
  }
}

void set_charging(bool on) {
  if (on) {
    constexpr std::chrono::nanoseconds cost{1000};
    constexpr int calls = 100;
    overshoot = std::chrono::nanoseconds{0};
    // The quickest of several batches is one that nothing interrupted.
    auto least = std::chrono::nanoseconds::max();
    for (int batch = 0; batch < 20; ++batch) {
      const Clock::time_point start = Clock::now();
      for (int i = 0; i < calls; ++i) charge(cost);
      least = std::min(least, (Clock::now() - start) / calls);
    }
    overshoot = least - cost;
  }
  charging = on;
}

ThreadCounters& claim_counters() noexcept {
  const std::size_t index = claimed++;
  if (index >= all_counters.size()) {
    std::fputs("the do-nothing CUDA runtime has no counters left for another thread\n", stderr);
    std::abort();
  }
  own_counters = &all_counters[index];
  return *own_counters;
}

Tally tally() {
  Counter& own = counters().allocations;
  const std::int64_t before = own.get();
  Tally sum;
  for (const std::string_view name : call_names) sum.calls[name] = 0;
  own.add(before - own.get());

  for (const ThreadCounters& thread : std::span{all_counters}.first(claimed)) {
    const auto made = [&](Call call) { return thread.calls[call.index].get(); };
    for (std::size_t i = 0; i < call_names.size(); ++i) sum.calls[call_names[i]] += thread.calls[i].get();
    sum.allocations += thread.allocations.get();
    if (made("cudaEventRecord") > 0) {
      sum.blocked_workers += made("cudaEventSynchronize") + made("cudaStreamSynchronize");
    }
  }
  return sum;
}

std::int64_t Tally::all_calls() const {
  std::int64_t sum = 0;
  for (const auto& [name, made] : calls) sum += made;
  return sum;
}

std::int64_t Tally::ordering_calls() const {
  std::int64_t sum = 0;
  for (const char* name : {"cudaEventRecord", "cudaStreamWaitEvent", "cudaEventQuery", "cudaStreamQuery",
                           "cudaEventSynchronize", "cudaStreamSynchronize", "cudaSetDevice"}) {
    sum += calls.at(name);
  }
  return sum;
}

Tally operator-(Tally later, const Tally& earlier) {
  for (const auto& [name, made] : earlier.calls) later.calls[name] -= made;
  later.allocations -= earlier.allocations;
  later.blocked_workers -= earlier.blocked_workers;
  return later;
}

}  // namespace null_cuda

// glibc exports its allocator under second names, for wrappers such as these.
// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void* __libc_malloc(std::size_t bytes);
void* __libc_calloc(std::size_t count, std::size_t size);
void* __libc_realloc(void* old, std::size_t bytes);
void* __libc_memalign(std::size_t alignment, std::size_t bytes);

void* malloc(std::size_t bytes) noexcept {
  null_cuda::counters().allocations.add();
  return __libc_malloc(bytes);
}

void* calloc(std::size_t count, std::size_t size) noexcept {
  null_cuda::counters().allocations.add();
  return __libc_calloc(count, size);
}

void* realloc(void* old, std::size_t bytes) noexcept {
  null_cuda::counters().allocations.add();
  return __libc_realloc(old, bytes);
}

void* memalign(std::size_t alignment, std::size_t bytes) noexcept {
  null_cuda::counters().allocations.add();
  return __libc_memalign(alignment, bytes);
}

void* aligned_alloc(std::size_t alignment, std::size_t bytes) noexcept { return memalign(alignment, bytes); }

int posix_memalign(void** memory, std::size_t alignment, std::size_t bytes) noexcept {
  *memory = memalign(alignment, bytes);
  return *memory != nullptr ? 0 : ENOMEM;
}
}
// NOLINTEND(readability-identifier-naming)

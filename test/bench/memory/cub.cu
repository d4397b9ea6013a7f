#include <deque>
#include <utility>

#include <cub/util_allocator.cuh>

#include "cases/workload.hpp"
#include "memory/work.hpp"

namespace bench::memory {
namespace {

using sluice::check;

/// CUB's cache with a bin for every power of two and no bound, on one stream.
class Cub {
 public:
  Cub() { check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "a stream"); }
  ~Cub() { cudaStreamDestroy(stream_); }
  Cub(const Cub&) = delete;
  Cub& operator=(const Cub&) = delete;

  /// Allocates a buffer, and launches the kernel that fills it.
  void* make(std::size_t bytes) {
    void* data = nullptr;
    check(cache_.DeviceAllocate(&data, bytes, stream_), "CUB's allocation");
    launch(stream_);
    return data;
  }

  void free(void* data) { check(cache_.DeviceFree(data), "CUB's free"); }

 private:
  cub::CachingDeviceAllocator cache_{2U};
  cudaStream_t stream_ = nullptr;
};

void replace_in_loop(Cub& cub, std::size_t steps, bool with_temporary) {
  void* current = cub.make(buffer_bytes);
  for (std::size_t i = 0; i < steps; ++i) {
    void* const temporary = with_temporary ? cub.make(buffer_bytes) : nullptr;
    cub.free(std::exchange(current, cub.make(buffer_bytes)));
    if (with_temporary) cub.free(temporary);
  }
  cub.free(current);
}

void vary_sizes(Cub& cub) {
  std::deque<void*> alive;
  for (const std::size_t bytes : varying_sizes()) {
    if (alive.size() == buffers_alive) {
      cub.free(alive.front());
      alive.pop_front();
    }
    alive.push_back(cub.make(bytes));
  }
  for (void* data : alive) cub.free(data);
}

}  // namespace

std::shared_ptr<void> queue_on_cub(Work work) {
  auto cub = std::make_shared<Cub>();
  if (work == Work::chain) replace_in_loop(*cub, chain_producers - 1, false);
  if (work == Work::enqueue_loop) replace_in_loop(*cub, enqueue_steps, true);
  if (work == Work::scope_loop) replace_in_loop(*cub, scope_steps, false);
  if (work == Work::varying_sizes) vary_sizes(*cub);
  return cub;
}

}  // namespace bench::memory

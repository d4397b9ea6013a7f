#include <map>
#include <mutex>

#include <sluice/memory/allocator.hpp>

#include "core/process.hpp"
#include "core/raise.hpp"
#include "memory/memory_pool.hpp"

namespace sluice {
namespace {

class PlainAllocator final : public Allocator {
 public:
  PlainAllocator(Space space, bool cached) : space_{space}, cached_{cached} {}

  void* allocate(int /*device*/, std::size_t bytes, cudaStream_t /*stream*/) override {
    void* data = nullptr;
    if (space_ == Space::device) {
      check(cudaMalloc(&data, bytes), "cudaMalloc");
    } else {
      check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable), "cudaHostAlloc");
    }
    return data;
  }

  void deallocate(int /*device*/, void* data, std::size_t /*bytes*/) override {
    if (space_ == Space::device) {
      check(cudaFree(data), "cudaFree");
    } else {
      check(cudaFreeHost(data), "cudaFreeHost");
    }
  }

  [[nodiscard]] bool cached() const noexcept override { return cached_; }

 private:
  Space space_;
  bool cached_;
};

/// Memory comes back only when its work has ended, and its own stream may be gone or stuck by then; so the
/// frees go on a stream that does nothing else.
class AsyncAllocator final : public Allocator {
 public:
  ~AsyncAllocator() override {
    if (!detail::process_running()) return;
    for (const auto& entry : free_streams_) {
      detail::or_report([&] { check(cudaStreamDestroy(entry.second), "cudaStreamDestroy"); });
    }
  }

  void* allocate(int device, std::size_t bytes, cudaStream_t stream) override {
    void* data = nullptr;
    const cudaError_t error = cudaMallocAsync(&data, bytes, stream);
    if (error == cudaErrorNotSupported) {
      detail::raise(ErrorKind::cuda, "device {} has no stream-ordered allocation: use the caching allocator",
                    device);
    }
    check(error, "cudaMallocAsync");
    return data;
  }

  void deallocate(int device, void* data, std::size_t /*bytes*/) override {
    const std::scoped_lock lock{mutex_};
    const auto make_stream = [&] {
      check(cudaStreamCreateWithFlags(&free_streams_[device], cudaStreamNonBlocking),
            "cudaStreamCreateWithFlags");
    };
    if (free_streams_.contains(device) || !detail::caught(make_stream)) {
      check(cudaFreeAsync(data, free_streams_[device]), "cudaFreeAsync");
    } else {
      free_streams_.erase(device);
      check(cudaFree(data), "cudaFree");  // This too takes a pool's memory, once its use has ended.
    }
  }

  void trim(int device) override {
    std::unique_lock lock{mutex_};
    const auto entry = free_streams_.extract(device);
    lock.unlock();
    if (entry.empty()) return;
    // A pool lets go only of frees that the host has seen complete.
    const cudaError_t drained = cudaStreamSynchronize(entry.mapped());
    check(cudaStreamDestroy(entry.mapped()), "cudaStreamDestroy");
    check(drained, "cudaStreamSynchronize");
    cudaMemPool_t pool = nullptr;
    check(cudaDeviceGetMemPool(&pool, device), "cudaDeviceGetMemPool");
    check(cudaMemPoolTrimTo(pool, 0), "cudaMemPoolTrimTo");
  }

 private:
  std::mutex mutex_;
  std::map<int, cudaStream_t> free_streams_;
};

}  // namespace

std::shared_ptr<Allocator> caching_allocator() {
  return std::make_shared<PlainAllocator>(Space::device, true);
}

std::shared_ptr<Allocator> exact_allocator() {
  return std::make_shared<PlainAllocator>(Space::device, false);
}

std::shared_ptr<Allocator> async_allocator() { return std::make_shared<AsyncAllocator>(); }

std::shared_ptr<Allocator> detail::pinned_allocator(bool cached) {
  return std::make_shared<PlainAllocator>(Space::host, cached);
}

}  // namespace sluice

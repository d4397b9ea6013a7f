#include "memory/allocators.hpp"

#include <map>
#include <mutex>

#include "core/process.hpp"
#include "core/raise.hpp"

namespace sluice {
namespace {

class PlainAllocator final : public detail::DeviceAllocator {
 public:
  explicit PlainAllocator(bool cached) : cached_{cached} {}

  void* allocate(int /*device*/, std::size_t bytes, cudaStream_t /*stream*/) override {
    void* data = nullptr;
    check(cudaMalloc(&data, bytes), "cudaMalloc");
    return data;
  }
  void deallocate(int /*device*/, void* data, std::size_t /*bytes*/) override {
    check(cudaFree(data), "cudaFree");
  }
  [[nodiscard]] bool cached() const noexcept override { return cached_; }

 private:
  bool cached_;
};

class PinnedAllocator final : public Allocator {
 public:
  explicit PinnedAllocator(bool cached) : cached_{cached} {}

  void* allocate(int /*device*/, std::size_t bytes, cudaStream_t /*stream*/) override {
    void* data = nullptr;
    check(cudaHostAlloc(&data, bytes, cudaHostAllocPortable), "cudaHostAlloc");
    return data;
  }
  void deallocate(int /*device*/, void* data, std::size_t /*bytes*/) override {
    check(cudaFreeHost(data), "cudaFreeHost");
  }
  [[nodiscard]] bool cached() const noexcept override { return cached_; }

 private:
  bool cached_;
};

/// Memory comes back only when its work has ended, and its own stream may be gone or stuck by then; so the
/// frees go on a stream that does nothing else.
class AsyncAllocator final : public detail::DeviceAllocator {
 public:
  ~AsyncAllocator() override {
    if (!detail::process_running()) return;
    for (const auto& entry : free_streams_) {
      if (entry.second == nullptr) continue;
      detail::or_report([&] { check(cudaStreamDestroy(entry.second), "cudaStreamDestroy"); });
    }
  }

  [[nodiscard]] bool stream_ordered() const noexcept override { return true; }

  void* allocate(int device, std::size_t bytes, cudaStream_t stream) override {
    if (stream != nullptr) return allocate_on(stream, device, bytes);
    // A warm-up has no stream, so its memory must be usable at once.
    const std::scoped_lock lock{mutex_};
    cudaStream_t own = own_stream(device);
    void* const data = allocate_on(own, device, bytes);
    check(cudaStreamSynchronize(own), "cudaStreamSynchronize");
    return data;
  }

  void deallocate(int device, void* data, std::size_t /*bytes*/) override {
    const std::scoped_lock lock{mutex_};
    cudaStream_t own = nullptr;
    if (detail::caught([&] { own = own_stream(device); })) {
      check(cudaFree(data), "cudaFree");  // This too takes a pool's memory, once its use has ended.
    } else {
      check(cudaFreeAsync(data, own), "cudaFreeAsync");
    }
  }

  void trim(int device) override {
    std::unique_lock lock{mutex_};
    const auto entry = free_streams_.extract(device);
    lock.unlock();
    if (entry.empty() || entry.mapped() == nullptr) return;
    // A pool lets go only of frees that the host has seen complete.
    const cudaError_t drained = cudaStreamSynchronize(entry.mapped());
    check(cudaStreamDestroy(entry.mapped()), "cudaStreamDestroy");
    check(drained, "cudaStreamSynchronize");
    cudaMemPool_t pool = nullptr;
    check(cudaDeviceGetMemPool(&pool, device), "cudaDeviceGetMemPool");
    check(cudaMemPoolTrimTo(pool, 0), "cudaMemPoolTrimTo");
  }

 private:
  static void* allocate_on(cudaStream_t stream, int device, std::size_t bytes) {
    void* data = nullptr;
    const cudaError_t error = cudaMallocAsync(&data, bytes, stream);
    if (error == cudaErrorNotSupported) {
      detail::raise(ErrorKind::cuda, "device {} has no stream-ordered allocation: use the caching allocator",
                    device);
    }
    check(error, "cudaMallocAsync");
    return data;
  }

  cudaStream_t own_stream(int device) {
    cudaStream_t& stream = free_streams_[device];
    if (stream == nullptr)
      check(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
    return stream;
  }

  std::mutex
      mutex_;  // It is held across calls on these streams, so that `trim` cannot destroy one under them.
  std::map<int, cudaStream_t> free_streams_;
};

}  // namespace

std::shared_ptr<Allocator> caching_allocator() { return std::make_shared<PlainAllocator>(true); }

std::shared_ptr<Allocator> exact_allocator() { return std::make_shared<PlainAllocator>(false); }

std::shared_ptr<Allocator> async_allocator() { return std::make_shared<AsyncAllocator>(); }

std::shared_ptr<Allocator> detail::pinned_allocator(bool cached) {
  return std::make_shared<PinnedAllocator>(cached);
}

}  // namespace sluice

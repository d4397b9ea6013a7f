#pragma once

#include <chrono>
#include <future>
#include <string_view>
#include <thread>

#include "support/support.hpp"

/// These tests allocate and free while streams are held, which a real driver may refuse to do.
#define NEEDS_FREE_DRIVER() \
  NEEDS_SIMULATOR();        \
  if (test::driver_may_wait()) SKIP("allocating may wait for a held stream")

namespace test {

using namespace std::chrono_literals;
using Bytes = sluice::Buffer<char>;

inline constexpr std::size_t mebibyte = std::size_t{1} << 20;

/// Options whose allocator has a cache, whatever SLUICE_ALLOCATOR says.
inline sluice::RuntimeOptions cached(sluice::RuntimeOptions options = {}) {
  options.allocator = sluice::caching_allocator();
  return options;
}

/// Allocates, and writes the ends of the buffer, so that the simulator sees any unordered reuse.
inline Bytes touched(Context& ctx, std::size_t size) {
  Bytes buffer = ctx.allocate<char>(size);
  for (char* const end : {buffer.data(), buffer.data() + size - 1}) {
    sluice::check(cudaMemsetAsync(end, 0, 1, ctx.stream()), "cudaMemsetAsync");
  }
  return buffer;
}

inline Future<Bytes> allocate(sluice::Runtime& runtime, std::size_t size, std::string_view name = "asker") {
  return runtime.enqueue({.name = name}, [size](Context& ctx) { return touched(ctx, size); });
}

/// An allocation on a thread of its own, which may wait.
inline std::future<Future<Bytes>> ask(sluice::Runtime& runtime, std::size_t size) {
  return std::async(std::launch::async, [&runtime, size] { return allocate(runtime, size); });
}

inline bool still_waits(const std::future<Future<Bytes>>& asker) {
  return asker.wait_for(50ms) == std::future_status::timeout;
}

/// The address that a temporary buffer gets.
inline const char* address_on(sluice::Runtime& runtime, cudaStream_t stream, std::size_t size) {
  const char* address = nullptr;
  runtime.enqueue({.stream = stream}, [&](Context& ctx) { address = touched(ctx, size).data(); });
  return address;
}

/// All that the runtime has taken from the device.
inline std::size_t taken(const Runtime& runtime) {
  const sluice::PoolStats pool = runtime.pool("device memory");
  return pool.bytes_in_use + pool.bytes_idle + pool.bytes_freeing;
}

/// Keeps a buffer until it is trimmed, as an idle FFT plan keeps its work area.
class IdleMemory final : public sluice::Resource {
 public:
  static std::shared_ptr<IdleMemory> attach(sluice::Runtime& runtime, std::size_t size) {
    auto memory = std::make_shared<IdleMemory>();
    runtime.enqueue([&](Context& ctx) { memory->buffer_ = touched(ctx, size); }).get();
    sluice::RuntimeLink{runtime}.attach(memory);
    return memory;
  }

  ~IdleMemory() override = default;
  void collect(std::vector<sluice::PoolStats>& /*stats*/) const override {}
  void trim() override {
    if (trimmed_.exchange(true)) return;
    buffer_ = {};
    after_trim();
  }

  std::function<void()> after_trim = [] {};

 private:
  Bytes buffer_;
  std::atomic<bool> trimmed_{false};
};

/// A product type that has opted in to giving up its buffers early.
struct Pair {
  static constexpr bool owns_its_buffers = true;
  void visit_parts(sluice::Parts& parts) { parts(own, borrowed); }

  Ints own;
  std::shared_ptr<Ints> borrowed{};
};

}  // namespace test

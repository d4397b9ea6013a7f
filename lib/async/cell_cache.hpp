#pragma once

#include <cstddef>
#include <mutex>
#include <new>
#include <utility>

#include <sluice/core/counted.hpp>
#include <sluice/core/resource.hpp>

#include "core/futex.hpp"
#include "core/process.hpp"

namespace sluice::detail {

/// The host memory of a runtime's futures. They are made on one thread and often die on another, which is the
/// heap's slowest case. Each block that is out counts as a reference, since futures may outlive the runtime.
class CellCache final : public Counted, public Resource {
 public:
  static constexpr std::size_t block_size = 512;

  explicit CellCache(std::size_t max_idle) noexcept : max_idle_{max_idle} {}

  [[gnu::always_inline]] void* take() {
    mutex_.lock();
    void* const block = idle_;
    if (block == nullptr) [[unlikely]] {
      ++misses_;
      mutex_.unlock();
      return take_new();
    }
    idle_ = idle_->next;
    --idle_count_;
    ++hits_;
    mutex_.unlock();
    retain();
    return block;
  }

  void put(void* block) noexcept {
    if (!process_running()) return;
    mutex_.lock();
    if (idle_count_ < max_idle_) [[likely]] {
      idle_ = ::new (block) Idle{idle_};
      ++idle_count_;
    } else {
      ::operator delete(block);
    }
    mutex_.unlock();
    release();
  }

  void warm_up(std::size_t count);

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  struct Idle {
    Idle* next;
  };

  ~CellCache() override { free_idle(); }
  void unreferenced() noexcept override { delete this; }
  void* take_new();
  void free_idle() noexcept;

  mutable Mutex mutex_;
  Idle* idle_ = nullptr;
  std::size_t idle_count_ = 0;
  std::size_t max_idle_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace sluice::detail

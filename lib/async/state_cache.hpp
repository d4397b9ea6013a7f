#pragma once

#include <cstddef>
#include <mutex>

#include <sluice/core/counted.hpp>
#include <sluice/core/resource.hpp>

namespace sluice::detail {

/// The host memory of a runtime's futures. They are made on one thread and often die on another, which is the
/// heap's slowest case. Each block that is out counts as a reference, since futures may outlive the runtime.
class StateCache final : public Counted, public Resource {
 public:
  static constexpr std::size_t block_size = 1024;

  explicit StateCache(std::size_t max_idle) noexcept : max_idle_{max_idle} {}

  void* take();
  void put(void* block) noexcept;
  void warm_up(std::size_t count);

  void collect(std::vector<PoolStats>& stats) const override;
  void trim() override;
  void close() override;

 private:
  struct Idle {
    Idle* next;
  };

  ~StateCache() override { free_idle(); }
  void unreferenced() noexcept override { delete this; }
  void free_idle() noexcept;

  mutable std::mutex mutex_;
  Idle* idle_ = nullptr;
  std::size_t idle_count_ = 0;
  std::size_t max_idle_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace sluice::detail

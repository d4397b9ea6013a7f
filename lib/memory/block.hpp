#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>

#include <sluice/async/executor.hpp>
#include <sluice/core/counted.hpp>

#include "memory/ledger.hpp"

namespace sluice::detail {

class MemoryPool;

/// One allocation. Buffers and unfinished scopes each count as a reference, so a block with none is known to
/// be unused by every stream. As a task, it frees itself.
class Block final : public Counted, public Task {
 public:
  static constexpr unsigned uncached = ~0U;

  explicit Block(std::shared_ptr<MemoryPool> owner) noexcept : pool{std::move(owner)} {}
  ~Block() override = default;

  using Counted::set_references;

  void run() noexcept override;

  std::shared_ptr<MemoryPool> pool;
  void* data = nullptr;
  std::size_t capacity = 0;
  unsigned size_class = uncached;
  unsigned shard = 0;
  Block* next_idle = nullptr;
  std::uint64_t idle_since = 0;  ///< On the pool's count of misses.
  std::list<Block*>::iterator entry;
  std::function<void()> deleter;  ///< Of adopted memory.

  // Read by whoever asks what is held, at any time.
  std::atomic<Account*> account{nullptr};  ///< Null while no one has it.
  std::atomic<std::size_t> bytes{0};

 private:
  void unreferenced() noexcept override;
};

}  // namespace sluice::detail

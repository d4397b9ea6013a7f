#pragma once

#include <atomic>
#include <cstddef>
#include <memory>
#include <mutex>
#include <vector>

#include <sluice/core/resource.hpp>

#include "core/this_thread.hpp"

namespace sluice::detail {

/// Pipelines' recordings, which hold memory only to save time. An allocation has them dropped before it waits
/// for that memory. Any threads may call at once.
class Expendables {
 public:
  void add_owner(std::weak_ptr<Resource> owner) {
    const std::scoped_lock lock{mutex_};
    std::erase_if(owners_, [](const auto& known) { return known.expired(); });
    owners_.push_back(std::move(owner));
  }

  /// A recording counts from the start of its capture until its memory is back in the pools.
  void count_in() noexcept { ++count_; }
  void count_out() noexcept { --count_; }
  [[nodiscard]] bool any() const noexcept { return count_ > 0; }

  /// The memory of a recording that is being replayed comes back when that work ends.
  void drop() {
    std::unique_lock lock{mutex_};
    const std::vector<std::weak_ptr<Resource>> owners = owners_;
    lock.unlock();
    const NoKeeper no_keeper;
    for (const auto& known : owners) {
      if (const std::shared_ptr<Resource> owner = known.lock()) owner->trim();
    }
  }

 private:
  std::mutex mutex_;
  std::vector<std::weak_ptr<Resource>> owners_;
  std::atomic<std::size_t> count_{0};
};

}  // namespace sluice::detail

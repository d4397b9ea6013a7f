#pragma once

#include <array>
#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <utility>
#include <vector>

#include <sluice/fft/fft_plan_pool.hpp>

#include "plan.hpp"

namespace sluice::fft {

/// A plan and its place in the rack, whose lock guards all but `plan` and `leased`.
struct Slot {
  Slot(std::shared_ptr<PlanRack> owner, const RuntimeLink& runtime, Context& ctx, const FftShape& shape)
      : rack{std::move(owner)}, plan{runtime, ctx, shape} {}

  std::shared_ptr<PlanRack> rack;  ///< Queued work may outlive the pool.
  Plan plan;
  std::uint64_t idle_since = 0;
  std::size_t uses = 0;      ///< Leases whose scope's work has yet to end. It is idle at 0.
  std::uint64_t stream = 0;  ///< The id of the one stream that they are all on.
  std::atomic<bool> leased{false};
};

/// One lease of a plan, kept by the FftLease and by its scope. Counting these under the rack's lock, and not
/// references to the plan, means that a plan cannot be lent again while a thread is about to call it idle.
class PlanUse final : public Counted {
 public:
  PlanUse() = default;
  ~PlanUse() override = default;

  void begin(Slot& slot) noexcept {
    slot_ = &slot;
    set_references(1);
  }
  [[nodiscard]] Slot& slot() const noexcept { return *slot_; }

  /// Lets the next scope on the same stream have the plan.
  void end_lease() noexcept {
    slot_->leased.store(false, std::memory_order_release);
    release();
  }

  PlanUse* next_spare = nullptr;

 private:
  void unreferenced() noexcept override;

  Slot* slot_ = nullptr;
};

/// The plans of one pool: which are busy, which are idle, and which wait to be destroyed. Its lock is never
/// held during a CUDA or cuFFT call.
class PlanRack final : public Resource, public std::enable_shared_from_this<PlanRack>, private Task {
 public:
  PlanRack(RuntimeLink runtime, const FftPlanPoolOptions& options);
  ~PlanRack() override;

  [[nodiscard]] const RuntimeLink& runtime() const noexcept { return runtime_; }

  /// A plan that `stream` may execute now, made if need be. The caller must call `end_lease`.
  [[nodiscard]] PlanUse& lend(Context& ctx, const FftShape& shape, std::uint64_t stream);
  /// As `close`, but leaves the destroying to a thread that may block.
  void abandon() noexcept;

  [[nodiscard]] PoolStats stats() const;
  void collect(std::vector<PoolStats>& all) const override { all.push_back(stats()); }
  void trim() override;
  void close() override;

 private:
  friend class PlanUse;

  using Slots = std::list<Slot>;
  using Shelf = std::vector<Slot*>;
  static constexpr unsigned shelf_bits = 8;

  Shelf& shelf_for(const FftShape& shape) noexcept;
  PlanUse& lend_new(Context& ctx, const FftShape& shape, std::uint64_t stream);
  Slot* find(Context& ctx, const FftShape& shape, std::uint64_t stream);
  void stock_use();
  PlanUse& begin_use(Slot& slot, std::uint64_t stream) noexcept;
  /// The lease is over, and so is the work of its scope. Never blocks.
  void finish(PlanUse& use) noexcept;
  [[nodiscard]] bool over_bounds() const noexcept;
  [[nodiscard]] bool worth_keeping(const Slot& slot) const noexcept;
  void evict(const Slot& newest, std::unique_lock<std::mutex>& lock) noexcept;
  void condemn(Slots::iterator slot) noexcept;
  void condemn_idle() noexcept;
  void post_sweep(std::unique_lock<std::mutex>& lock) noexcept;
  void run() noexcept override;
  void free_spare_uses() noexcept;

  const RuntimeLink runtime_;
  const FftPlanPoolOptions options_;

  mutable std::mutex mutex_;
  std::array<Shelf, 1U << shelf_bits> shelves_;
  Slots slots_;
  Slots condemned_;
  std::size_t idle_plans_ = 0;
  std::size_t idle_bytes_ = 0;
  std::uint64_t clock_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
  PlanUse* spare_uses_ = nullptr;
  bool closed_ = false;
  std::shared_ptr<PlanRack> sweeper_;  ///< Itself, while it is posted as a task.
};

}  // namespace sluice::fft

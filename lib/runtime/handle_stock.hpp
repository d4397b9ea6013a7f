#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <list>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <unordered_map>
#include <vector>

#include <sluice/runtime/detail/handle_rack.hpp>

namespace sluice::detail {

/// A handle and what its stock knows of it.
struct StockedHandle {
  StockedHandle(std::shared_ptr<HandleStock> owner, Context& ctx, const HandleRequest& request);
  ~StockedHandle();
  StockedHandle(const StockedHandle&) = delete;
  StockedHandle& operator=(const StockedHandle&) = delete;

  const std::shared_ptr<HandleStock> stock;  ///< Queued work may outlive the rack.
  const int device;
  const std::size_t hash;
  std::unique_ptr<PooledHandle> handle;
  std::size_t bytes = 0;

  std::atomic<bool> leased{false};
  std::optional<std::uint64_t> bound_stream;  ///< Belongs to whoever has the lease.

  // The stock's lock guards these.
  std::size_t uses = 0;      ///< Leases whose scope's work has yet to end. It is idle at 0.
  std::uint64_t stream = 0;  ///< The id of the one stream that they are all on.
  std::uint64_t idle_since = 0;
};

/// One lease of a handle, kept by the RackLease and by its scope. The stock counts these under its lock, and
/// not references to the handle, so that a handle cannot be lent again while a thread is about to call it
/// idle.
class HandleUse final : public Counted {
 public:
  HandleUse() = default;
  ~HandleUse() override = default;

  /// Starts with one reference, which is the lease's.
  void begin(StockedHandle& handle) noexcept {
    handle_ = &handle;
    set_references(1);
  }
  [[nodiscard]] StockedHandle& stocked() const noexcept { return *handle_; }

  HandleUse* next_spare = nullptr;

 private:
  void unreferenced() noexcept override;

  StockedHandle* handle_ = nullptr;
};

/// The handles of one rack: which are busy, which are idle, and which wait to be destroyed. Its lock is never
/// held during a call into CUDA or a handle's library.
class HandleStock final : public Resource, public std::enable_shared_from_this<HandleStock>, private Task {
 public:
  HandleStock(const Runtime& runtime, std::string name, std::size_t max_idle, std::size_t max_idle_bytes);
  ~HandleStock() override;

  [[nodiscard]] const RuntimeLink& runtime() const noexcept { return runtime_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }

  /// A use of a handle that `stream` may have now, which is made if need be.
  [[nodiscard]] HandleUse& lend(Context& ctx, const HandleRequest& request, std::uint64_t stream);
  /// The lease is over, and so is the work of its scope. Never blocks.
  void finish(HandleUse& use) noexcept;
  /// As `close`, but leaves the destroying to a thread that may block.
  void abandon() noexcept;

  [[nodiscard]] PoolStats stats() const;
  void collect(std::vector<PoolStats>& all) const override { all.push_back(stats()); }
  void trim() override;
  void close() override;

 private:
  using Handles = std::list<StockedHandle>;

  StockedHandle* find(const HandleRequest& request, int device, std::uint64_t stream) noexcept;
  void reserve_use();
  HandleUse& begin_use(StockedHandle& handle, std::uint64_t stream) noexcept;
  void free_spare_uses() noexcept;
  [[nodiscard]] bool over_bounds() const noexcept;
  void condemn(Handles::iterator handle) noexcept;
  void condemn_idle() noexcept;
  void post_sweep(std::unique_lock<std::mutex>& lock) noexcept;
  void run() noexcept override;

  const RuntimeLink runtime_;
  const std::string name_;
  const std::size_t max_idle_;
  const std::size_t max_idle_bytes_;

  mutable std::mutex mutex_;
  Handles handles_;
  std::unordered_multimap<std::size_t, StockedHandle*> by_hash_;
  Handles condemned_;
  std::size_t idle_ = 0;
  std::size_t idle_bytes_ = 0;
  std::uint64_t clock_ = 0;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
  HandleUse* spare_uses_ = nullptr;  ///< So that a warm lease allocates nothing.
  bool closed_ = false;
  std::shared_ptr<HandleStock> sweeper_;  ///< Itself, while it is posted as a task.
};

}  // namespace sluice::detail

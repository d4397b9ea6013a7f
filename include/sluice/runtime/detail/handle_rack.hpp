#pragma once

#include <cstddef>
#include <memory>
#include <string>
#include <utility>

#include <sluice/runtime/runtime_link.hpp>

namespace sluice::detail {

class HandleUse;
class HandleStock;

/// Owns another library's handle. It is made and destroyed with its device current, on a thread that may
/// block, and is never destroyed while work that uses it is queued.
class SLUICE_API PooledHandle {
 public:
  PooledHandle(const PooledHandle&) = delete;
  PooledHandle& operator=(const PooledHandle&) = delete;
  virtual ~PooledHandle() = default;

  /// The device memory that it keeps. It is asked once, when the handle has been made.
  [[nodiscard]] virtual std::size_t bytes() const = 0;
  /// Sends its work to the context's stream. It is called only when the stream changes.
  virtual void bind(Context& ctx) = 0;

 protected:
  PooledHandle() = default;
};

/// The kind of handle that a scope wants.
class SLUICE_API HandleRequest {
 public:
  HandleRequest(const HandleRequest&) = delete;
  HandleRequest& operator=(const HandleRequest&) = delete;

  /// The same for all requests that one handle can serve.
  [[nodiscard]] virtual std::size_t hash() const noexcept { return 0; }
  [[nodiscard]] virtual bool accepts(const PooledHandle& /*handle*/) const noexcept { return true; }
  [[nodiscard]] virtual std::unique_ptr<PooledHandle> make(Context& ctx) const = 0;

 protected:
  HandleRequest() = default;
  ~HandleRequest() = default;
};

/// Sole use of a handle on the host. The scope that took it keeps the handle until its work has ended.
class SLUICE_API RackLease {
 public:
  RackLease(RackLease&& other) noexcept : use_{std::exchange(other.use_, nullptr)}, handle_{other.handle_} {}
  RackLease& operator=(RackLease other) noexcept {
    std::swap(use_, other.use_);
    std::swap(handle_, other.handle_);
    return *this;
  }
  ~RackLease();

  [[nodiscard]] PooledHandle& handle() const noexcept { return *handle_; }

 private:
  friend class HandleRack;

  explicit RackLease(HandleUse& use) noexcept;

  HandleUse* use_;
  PooledHandle* handle_;
};

/// What FftPlanPool and HandlePool are made of: it lends handles so that no two streams ever share one in
/// flight. Any threads may call at once. Destroying it never blocks.
class SLUICE_API HandleRack {
 public:
  /// Past either bound, the least recently used idle handles are destroyed.
  HandleRack(const Runtime& runtime, std::string name, std::size_t max_idle, std::size_t max_idle_bytes);
  ~HandleRack();
  HandleRack(const HandleRack&) = delete;
  HandleRack& operator=(const HandleRack&) = delete;

  [[nodiscard]] const RuntimeLink& runtime() const noexcept;
  /// A handle that is idle or was last used on the context's stream, or else a new one.
  [[nodiscard]] RackLease lend(Context& ctx, const HandleRequest& request);
  /// Makes sure of `count` handles on each device, as far as the bounds allow. Blocks.
  void warm_up(const HandleRequest& request, std::size_t count);
  void trim();
  [[nodiscard]] PoolStats stats() const;

 private:
  std::shared_ptr<HandleStock> stock_;
};

}  // namespace sluice::detail

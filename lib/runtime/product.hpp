#pragma once

#include <atomic>
#include <memory>
#include <mutex>
#include <string_view>

#include <sluice/memory/detail/owned_buffers.hpp>

#include "async/future_state.hpp"
#include "device/device_set.hpp"

namespace sluice::detail {

/// Where a product was made.
struct Origin {
  static constexpr int no_device = -1;

  Point point;  ///< The end of its scope's work. It has no stream if the scope took none.
  int device = no_device;
};

/// What scopes know of a future's value: where it was made, who is reading it, and all the work that has used
/// it. When the last handle goes, it gives up the value's buffers. Any threads may call at once.
class Product final : public FutureState::Attachment {
 public:
  /// The product of a future that has been published. One that host code made gets its product here.
  static Product& of(FutureState& state);

  /// The result of a scope, which has this as a member.
  explicit Product(FutureState& state) noexcept : state_{state} {}

  /// These two are for the scope that makes the value, before anybody can read it.
  void set_devices(std::shared_ptr<DeviceSet> devices) noexcept { devices_ = std::move(devices); }
  void publish(const Origin& origin, const ProductType& type) noexcept;

  [[nodiscard]] FutureState& state() const noexcept { return state_; }
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }
  /// The devices of the runtime that made it.
  [[nodiscard]] DeviceSet& devices() const noexcept { return *devices_; }

  /// A scope of the runtime that owns `devices` begins to read. Throws if the value was taken.
  void begin_read(const std::shared_ptr<DeviceSet>& devices);
  /// As `begin_read`, but no other scope may read from now on. Adds all the earlier work to `earlier`. Throws
  /// if another scope is reading, or another runtime has.
  void begin_take(const std::shared_ptr<DeviceSet>& devices, std::string_view taker, PointSet& earlier);
  /// The reader's work ends at `end`.
  void end_read(Point end) noexcept;

  /// Whether it is a copy of a constant that has been replaced.
  std::atomic<bool> superseded{false};

 private:
  void note_runtime(const std::shared_ptr<DeviceSet>& devices) noexcept;
  void handles_gone() noexcept override;
  void value_gone() noexcept override;

  FutureState& state_;
  Origin origin_;
  const ProductType* type_ = nullptr;  // It is null if host code made the value.
  bool on_heap_ = false;
  bool kept_by_work_ = false;

  std::mutex mutex_;
  std::shared_ptr<DeviceSet> devices_;  // Of the first runtime to use it. All the points are on its streams.
  bool used_by_several_runtimes_ = false;
  std::size_t open_readers_ = 0;
  PointSet uses_;
};

}  // namespace sluice::detail

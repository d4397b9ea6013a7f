#pragma once

#include <atomic>
#include <functional>
#include <memory>
#include <string>
#include <vector>

#include "device/event_pool.hpp"
#include "device/stream_pool.hpp"
#include "device/watcher.hpp"

namespace sluice::detail {

/// The devices that one runtime may use, with their streams and events and the watcher over them all. A
/// device gets a context only when its pools are first used.
class DeviceSet {
 public:
  /// An empty `ids` means the thread's current device, if there is any. `on_progress` is the watcher's.
  DeviceSet(std::vector<int> ids, std::size_t max_streams, Waiting waiting,
            std::function<void()> on_progress);
  ~DeviceSet() { stop(); }
  DeviceSet(const DeviceSet&) = delete;
  DeviceSet& operator=(const DeviceSet&) = delete;

  [[nodiscard]] Health& health() noexcept { return health_; }
  [[nodiscard]] Watcher& watcher() noexcept { return watcher_; }
  [[nodiscard]] const std::vector<int>& ids() const noexcept { return found_.ids; }
  [[nodiscard]] const std::string& why_none() const noexcept { return found_.why_none; }

  /// Throws if there is no device.
  [[nodiscard]] int first() const {
    if (found_.ids.empty()) refuse(0);
    return found_.ids.front();
  }

  /// Throws if the device is not in the set.
  StreamPool& streams(int device) {
    const auto index = static_cast<std::size_t>(device);
    if (index >= pools_.size() || !pools_[index]) refuse(device);
    return pools_[index]->streams;
  }

  [[nodiscard]] bool owns(const Stream& stream) const noexcept { return &stream.watcher() == &watcher_; }
  [[nodiscard]] std::vector<Stream*> all_streams() const;
  [[nodiscard]] std::vector<Resource*> resources() const;

  /// Has all the work that is queued now finished as soon as it ends, and returns where it ends on each
  /// stream.
  std::vector<Point> hurry_all();
  /// Has the watcher follow the points that open scopes have made, as `recycle` does, which have no event.
  void follow_open_scopes();
  /// Waits until all the work that is queued now has been finished.
  void drain();
  void stop() noexcept { watcher_.stop(); }

  /// Whether the end of some queued work may drop buffers that the memory pools still count as in use.
  [[nodiscard]] bool may_free_memory() const;
  /// The values that may own buffers, and that nothing keeps but queued work.
  std::atomic<std::size_t> values_kept_by_work{0};

 private:
  struct Found {
    std::vector<int> ids;
    std::string why_none;
  };

  struct Pools {
    Pools(int device, std::size_t max_streams, Waiting waiting, Watcher& watcher, Health& health)
        : events{device, cudaEventDisableTiming | (waiting == Waiting::sleeping ? cudaEventBlockingSync : 0U),
                 health},
          streams{device, max_streams, events, watcher, health} {}
    EventPool events;
    StreamPool streams;
  };

  static Found find(std::vector<int> ids);
  [[noreturn]] void refuse(int device) const;

  Found found_;
  Health health_;
  std::vector<std::unique_ptr<Pools>> pools_;  // By device id.
  Watcher watcher_;
};

}  // namespace sluice::detail

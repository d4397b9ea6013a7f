#pragma once

#include <chrono>
#include <cstddef>
#include <mutex>
#include <thread>
#include <vector>

#include <sluice/device/waiting.hpp>

#include "device/stream.hpp"

namespace sluice::detail {

/// Sees to it that all queued work is finished once it has ended, whether or not anybody asks.
///
/// Waking a thread costs more than a whole producer, so a stream with work is at first only listed, and a
/// patrol thread looks at the list every millisecond. A stream that somebody waits for is hurried: it gets
/// a sleeper, a thread of its own that blocks in the driver, so that a stuck stream delays no other. When
/// polling there are no sleepers, and the patrol does the querying. With nothing listed, all threads sleep.
class Watcher {
 public:
  Watcher(Waiting waiting, std::size_t max_sleepers);
  ~Watcher() { stop(); }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// Called by a stream that has work and is not on the list.
  void list(Stream& stream) noexcept;

  /// Called by a stream that was hurried.
  void attend(Stream& stream) noexcept;

  /// Joins the threads. No work is pending.
  void stop() noexcept;

 private:
  using Lock = std::unique_lock<Mutex>;

  bool assign_sleeper(Stream& stream) noexcept;
  void wake_patrol() noexcept;
  void run_patrol() noexcept;
  bool patrol_once(Lock& lock, bool tick) noexcept;
  [[nodiscard]] bool all_attended() const noexcept;
  void run_sleeper() noexcept;

  Waiting waiting_;
  std::size_t max_sleepers_;

  Mutex mutex_;
  bool stopping_ = false;

  Stream* listed_ = nullptr;
  bool patrol_parked_ = false;
  bool hurried_ = false;
  Condition patrol_wake_;

  Stream* queued_ = nullptr;
  std::size_t spare_sleepers_ = 0;
  Condition sleeper_wake_;
  std::vector<std::thread> sleepers_;
  std::thread patrol_;
};

}  // namespace sluice::detail

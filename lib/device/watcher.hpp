#pragma once

#include <condition_variable>
#include <cstddef>
#include <functional>
#include <mutex>
#include <thread>
#include <vector>

#include <sluice/device/waiting.hpp>

#include "device/stream.hpp"

namespace sluice::detail {

/// Sees to it that queued work is finished once it has ended, whether or not anybody asks.
///
/// Waking a thread costs more than a kernel launch, so a stream with work is at first only listed, and a
/// patrol thread looks at the list every millisecond. A stream that somebody waits for is hurried. It then
/// gets a sleeper, a thread of its own that blocks in the driver, so that a stuck stream delays no other.
/// When polling there are no sleepers, and the patrol does the querying. With nothing listed, all threads
/// sleep.
class Watcher {
 public:
  /// `on_progress` is called, under no lock, whenever a stream is found to be further on.
  Watcher(Waiting waiting, std::size_t max_sleepers, std::function<void()> on_progress);
  ~Watcher() { stop(); }
  Watcher(const Watcher&) = delete;
  Watcher& operator=(const Watcher&) = delete;

  /// Notes that `stream` has work which its owner will have followed later. If the owner stalls, the patrol
  /// does.
  void list(Stream& stream) noexcept;
  /// Has the work up to `point` finished soon after it ends. If no event covers the point by then, the
  /// watcher must poll until the whole stream is empty.
  void follow(Point point) noexcept;
  /// Has the work that is being followed on `stream` finished as soon as it ends.
  void hurry(Stream& stream) noexcept;
  /// As `hurry`, but wakes nobody. The stream joins a line, which a sleeper works through when it has
  /// finished its own stream. If none does, or it is held up on the way, the patrol steps in.
  void line_up(Stream& stream) noexcept;
  /// Has one sleeper start on the line.
  void hurry_line() noexcept;
  /// Finishes, on this thread, the followed work that has ended. It never waits for the device.
  void poll(Stream& stream) noexcept;
  /// Finishes, on this thread, the work that the timeline has passed, unless another thread is doing so.
  void finish_passed(Stream& stream) noexcept;

  /// Joins the threads. No work may be pending.
  void stop() noexcept;

 private:
  using Lock = std::unique_lock<std::mutex>;

  bool assign_sleeper(Stream& stream) noexcept;
  Stream* next_in_line() noexcept;
  void wake_patrol() noexcept;
  void run_patrol() noexcept;
  bool patrol_once(Lock& lock, bool tick) noexcept;
  void unlist_quiet_streams() noexcept;
  [[nodiscard]] bool all_have_sleepers() const noexcept;
  void run_sleeper() noexcept;
  void sleep_on(Stream& stream, Lock& lock) noexcept;

  Waiting waiting_;
  std::size_t max_sleepers_;
  std::function<void()> on_progress_;

  std::mutex mutex_;
  bool stopping_ = false;

  Stream* listed_ = nullptr;
  bool patrol_parked_ = false;
  bool hurried_ = false;
  std::condition_variable patrol_wake_;

  Stream* first_in_line_ = nullptr;
  Stream* last_in_line_ = nullptr;

  Stream* queued_ = nullptr;
  std::size_t spare_sleepers_ = 0;
  std::condition_variable sleeper_wake_;
  std::vector<std::thread> sleepers_;
  std::thread patrol_;
};

}  // namespace sluice::detail

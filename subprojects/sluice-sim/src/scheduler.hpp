#pragma once

#include <condition_variable>
#include <cstddef>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <mutex>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include "options.hpp"
#include "stream.hpp"

namespace sluice::sim {

/// Lets go of a held mutex for a scope.
class Unlocked {
 public:
  explicit Unlocked(std::mutex& mutex) : mutex_{mutex} { mutex_.unlock(); }
  ~Unlocked() { mutex_.lock(); }
  Unlocked(const Unlocked&) = delete;
  Unlocked& operator=(const Unlocked&) = delete;

 private:
  std::mutex& mutex_;
};

/// Decides when queued work runs, and runs it: device work on one thread, callbacks on another. Callers hold
/// the simulator's lock, which the members that wait let go of meanwhile.
class Scheduler {
 public:
  /// Told when work cannot go on, with a finding's kind and text and the fault that should follow.
  using Trouble = std::function<void(const char* kind, const std::string& text, cudaError_t fault)>;

  Scheduler(std::mutex& mutex, const Options& options, Trouble trouble);

  void add(const std::shared_ptr<Stream>& stream, Operation operation);
  /// Asks for the work up to `point`, which starts after the grace period if it has not yet.
  void request(const Point& point);
  /// Requests `point` and waits for it. Throws Refusal if a fault comes first.
  void wait(const Point& point);
  /// Waits for all of `points`, while other threads stop in `pass_driver_lock`.
  void wait_with_driver_lock(const std::vector<Point>& points);
  void pass_driver_lock();
  /// Waits until all the queued work has either ended or is held up.
  void drain();
  /// Makes a caller that has queued very much wait for some of it, unless that work is held up.
  void throttle();
  /// Says that the running operation has done something, though it has not finished.
  void note_progress() { last_progress_ = std::chrono::steady_clock::now(); }
  /// How many warp instructions the next slice of a kernel may run.
  std::uint64_t slice_budget();

  /// Drops the queued work, and ends all waits with `error`.
  void drop_all(cudaError_t error);
  /// Waits until the device thread is between two slices.
  void wait_for_slice();
  /// At exit: runs what can still run, for its findings, and ends the threads.
  void finish();

 private:
  struct Request {
    Point point;
    Time due;
  };
  struct Waiter {
    std::function<bool()> satisfied;
    std::condition_variable wake{};
    cudaError_t error = cudaSuccess;
  };

  void start_threads();
  void run_device();
  void run_callbacks();
  void keep_time(Time now);
  std::shared_ptr<Stream> pick();
  void step(const std::shared_ptr<Stream>& stream);
  void complete(Stream& stream);
  void report_no_progress();
  [[nodiscard]] Time next_deadline() const;

  void want(const Point& point);
  void want_all();
  cudaError_t block(std::function<bool()> satisfied, Time deadline = Time::max());
  void wake_waiters();

  std::mutex& mutex_;
  const Options& options_;
  Trouble trouble_;
  std::mt19937_64 program_choices_;
  std::mt19937_64 device_choices_;

  std::vector<std::shared_ptr<Stream>> busy_;
  std::deque<std::shared_ptr<Stream>> callbacks_;
  std::deque<Request> requests_;
  std::vector<Waiter*> waiters_;
  std::size_t pending_ = 0;
  std::size_t pending_limit_;
  std::int64_t turns_ = 0;
  int driver_locks_ = 0;

  Time last_progress_;
  Time quiet_at_ = Time::max();  // When work that nobody asked for starts after all.
  Time poll_at_ = Time::max();   // When spinning kernels next get a turn.
  std::chrono::microseconds poll_period_{};
  bool has_wanted_work_ = false;
  bool stalled_ = true;
  bool in_slice_ = false;
  bool exiting_ = false;
  bool stopped_ = false;

  std::condition_variable device_wake_;
  std::condition_variable callback_wake_;
  std::thread device_thread_;
  std::thread callback_thread_;
};

}  // namespace sluice::sim

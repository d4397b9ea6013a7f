#include <algorithm>
#include <mutex>
#include <thread>
#include <vector>

#include <sluice/async/executor.hpp>

#include "async/task_queue.hpp"
#include "core/futex.hpp"
#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"

namespace sluice {

/// Each thread shares this, so that a task may destroy the pool that runs it.
class ThreadPool::Shared final : public detail::BlockingObserver,
                                 public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(std::size_t size) : size_{size} {}

  void post(Task& task) noexcept {
    std::unique_lock lock{mutex_};
    queue_.push(task);
    if (!detail::caught([this] { find_thread(); }) || !threads_.empty()) return;
    Task& stranded = queue_.pop();
    lock.unlock();
    stranded.run();
  }

  void drain() {
    const detail::BlockingWait blocking;
    std::unique_lock lock{mutex_};
    quiet_.wait(lock, [this] { return queue_.empty() && running_ == 0; });
  }

  void stop() noexcept {
    std::unique_lock lock{mutex_};
    stopping_ = true;
    if (detail::this_thread.pool == this) stand_aside();
    wake_.notify_all();
    while (!threads_.empty()) {
      std::thread thread = std::move(threads_.back());
      threads_.pop_back();
      lock.unlock();
      detail::finish_thread(thread);
      lock.lock();
    }
    if (detail::this_thread.pool == this) ++running_;
  }

  void blocking() override {
    const std::scoped_lock lock{mutex_};
    stand_aside();
    // With no thread to be had, the queue waits for this task instead.
    if (!queue_.empty()) static_cast<void>(detail::caught([this] { find_thread(); }));
  }

  void unblocked() noexcept override {
    const std::scoped_lock lock{mutex_};
    ++running_;
  }

 private:
  void stand_aside() noexcept {
    if (--running_ == 0 && queue_.empty()) quiet_.notify_all();
  }

  // Called after each push, so that every queued task has a thread on its way if the pool has room.
  void find_thread() {
    if (running_ + wake_calls_ >= size_) return;
    if (spare_ > 0) {
      --spare_;
      wake_.notify_one();
    } else {
      threads_.reserve(threads_.size() + 1);
      threads_.push_back(
          detail::start_thread("sluice-worker", [self = shared_from_this()] { self->work(); }));
    }
    ++wake_calls_;
  }

  [[gnu::flatten]] void work() noexcept {
    detail::this_thread.pool = this;
    std::unique_lock lock{mutex_};
    while (true) {
      wake_.wait(lock, [this] { return wake_calls_ > 0 || stopping_; });
      if (wake_calls_ > 0) --wake_calls_;
      while (!queue_.empty() && running_ < size_) {
        Task& task = queue_.pop();
        ++running_;
        lock.unlock();
        task.run();
        lock.lock();
        stand_aside();
      }
      if (stopping_) return;
      ++spare_;
    }
  }

  const std::size_t size_;
  detail::Mutex mutex_;
  detail::Condition wake_;
  detail::Condition quiet_;
  detail::TaskQueue queue_;
  std::vector<std::thread> threads_;
  std::size_t running_ = 0;  // In a task, and not waiting for a future.
  std::size_t spare_ = 0;    // Asleep, and not called for.
  std::size_t wake_calls_ = 0;
  bool stopping_ = false;
};

ThreadPool::ThreadPool(std::size_t threads)
    : shared_{std::make_shared<Shared>(threads > 0 ? threads
                                                   : std::max(1U, std::thread::hardware_concurrency()))} {}

ThreadPool::~ThreadPool() {
  // A forked child has none of the threads, and an exiting process may be exiting from one of them.
  if (detail::process_running()) shared_->stop();
}

void ThreadPool::post(Task& task) noexcept { shared_->post(task); }

void ThreadPool::drain() { shared_->drain(); }

}  // namespace sluice

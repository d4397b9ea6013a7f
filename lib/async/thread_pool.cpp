#include "async/thread_pool.hpp"

#include <algorithm>
#include <chrono>
#include <condition_variable>
#include <mutex>
#include <thread>
#include <utility>
#include <vector>

#include "async/pool_queue.hpp"
#include "core/blocking.hpp"
#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/this_thread.hpp"
#include "core/thread.hpp"

namespace sluice {
namespace {

using detail::Awaited;

/// How long a thread that the pool has no need of stays, in case it is needed again.
constexpr std::chrono::seconds linger{1};

thread_local constinit bool releasing_executor = false;

}  // namespace

/// The pool's state. Each thread shares it, so that the threads may outlive the ThreadPool.
///
/// A thread is running a task, blocked in one, idle, or on its way from idle to the queue. Only one is on its
/// way at a time, and it calls the next if it leaves tasks behind, so a burst of short tasks wakes few
/// threads.
class [[gnu::visibility("hidden")]] ThreadPool::Shared final : public std::enable_shared_from_this<Shared> {
 public:
  explicit Shared(std::size_t size) : size_{size} {}
  ~Shared() {
    if (last_retired_.joinable()) last_retired_.detach();
  }
  Shared(const Shared&) = delete;
  Shared& operator=(const Shared&) = delete;

  void post(Task& task) noexcept {
    Lock lock{mutex_};
    if (threads_ == 0 && !has_idle_thread()) {
      lock.unlock();
      return inline_executor()->post(task);  // The system has no thread to give, and the task must run.
    }
    queue_.push(task);
    unlock_and_call_thread(lock);
  }

  void drain() {
    const detail::BlockingWait blocking;
    Lock lock{mutex_};
    quiet_.wait(lock, [this] { return quiet(); });
  }

  /// Tells the threads to end once every task has.
  void stop() noexcept {
    const std::scoped_lock lock{mutex_};
    stopping_ = true;
    if (finished()) wake_all();
  }

  void join() noexcept {
    detail::run_parked_tasks();
    const detail::MayBlock blocking;
    Lock lock{mutex_};
    quiet_.wait(lock, [this] { return threads_ == 0; });
    std::thread last = std::move(last_retired_);
    lock.unlock();
    detail::finish_thread(last);
  }

  [[nodiscard]] bool owns_this_thread() const noexcept { return employer == this; }

 private:
  using Lock = std::unique_lock<std::mutex>;

  /// One thread. It sleeps on a condition of its own, so that the pool can call the thread that worked last
  /// and leave the surplus ones to retire.
  struct Worker final : detail::BlockingObserver {
    explicit Worker(Shared& owner) : pool{owner} {}
    bool begin_wait(Awaited awaited) override { return pool.begin_wait(in_lane, awaited); }
    void end_wait(Awaited awaited) noexcept override { pool.end_wait(in_lane, awaited); }

    Shared& pool;
    std::thread thread;
    std::condition_variable wake;
    bool called = false;
    bool in_lane = false;
  };

  [[nodiscard]] bool quiet() const noexcept { return queue_.empty() && running_ == 0 && in_system_ == 0; }
  [[nodiscard]] bool finished() const noexcept { return stopping_ && quiet() && waiting_ == 0; }
  [[nodiscard]] bool has_surplus() const noexcept { return threads_ > size_ + waiting_ + in_system_; }

  // The lock is held, so that the counts never include a thread that then fails to start.
  void add_idle_thread() {
    idle_.reserve(threads_ + 1);  // So that going idle cannot fail.
    const auto worker = std::make_shared<Worker>(*this);
    worker->thread =
        detail::start_thread("sluice-worker", [self = shared_from_this(), worker] { self->work(worker); });
    idle_.push_back(worker);
    ++threads_;
  }

  /// Starts one if there is none, and returns false if the system refuses.
  bool has_idle_thread() noexcept {
    return !idle_.empty() || !detail::caught([this] { add_idle_thread(); });
  }

  /// Sends a thread to the queue if it has tasks and the pool has room. Unlocking comes first, so that the
  /// thread does not wake only to sleep on the mutex.
  void unlock_and_call_thread(Lock& lock) noexcept {
    std::shared_ptr<Worker> worker;
    if (!queue_.empty() && running_ < size_ && !thread_on_its_way_ && has_idle_thread()) {
      worker = std::move(idle_.back());
      idle_.pop_back();
      worker->called = thread_on_its_way_ = true;
    }
    lock.unlock();
    if (worker) worker->wake.notify_one();
  }

  void wake_all() noexcept {
    for (const auto& worker : idle_) worker->wake.notify_one();
  }

  bool begin_wait(bool is_lane, Awaited awaited) {
    Lock lock{mutex_};
    const bool over_limit = !is_lane && queue_.over_limit();
    if (awaited == Awaited::system) {
      if (over_limit) return false;
      ++in_system_;
    } else {
      if (over_limit) {
        detail::raise(ErrorKind::invalid_use,
                      "cannot wait here: {} tasks of this thread pool are waiting already, and have made no "
                      "progress. Chain the work with `then` or `co_await` instead of waiting",
                      queue_.blocked());
      }
      require_another_thread();
      ++waiting_;
    }
    --running_;
    queue_.begin_wait(is_lane, awaited);
    if (quiet()) quiet_.notify_all();
    unlock_and_call_thread(lock);
    return true;
  }

  /// The task that a wait depends on may be posted later, when a failure to start a thread could reach
  /// nobody.
  void require_another_thread() {
    if (threads_ > waiting_ + 1) return;
    if (const std::exception_ptr error = detail::caught([this] { add_idle_thread(); })) {
      detail::raise(ErrorKind::io, "cannot wait on a thread pool's last thread, as none can stand in: {}",
                    describe(error));
    }
  }

  void end_wait(bool is_lane, Awaited awaited) noexcept {
    const std::scoped_lock lock{mutex_};
    --(awaited == Awaited::system ? in_system_ : waiting_);
    ++running_;
    queue_.end_wait(is_lane, awaited);
  }

  void work(const std::shared_ptr<Worker>& worker) noexcept {
    employer = this;
    detail::blocking_hooks().pool = worker.get();
    Lock lock{mutex_};
    while (sleep(*worker, lock)) {
      run_tasks(*worker, lock);
      idle_.push_back(worker);
    }
    detail::blocking_hooks().pool = nullptr;
    --threads_;
    if (stopping_) wake_all();
    if (threads_ == 0) quiet_.notify_all();
    // Each thread that ends joins the one before it, so that joining the last one joins them all.
    std::thread previous = std::exchange(last_retired_, std::move(worker->thread));
    lock.unlock();
    detail::finish_thread(previous);
  }

  /// Takes an idle worker off the list when it has something to do, and returns false if that is to end.
  bool sleep(Worker& worker, Lock& lock) noexcept {
    const auto needed = [&] { return worker.called || finished(); };
    // A stand-in that is not surplus yet becomes so when a wait ends, and nobody wakes it then.
    if (threads_ > size_ || queue_.holding_back()) {
      worker.wake.wait_for(lock, linger, needed);
    } else {
      worker.wake.wait(lock, needed);
    }
    if (std::exchange(worker.called, false)) {
      thread_on_its_way_ = false;
      return true;
    }
    std::erase_if(idle_, [&](const auto& idle) { return idle.get() == &worker; });
    return !finished() && (!has_surplus() || queue_.holding_back());
  }

  void run_tasks(Worker& worker, Lock& lock) noexcept {
    while (!queue_.empty() && running_ < size_) {
      // Once a task is blocked, the pool keeps a thread in hand for the lanes, even if the system has few.
      Task* const task = queue_.pop(queue_.blocked() == 0 || has_idle_thread());
      if (task == nullptr) return;
      worker.in_lane = task->is_lane(detail::passkey);
      ++running_;
      unlock_and_call_thread(lock);
      task->run();
      lock.lock();
      --running_;
      if (quiet()) quiet_.notify_all();
    }
  }

  static inline thread_local constinit const Shared* employer = nullptr;

  const std::size_t size_;
  std::mutex mutex_;
  std::condition_variable quiet_;
  detail::PoolQueue queue_;
  std::vector<std::shared_ptr<Worker>> idle_;  // The one that worked last is at the back.
  std::thread last_retired_;
  std::size_t threads_ = 0;
  std::size_t running_ = 0;    // Threads that are in a task and not blocked.
  std::size_t waiting_ = 0;    // Threads that are blocked until other work has run.
  std::size_t in_system_ = 0;  // Threads that are blocked, but will go on without help.
  bool thread_on_its_way_ = false;
  bool stopping_ = false;
};

ThreadPool::ThreadPool(std::size_t threads)
    : shared_{std::make_shared<Shared>(threads > 0 ? threads
                                                   : std::max(1U, std::thread::hardware_concurrency()))} {}

ThreadPool::~ThreadPool() {
  // A forked child has none of the threads, and an exiting process may be exiting from one of them.
  if (!detail::process_running()) return;
  shared_->stop();
  // In these places, a task of the pool may be waiting for what the calling thread has yet to do.
  if (releasing_executor || detail::this_thread.retiring || shared_->owns_this_thread()) return;
  shared_->join();
}

void ThreadPool::post(Task& task) noexcept { shared_->post(task); }

void ThreadPool::drain() { shared_->drain(); }

void detail::post_and_release(std::shared_ptr<Executor> executor, Task& task) noexcept {
  executor->post(task);
  const bool was_releasing = std::exchange(releasing_executor, true);
  executor.reset();
  releasing_executor = was_releasing;
}

}  // namespace sluice

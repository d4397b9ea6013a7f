#include <cerrno>
#include <condition_variable>
#include <list>
#include <mutex>
#include <system_error>
#include <utility>

#include <sys/eventfd.h>
#include <unistd.h>

#include <sluice/async/completion_queue.hpp>

#include "core/blocking.hpp"
#include "core/process.hpp"
#include "core/raise.hpp"

namespace sluice {

/// Pending entries share this, so that the queue may go first.
class CompletionQueue::Shared {
 public:
  /// An entry's list node is made when it is added, so that ending needs no allocation.
  class Entry final : public detail::Listener {
   public:
    Entry(std::shared_ptr<Shared> queue, Completion completion) : queue_{std::move(queue)} {
      node_.push_back(std::move(completion));
    }

    void notify() noexcept override {
      queue_->push(node_);
      delete this;
    }

   private:
    std::shared_ptr<Shared> queue_;
    std::list<Completion> node_;
  };

  Shared() : fd_{eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK)} {
    if (fd_ < 0) detail::raise(ErrorKind::io, "eventfd: {}", std::generic_category().message(errno));
  }

  [[nodiscard]] int fd() const noexcept { return fd_; }

  void close() noexcept {
    std::unique_lock lock{mutex_, std::defer_lock};
    if (detail::process_running()) lock.lock();
    ::close(std::exchange(fd_, -1));
  }

  void expect() {
    const std::scoped_lock lock{mutex_};
    ++pending_;
  }

  std::optional<Completion> pop(bool wait) {
    std::unique_lock lock{mutex_};
    const auto decided = [this] { return !ended_.empty() || pending_ == 0; };
    if (wait) detail::blocking_wait(changed_, lock, decided);
    if (ended_.empty()) return std::nullopt;
    Completion completion = std::move(ended_.front());
    ended_.pop_front();
    eventfd_t count = 0;
    if (ended_.empty()) eventfd_read(fd_, &count);
    return completion;
  }

 private:
  void push(std::list<Completion>& node) noexcept {
    const std::scoped_lock lock{mutex_};
    if (ended_.empty() && fd_ >= 0) eventfd_write(fd_, 1);
    ended_.splice(ended_.end(), node);
    --pending_;
    changed_.notify_all();
  }

  int fd_;
  std::mutex mutex_;
  std::condition_variable changed_;
  std::list<Completion> ended_;
  std::size_t pending_ = 0;
};

CompletionQueue::CompletionQueue() : shared_{std::make_shared<Shared>()} {}

CompletionQueue::~CompletionQueue() { shared_->close(); }

void CompletionQueue::add(const Status& status, std::uint64_t tag) {
  if (!status.valid()) detail::raise(ErrorKind::invalid_use, "cannot queue an empty Status");
  auto* const entry = new Shared::Entry{shared_, {tag, status}};
  shared_->expect();
  if (!status.listen(detail::passkey, *entry)) entry->notify();
}

int CompletionQueue::fd() const noexcept { return shared_->fd(); }

std::optional<Completion> CompletionQueue::try_pop() { return shared_->pop(false); }

std::optional<Completion> CompletionQueue::pop() { return shared_->pop(true); }

}  // namespace sluice

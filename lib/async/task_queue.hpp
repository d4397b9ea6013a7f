#pragma once

#include <utility>

#include <sluice/async/executor.hpp>

namespace sluice::detail {

/// First in, first out, linked through the tasks themselves.
class TaskQueue {
 public:
  [[nodiscard]] bool empty() const noexcept { return head_ == nullptr; }

  void push(Task& task) noexcept {
    task.next_task = nullptr;
    (empty() ? head_ : tail_->next_task) = &task;
    tail_ = &task;
  }

  /// Moves all the tasks of `other` to the front of this queue, in their order.
  void prepend(TaskQueue& other) noexcept {
    if (other.empty()) return;
    if (empty()) tail_ = other.tail_;
    other.tail_->next_task = head_;
    head_ = std::exchange(other.head_, nullptr);
  }

  Task& pop() noexcept { return *std::exchange(head_, head_->next_task); }

 private:
  Task* head_ = nullptr;
  Task* tail_ = nullptr;
};

}  // namespace sluice::detail

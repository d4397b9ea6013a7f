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

  Task& pop() noexcept { return *std::exchange(head_, head_->next_task); }

 private:
  Task* head_ = nullptr;
  Task* tail_ = nullptr;
};

}  // namespace sluice::detail

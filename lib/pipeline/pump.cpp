#include "pipeline/pump.hpp"

#include <algorithm>
#include <deque>
#include <utility>

#include <sluice/async/completion_queue.hpp>

namespace sluice::detail {
namespace {

/// The frames that the sink has yet to get.
class Window {
 public:
  explicit Window(Order order) {
    if (order == Order::as_completed) completed_.emplace();
  }

  [[nodiscard]] std::size_t size() const noexcept { return frames_.size(); }

  void add(Ref<FrameFuture> future) {
    if (!completed_) return frames_.push_back(std::move(future));
    frames_.push_back(future);
    try {
      completed_->add(Status{passkey, *future}, future->index);
    } catch (...) {
      frames_.pop_back();
      throw;
    }
  }

  /// The next frame for the sink; null if there is none, or it is pending and `wait` is false.
  Ref<FrameFuture> pop(bool wait) {
    if (frames_.empty()) return {};
    if (completed_) {
      const std::optional<Completion> ended = wait ? completed_->pop() : completed_->try_pop();
      if (!ended) return {};
      // Frames end in nearly the order they began in, so this is a short search.
      const auto is_it = [&](const Ref<FrameFuture>& future) { return future->index == ended->tag; };
      const auto found = std::ranges::find_if(frames_, is_it);
      std::rotate(frames_.begin(), found, std::next(found));
    } else if (frames_.front()->outcome.pending()) {
      if (!wait) return {};
      frames_.front()->wait_until(never);
    }
    Ref<FrameFuture> future = std::move(frames_.front());
    frames_.pop_front();
    return future;
  }

 private:
  std::deque<Ref<FrameFuture>> frames_;
  std::optional<CompletionQueue> completed_;
};

}  // namespace

void call_sink(Engine& engine, const Sink& sink, std::uint64_t index, const Future<Frame>& frame) {
  if (!engine.outputs_may_hold_memory() || !process_running()) return sink(index, frame);
  MemoryUsers& users = engine.state().memory().users();
  MemoryUser user;
  user.holds_products = true;
  users.add(user);
  const std::exception_ptr error = caught([&] { sink(index, frame); });
  users.remove(user);
  if (error) std::rethrow_exception(error);
}

void run_source(Engine& engine, const std::function<void*()>& next, const Sink& sink, Order order) {
  Window window{order};
  const std::uint64_t cancellations = engine.cancellations();
  std::exception_ptr error;
  bool feeding = true;
  bool sink_threw = false;
  const auto end_with = [&](std::exception_ptr cause) {
    feeding = false;
    if (!error || (is_cancellation(error) && !is_cancellation(cause))) error = std::move(cause);
  };

  while (feeding || window.size() > 0) {
    if (Ref<FrameFuture> future = window.pop(!feeding || window.size() >= engine.capacity())) {
      const std::uint64_t index = future->index;
      const bool failed = future->outcome.failed();
      const Future<Frame> frame{passkey, FutureBase{std::move(future)}};
      if (std::exception_ptr thrown =
              sink_threw ? nullptr : caught([&] { call_sink(engine, sink, index, frame); })) {
        sink_threw = true;
        end_with(std::move(thrown));
      }
      if (failed && (engine.stops_on_error() || engine.state().health().faulted())) {
        std::exception_ptr cause = frame.status().error();
        if (engine.cancellations() == cancellations || !is_cancellation(cause)) end_with(std::move(cause));
      }
    } else if (engine.cancellations() != cancellations) {
      feeding = false;
    } else if (std::exception_ptr thrown = caught([&] {
                 void* const input = next();
                 feeding = input != nullptr;
                 if (feeding) window.add(engine.submit(input, true));
               })) {
      end_with(std::move(thrown));
    }
  }
  if (error) std::rethrow_exception(error);
}

}  // namespace sluice::detail

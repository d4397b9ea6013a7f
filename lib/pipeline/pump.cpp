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

  void add(Ref<Ticket> ticket) {
    if (!completed_) return frames_.push_back(std::move(ticket));
    frames_.push_back(ticket);
    try {
      completed_->add(Status{*ticket}, ticket->index);
    } catch (...) {
      frames_.pop_back();
      throw;
    }
  }

  /// The next frame for the sink; null if there is none, or it is pending and `wait` is false.
  Ref<Ticket> pop(bool wait) {
    if (frames_.empty()) return {};
    if (completed_) {
      const std::optional<Completion> ended = wait ? completed_->pop() : completed_->try_pop();
      if (!ended) return {};
      // Frames end in nearly the order they began in, so this is a short search.
      const auto is_it = [&](const Ref<Ticket>& ticket) { return ticket->index == ended->tag; };
      const auto found = std::ranges::find_if(frames_, is_it);
      std::rotate(frames_.begin(), found, std::next(found));
    } else if (frames_.front()->state() == Status::State::pending) {
      if (!wait) return {};
      frames_.front()->wait_until(never);
    }
    Ref<Ticket> ticket = std::move(frames_.front());
    frames_.pop_front();
    return ticket;
  }

 private:
  std::deque<Ref<Ticket>> frames_;
  std::optional<CompletionQueue> completed_;
};

}  // namespace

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
    if (Ref<Ticket> ticket = window.pop(!feeding || window.size() >= engine.capacity())) {
      const std::uint64_t index = ticket->index;
      const bool failed = ticket->state() == Status::State::failed;
      const Future<Frame> frame{FutureBase{std::move(ticket)}};
      if (std::exception_ptr thrown = sink_threw ? nullptr : caught([&] { sink(index, frame); })) {
        sink_threw = true;
        end_with(std::move(thrown));
      }
      if (failed && (engine.stops_on_error() || engine.core().health().faulted())) {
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

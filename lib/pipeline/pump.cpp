#include "pipeline/pump.hpp"

#include <map>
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

  void add(const Ref<Ticket>& ticket) {
    const auto entry = frames_.emplace_hint(frames_.end(), ticket->index, ticket);
    if (!completed_) return;
    try {
      completed_->add(Status{*ticket}, ticket->index);
    } catch (...) {
      frames_.erase(entry);
      throw;
    }
  }

  /// The next frame for the sink; null if there is none, or it is pending and `wait` is false.
  Ref<Ticket> pop(bool wait) {
    auto entry = frames_.begin();
    if (entry == frames_.end()) return {};
    if (completed_) {
      const std::optional<Completion> ended = wait ? completed_->pop() : completed_->try_pop();
      if (!ended) return {};
      entry = frames_.find(ended->tag);
    } else if (entry->second->state() == Status::State::pending) {
      if (!wait) return {};
      Status{*entry->second}.wait();
    }
    return std::move(frames_.extract(entry).mapped());
  }

 private:
  std::map<std::uint64_t, Ref<Ticket>> frames_;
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

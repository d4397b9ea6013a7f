#include "pipeline/channels/junction.hpp"

#include <algorithm>
#include <array>
#include <utility>

#include "pipeline/channels/joints.hpp"
#include "pipeline/engine.hpp"

namespace sluice::detail {
namespace {

Ref<FutureState> loss(std::uint64_t frames, std::string_view sender) {
  return failed_future({caught([&] {
                          raise(ErrorKind::cancelled,
                                "a gap of {} frame{}: items of '{}' were dropped or cancelled", frames,
                                frames == 1 ? "" : "s", sender);
                        }),
                        {}});
}

}  // namespace

Ref<FutureState> failed_future(Failure failure) {
  Ref<FutureState> future = FutureState::make<FutureState>(value_type<void>, nullptr);
  future->outcome.fail(std::move(failure));
  return future;
}

Junction::Junction(std::weak_ptr<Engine> reader, std::size_t sides, WindowOptions windows,
                   const ChannelOptions& options)
    : reader_{std::move(reader)}, windows_{windows}, partner_wait_{options.partner_wait} {
  if (options.capacity == 0) raise(ErrorKind::invalid_argument, "a channel needs a capacity of at least 1");
  if (windows.overlap >= windows.size) {
    raise(ErrorKind::invalid_argument,
          "a window's size must be more than its overlap, but they are {} and {}", windows.size,
          windows.overlap);
  }
  if (partner_wait_.count() < 0) raise(ErrorKind::invalid_argument, "partner_wait cannot be negative");
  const std::size_t limit = options.capacity + std::min(windows.size - 1, ~options.capacity);
  while (sides_.size() < sides) sides_.push_back({ItemQueue{limit, options.when_full}});
}

template <class Action>
void Junction::change(Action action) {
  std::array<std::weak_ptr<Engine>, 2> released;
  {
    const NoKeeper no_keeper;
    Items gone;  // Outlives the lock.
    const std::scoped_lock lock{mutex_};
    const std::array held_up{sides_.front().queue.holds_up_source(), sides_.back().queue.holds_up_source()};
    action(gone);
    for (std::size_t i = 0; i < sides_.size(); ++i) {
      if (held_up[i] && !sides_[i].queue.holds_up_source()) released[i] = sides_[i].source;
    }
  }
  for (const std::weak_ptr<Engine>& known : released) {
    if (const std::shared_ptr<Engine> source = known.lock()) source->joints()->room_made();
  }
}

void Junction::wake_reader() const noexcept {
  if (const std::shared_ptr<Engine> engine = reader()) engine->joints()->feed();
}

std::vector<std::shared_ptr<Engine>> Junction::sources() const {
  std::vector<std::shared_ptr<Engine>> sources;
  sources.reserve(sides_.size());
  const std::scoped_lock lock{mutex_};
  for (const Side& side : sides_) {
    if (std::shared_ptr<Engine> source = side.queue.is_shut() ? nullptr : side.source.lock())
      sources.push_back(std::move(source));
  }
  return sources;
}

std::optional<std::chrono::milliseconds> Junction::partner_wait() const noexcept {
  return sides_.size() > 1 ? std::optional{partner_wait_} : std::nullopt;
}

ChannelStats Junction::stats(std::size_t side) const {
  require_cuda_allowed();
  const std::scoped_lock lock{mutex_};
  return sides_[side].queue.stats();
}

void Junction::connect(std::size_t side, std::weak_ptr<Engine> source, std::string_view sender) {
  const std::scoped_lock lock{mutex_};
  Side& own = sides_[side];
  if (!own.sender.empty()) {
    raise(ErrorKind::invalid_graph, "'{}' cannot use a channel that '{}' uses: a channel has one source",
          sender, own.sender);
  }
  own.sender = sender;
  own.source = std::move(source);
}

bool Junction::holds_up(std::size_t side) const noexcept {
  const std::scoped_lock lock{mutex_};
  return sides_[side].queue.holds_up_source();
}

void Junction::deliver(std::size_t side, Progress progress, Items items) noexcept {
  bool has_news = !items.empty() || progress.flushed;
  std::exception_ptr error;
  change([&](Items& gone) {
    Side& own = sides_[side];
    const auto flush_up_to = [&](std::uint64_t count) {
      while (own.flushes < count && !(error = caught([&] { own.queue.push_flush(); }))) ++own.flushes;
    };
    has_news = has_news || progress.from > own.next_frame || progress.series > own.flushes;
    if (progress.from > own.next_frame) own.queue.push_losses(progress.from - own.next_frame);
    own.next_frame = std::max(own.next_frame, progress.to);
    flush_up_to(progress.series);
    own.queue.push(items, gone);
    if (progress.flushed) flush_up_to(progress.series + 1);
  });
  if (error) report(error);
  if (has_news) wake_reader();
}

void Junction::end(std::size_t side) noexcept {
  {
    const std::scoped_lock lock{mutex_};
    if (sides_[side].queue.ended()) return;
    sides_[side].queue.end();
  }
  wake_reader();
}

std::uint64_t Junction::available() const noexcept {
  return std::min(sides_.front().queue.available(), sides_.back().queue.available());
}

bool Junction::flush_is_due() const noexcept {
  const ItemQueue& first = sides_.front().queue;
  const ItemQueue& last = sides_.back().queue;
  return first.complete() && last.complete() && (first.flushed() || last.flushed());
}

bool Junction::has_next() const noexcept {
  const std::scoped_lock lock{mutex_};
  return available() >= windows_.size || flush_is_due();
}

bool Junction::exhausted() const noexcept {
  const std::scoped_lock lock{mutex_};
  return exhausted_;
}

std::optional<Junction::Next> Junction::take_next() {
  std::optional<Next> next;
  change([&](Items& gone) {
    next = available() >= windows_.size ? take_window(windows_.size, windows_.size - windows_.overlap, gone)
                                        : take_remainder(gone);
  });
  return next;
}

Junction::Next Junction::take_window(std::uint64_t size, std::uint64_t step, Items& gone) {
  Next next;
  std::string_view loser;
  for (const Side& side : sides_) {
    Gap gap = side.queue.find_gap(size, step, ((available() - size) / step) + 1);
    if (next.gap.cause || (!gap.cause && gap.length <= next.gap.length)) continue;
    next.gap = std::move(gap);
    loser = side.sender;
  }
  if (next.gap.length == 0) {
    next.items.reserve(size * sides_.size());
    for (Side& side : sides_) side.queue.give(size, next.items);
  } else if (!next.gap.cause) {
    next.gap.cause = loss(next.gap.length, loser);
  }
  const std::uint64_t frames = std::max<std::uint64_t>(next.gap.length, 1);
  for (Side& side : sides_) side.queue.advance(frames * step, size - step, gone);
  return next;
}

// There is too little for a whole frame.
std::optional<Junction::Next> Junction::take_remainder(Items& gone) {
  const ItemQueue& first = sides_.front().queue;
  if (sides_.size() == 1 && first.flushed() && first.has_news())
    return take_window(first.available(), first.available(), gone);

  const auto stays_short = [this](const Side& side) {
    return side.queue.complete() && side.queue.available() < windows_.size;
  };
  if (std::ranges::none_of(sides_, stays_short)) return std::nullopt;
  for (Side& side : sides_) side.queue.advance(side.queue.available(), 0, gone);
  if (!flush_is_due()) {
    exhausted_ = first.ended() && sides_.back().queue.ended();
    return std::nullopt;
  }
  // A pair stays in step by taking as many flushes from each side, except from one that has ended.
  const auto [fewer, more] = std::minmax({first.flush_count(), sides_.back().queue.flush_count()});
  Next flush;
  flush.flushes = fewer > 0 ? fewer : more;
  for (Side& side : sides_) side.queue.pop_flushes(flush.flushes);
  return flush;
}

void Junction::cancel() noexcept {
  change([this](Items& gone) {
    for (Side& side : sides_) side.queue.lose_all(gone);
  });
}

void Junction::shut() noexcept {
  change([this](Items& /*gone*/) {
    for (Side& side : sides_) side.queue.shut();
  });
}

void Junction::close() noexcept {
  change([this](Items& gone) {
    for (Side& side : sides_) side.queue.close(gone);
  });
}

}  // namespace sluice::detail

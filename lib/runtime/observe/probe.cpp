#include "runtime/observe/probe.hpp"

#include <algorithm>
#include <utility>

#include "runtime/observe/device_span.hpp"
#include "runtime/observe/observer.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {
namespace {

Instant now() noexcept { return std::chrono::steady_clock::now(); }

}  // namespace

Probe::Probe(Observer& observer, Account& account, std::string_view name, const Occasion& occasion)
    : observer_{observer},
      account_{account},
      part_{occasion.part},
      turn_{nullptr, std::string{name}, occasion.frame} {
  if (observer.trace() != nullptr) {
    auto source = std::make_shared<Span::Source>(Span::Source{turn_.name, occasion.frame});
    span_ = std::make_shared<Span>(Span{turn_.name, occasion, std::move(source)});
  }
  if (const Nvtx* const nvtx = observer.nvtx()) nvtx->push(name, occasion);
  begin_ = now();
}

Probe::~Probe() {
  const Nvtx* const nvtx = observer_.nvtx();
  if (nvtx != nullptr && thread_ == std::this_thread::get_id() && process_running()) nvtx->pop();
}

void Probe::took(Stream& stream, HoldList& holds) noexcept {
  turn_.stream = &stream;
  if (!process_running()) return;
  or_report([&] {
    if (Synchronizer* const synchronizer = observer_.synchronizer()) synchronizer->enter(turn_);
    if (Nvtx* const nvtx = observer_.nvtx()) nvtx->name(stream);
    if (!observer_.profiling()) return;
    if (part_ != Part::produce) ++account_.streams;
    holds.reserve_one();
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): or_report catches it.
    device_span_ = new DeviceSpan{observer_, account_, stream, span_};
    holds.hold(*device_span_);
    if (span_) {
      span_->source->on_device = true;
      span_->queued = {Trace::this_threads_track(), now()};
    }
    device_span_->stamp();
  });
}

bool Probe::must_wait(const Origin& origin) const noexcept {
  const Mark& mark = origin.mark;
  return mark.stream != nullptr && mark.stream != turn_.stream && mark.stream->passed() < mark.position;
}

void Probe::before_read(const Origin& origin) noexcept {
  paused_ = device_span_ != nullptr && must_wait(origin);
  if (paused_) device_span_->stamp();
}

void Probe::after_read(const Origin& origin, std::string_view from, Stream* stream,
                       HoldList& holds) noexcept {
  if (paused_) {
    device_span_->stamp();
  } else if (stream != nullptr && turn_.stream == nullptr) {
    // Only now, so that the wait for this input is not timed.
    took(*stream, holds);
    if (device_span_ != nullptr && part_ != Part::produce && stream == origin.mark.stream)
      ++account_.inherited;
  }
  if (!span_ || !process_running()) return;
  or_report([&] {
    auto source = observer_.trace()->find(origin, from, *span_);
    const auto is_known = [&](const Span::Input& input) { return input.source == source; };
    if (!source || std::ranges::any_of(span_->inputs, is_known)) return;
    span_->inputs.push_back(
        {std::move(source), now(), device_span_ != nullptr ? device_span_->stretch() : 0});
  });
}

void Probe::before_end(bool failed) noexcept {
  if (span_) span_->failed = failed;
  if (end_) return;  // The commit has failed.
  end_ = now();
  if (device_span_ != nullptr) device_span_->stamp();
  Synchronizer* const synchronizer = observer_.synchronizer();
  if (synchronizer != nullptr && turn_.stream != nullptr && process_running()) {
    or_report([&] { synchronizer->finish(turn_); });
  }
}

void Probe::after_end(const Origin& origin, bool failed) noexcept {
  if (process_state == ProcessState::forked) return;  // The locks may be held by threads that are gone.
  const Interval interval{begin_, end_.value_or(begin_)};
  if (observer_.profiling()) {
    if (part_ != Part::produce) ++account_.calls;
    if (failed) ++account_.failures;
    account_.host_ns += std::chrono::nanoseconds{interval.end - interval.begin}.count();
  }
  if (span_) or_report([&] { observer_.trace()->add_host(*span_, interval); });
  Synchronizer* const synchronizer = observer_.synchronizer();
  if (synchronizer != nullptr && turn_.stream != nullptr) synchronizer->leave(turn_, origin.mark);
}

std::optional<Failure> Probe::culprit(const std::exception_ptr& error) noexcept {
  Synchronizer* const synchronizer = observer_.synchronizer();
  if (synchronizer == nullptr || !process_running()) return std::nullopt;
  before_end(true);
  std::optional<Failure> failure;
  if (is_device_fault(error)) or_report([&] { failure = synchronizer->culprit(); });
  return failure;
}

// Each of these takes the probe out and calls the scope's plain function, which so has a single check.

void Scope::observe(const Occasion& occasion) noexcept {
  involve();
  if (process_running())
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): or_report catches it.
    or_report([&] { probe_ = new Probe{*core_.observer(), account(), name(), occasion}; });
}

void Scope::read_observed(const Origin& origin, Access access, std::string_view from) {
  Probe& probe = *std::exchange(probe_, nullptr);
  probe.before_read(origin);
  const std::exception_ptr error = caught([&] { read(origin, access, from); });
  probe.after_read(origin, from, stream_, work_.holds);
  probe_ = &probe;
  if (error) std::rethrow_exception(error);
}

void Scope::commit_observed(bool reserve) {
  std::unique_ptr<Probe> probe{std::exchange(probe_, nullptr)};
  probe->before_end(false);
  try {
    commit(reserve);
  } catch (...) {
    probe_ = probe.release();
    throw;
  }
  probe->after_end(origin_, false);
}

void Scope::abort_observed() noexcept {
  const std::unique_ptr<Probe> probe{std::exchange(probe_, nullptr)};
  probe->before_end(true);
  abort();
  probe->after_end(origin_, true);
}

}  // namespace sluice::detail

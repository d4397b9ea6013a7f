#include "observe/probe.hpp"

#include <algorithm>
#include <utility>

#include "observe/device_span.hpp"
#include "observe/observer.hpp"

namespace sluice::detail {
namespace {

Instant now() noexcept { return std::chrono::steady_clock::now(); }

}  // namespace

Probe::Probe(Observer& observer, Account& account, std::string_view name, const ScopeInfo& info)
    : observer_{observer},
      account_{account},
      part_{info.part},
      turn_{nullptr, std::string{name}, info.frame} {
  if (observer.trace() != nullptr) {
    auto source = std::make_shared<Span::Source>(Span::Source{turn_.name, info.frame});
    span_ = std::make_shared<Span>(Span{turn_.name, info, std::move(source)});
  }
  if (const Nvtx* const nvtx = observer.nvtx()) nvtx->push(name, info);
  begin_ = now();
}

Probe::~Probe() {
  const Nvtx* const nvtx = observer_.nvtx();
  if (nvtx != nullptr && thread_ == std::this_thread::get_id() && process_running()) nvtx->pop();
}

void Probe::took_stream(Stream& stream, HoldList& holds) noexcept {
  if (reading_) {
    taken_while_reading_ = &stream;  // The wait for that input is still to come, and is not to be timed.
    return;
  }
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
  return turn_.stream != nullptr && !turn_.stream->is_after(origin.point);
}

void Probe::before_read(const Origin& origin) noexcept {
  reading_ = true;
  paused_ = device_span_ != nullptr && must_wait(origin);
  if (paused_) device_span_->stamp();
}

void Probe::after_read(const Origin& origin, std::string_view from, HoldList& holds) noexcept {
  reading_ = false;
  Stream* const stream = std::exchange(taken_while_reading_, nullptr);
  if (paused_) {
    device_span_->stamp();
  } else if (stream != nullptr) {
    took_stream(*stream, holds);
    if (device_span_ != nullptr && part_ != Part::produce && stream == origin.point.stream)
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
  if (synchronizer != nullptr && turn_.stream != nullptr) synchronizer->leave(turn_, origin.point);
}

std::optional<Failure> Probe::culprit(const std::exception_ptr& error) noexcept {
  Synchronizer* const synchronizer = observer_.synchronizer();
  if (synchronizer == nullptr || !process_running()) return std::nullopt;
  before_end(true);
  std::optional<Failure> failure;
  if (is_device_fault(error)) or_report([&] { failure = synchronizer->culprit(); });
  return failure;
}

}  // namespace sluice::detail

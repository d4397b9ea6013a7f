#include "observe/trace.hpp"

#include <algorithm>
#include <array>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <pthread.h>
#include <unistd.h>

#include "core/printable.hpp"
#include "core/process.hpp"
#include "core/raise.hpp"
#include "core/write_all.hpp"
#include "observe/json.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t buffer_bytes = std::size_t{64} << 10U;
constexpr std::size_t sources_kept = 16384;
constexpr std::size_t most_waiting = 1024;

[[noreturn]] void refuse(std::string_view path, int error) {
  raise(ErrorKind::io, "cannot write the trace '{}': {}", printable(path),
        std::generic_category().message(error));
}

std::string microseconds(std::chrono::nanoseconds time) {
  const std::int64_t count = std::max<std::int64_t>(time.count(), 0);
  return fmt::format("{}.{:03}", count / 1000, count % 1000);
}

Instant middle(Interval interval) { return interval.begin + (interval.end - interval.begin) / 2; }

int process_id(Track track) { return track.device + 2; }

// Streams get numbers above any that Linux gives a thread.
std::uint64_t thread_id(Track track) {
  if (track.device == Track::host) return track.index;
  constexpr std::uint64_t first = 10'000'000;
  constexpr std::uint64_t of_a_kind = 100'000;
  const auto kind = 2 * static_cast<std::uint64_t>(track.device) + (track.foreign ? 1 : 0);
  return first + kind * of_a_kind + track.index;
}

std::string naming(std::string_view what, Track track, std::string_view name) {
  return fmt::format(R"({{"ph":"M","name":"{}_name","pid":{},"tid":{},"args":{{"name":{}}}}})", what,
                     process_id(track), thread_id(track), json_string(name));
}

std::string this_threads_name() {
  std::array<char, 16> name{};
  return pthread_getname_np(pthread_self(), name.data(), name.size()) == 0 ? name.data() : "thread";
}

}  // namespace

Trace::Trace(std::string path) : path_{std::move(path)} {
  if (path_.find('\0') != std::string::npos) refuse(path_, EINVAL);
  // The array form, since a viewer also opens it without the bracket that a crash would leave out.
  buffer_ = "[\n" + naming("process", this_threads_track(), "Host");
  constexpr mode_t mode = 0666;
  file_ = ::open(path_.c_str(), O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, mode);
  if (file_ < 0) refuse(path_, errno);
  write();
}

Trace::~Trace() { shut(); }

Track Trace::this_threads_track() noexcept { return {Track::host, static_cast<unsigned>(gettid()), false}; }

std::shared_ptr<Span::Source> Trace::find(const Origin& result, std::string_view from, const Span& reader) {
  const std::scoped_lock lock{mutex_};
  for (const Sources* sources : {&recent_, &older_}) {
    const auto known = sources->find(&result);
    if (known == sources->end()) continue;
    // The address may since have gone to something that no scope made, such as a promise.
    const Span::Source& source = *known->second;
    const bool same = source.frame ? source.frame == reader.info.frame : source.name == from;
    return same ? known->second : nullptr;
  }
  return nullptr;
}

void Trace::remember(const Span& span) {
  if (recent_.size() >= sources_kept) older_ = std::exchange(recent_, {});
  recent_[span.info.result] = span.source;
}

void Trace::add_host(const Span& span, Interval interval) {
  const Track track = this_threads_track();
  const std::scoped_lock lock{mutex_};
  if (file_ < 0) return;
  thread_local Instant named_in;  // Tells traces apart better than an address would.
  if (std::exchange(named_in, start_) != start_) {
    buffer_ += ",\n" + naming("thread", track, this_threads_name());
  }
  slice(span, track, interval);
  span.source->host = {track, middle(interval)};
  for (const Span::Input& input : span.inputs) {
    if (span.source->on_device && input.source->on_device) continue;
    arrow("input", input.source->host, {track, input.read});
  }
  remember(span);
  write_if_full();
}

void Trace::add_device(std::shared_ptr<const Span> span, Track track, std::vector<Interval> stretches) {
  const std::scoped_lock lock{mutex_};
  if (file_ < 0) return;
  open_track(track).waiting.push_back({std::move(span), std::move(stretches)});
  draw_waiting(most_waiting);
  write_if_full();
}

// Work may be seen to end before its inputs are, and is then drawn after them. The bound is for inputs that
// could not be timed, and so never come.
void Trace::draw_waiting(std::size_t most_left) {
  const auto is_awaited = [](const Span::Input& input) {
    return input.source->on_device && !input.source->device;
  };
  for (bool drew = true; std::exchange(drew, false);) {
    for (auto& [track, row] : streams_) {
      for (; !row.waiting.empty(); row.waiting.pop_front()) {
        const DeviceWork& work = row.waiting.front();
        if (row.waiting.size() <= most_left && std::ranges::any_of(work.span->inputs, is_awaited)) break;
        draw(work, track, row.busy_until);
        drew = true;
      }
    }
  }
}

void Trace::draw(const DeviceWork& work, Track track, Instant& busy_until) {
  const Span& span = *work.span;
  std::vector<TracePoint> points;
  for (Interval stretch : work.stretches) {
    // Scopes that share a stream interleave, but a viewer drops slices that overlap. And an input may have
    // been placed by a rougher fit of the device's clock.
    for (const Span::Input& input : span.inputs) {
      if (input.stretch == points.size()) stretch.begin = std::max(stretch.begin, input.source->device_end);
    }
    constexpr std::chrono::nanoseconds least{2};
    stretch.begin = std::max(stretch.begin, busy_until);
    busy_until = stretch.end = std::max(stretch.end, stretch.begin + least);
    slice(span, track, stretch);
    points.push_back({track, middle(stretch)});
  }
  arrow("launch", span.queued, points.front());
  for (const Span::Input& input : span.inputs) {
    const TracePoint to = points[std::min(input.stretch, points.size() - 1)];
    if (input.source->device) arrow("input", *input.source->device, to);
  }
  span.source->device = points.back();
  span.source->device_end = busy_until;
}

Trace::Row& Trace::open_track(Track track) {
  const auto [entry, added] = streams_.try_emplace(track);
  if (added) {
    buffer_ += ",\n" + naming("process", track, fmt::format("Device {}", track.device));
    const std::string name = fmt::format("{}stream {}", track.foreign ? "foreign " : "", track.index);
    buffer_ += ",\n" + naming("thread", track, name);
  }
  return entry->second;
}

std::string Trace::place(TracePoint point) const {
  return fmt::format(R"("pid":{},"tid":{},"ts":{})", process_id(point.track), thread_id(point.track),
                     microseconds(point.time - start_));
}

void Trace::slice(const Span& span, Track track, Interval interval) {
  std::string args = fmt::format(R"("failed":{})", span.failed);
  if (span.info.frame) args += fmt::format(R"(,"frame":{})", *span.info.frame);
  if (span.info.part != Part::whole) {
    args += fmt::format(R"(,"part":"{}")", span.info.part == Part::acquire ? "acquire" : "produce");
  }
  buffer_ += fmt::format(
      ",\n"
      R"({{"ph":"X","cat":"{}","name":{},{},"dur":{},"args":{{{}}}}})",
      track.device == Track::host ? "host" : "device", json_string(span.name), place({track, interval.begin}),
      microseconds(interval.end - interval.begin), args);
}

void Trace::arrow(std::string_view kind, TracePoint from, TracePoint to) {
  const std::string common = fmt::format(R"("cat":"{0}","name":"{0}","id":{1})", kind, ++arrows_);
  buffer_ += fmt::format(
      ",\n"
      R"({{"ph":"s",{0},{1}}},)"
      "\n"
      R"({{"ph":"f","bp":"e",{0},{2}}})",
      common, place(from), place(to));
}

void Trace::write_if_full() {
  if (buffer_.size() >= buffer_bytes) write();
}

void Trace::write() {
  const int error = file_ >= 0 ? write_all(file_, buffer_) : 0;
  buffer_.clear();
  if (error != 0) {
    shut();
    refuse(path_, error);
  }
}

void Trace::flush() noexcept {
  or_report([this] {
    const std::scoped_lock lock{mutex_};
    write();
  });
}

void Trace::end() noexcept {
  if (process_state == ProcessState::forked) return;  // The file is the parent's.
  or_report([this] {
    const std::scoped_lock lock{mutex_};
    draw_waiting(0);
    buffer_ += "\n]\n";
    write();
    if (file_ >= 0 && ::close(std::exchange(file_, -1)) != 0) refuse(path_, errno);
  });
}

void Trace::shut() noexcept {
  if (file_ >= 0) ::close(std::exchange(file_, -1));
}

}  // namespace sluice::detail

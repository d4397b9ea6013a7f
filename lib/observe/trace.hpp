#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "runtime/hooks.hpp"

namespace sluice::detail {

using Instant = std::chrono::steady_clock::time_point;

struct Interval {
  Instant begin;
  Instant end;
};

/// A row of the trace: a host thread, or one of a device's streams.
struct Track {
  static constexpr int host = -1;

  auto operator<=>(const Track&) const = default;

  int device = host;
  unsigned index = 0;
  bool foreign = false;
};

/// Where an arrow begins or ends.
struct TracePoint {
  Track track;
  Instant time;
};

/// One scope, as the trace shows it.
struct Span {
  /// What its readers need of it. They do not keep the Span, or a chain of them would never be freed.
  struct Source {
    std::string name;
    std::optional<std::uint64_t> frame;
    TracePoint host{};
    bool on_device = false;
    std::optional<TracePoint> device{};
    Instant device_end{};
  };

  struct Input {
    std::shared_ptr<Source> source;
    Instant read;
    std::size_t stretch;  ///< Of the reader's device work, the first that comes after it.
  };

  std::string name;
  ScopeInfo info;
  std::shared_ptr<Source> source;
  std::vector<Input> inputs{};
  TracePoint queued{};  ///< Where it took its stream.
  bool failed = false;
};

/// A file in Chrome's trace event format, written as it goes. Any threads may call at once. After a failed
/// write, which goes to the error handler, it drops what it is given.
class Trace {
 public:
  /// Throws if the file cannot be written.
  explicit Trace(std::string path);
  ~Trace();
  Trace(const Trace&) = delete;
  Trace& operator=(const Trace&) = delete;

  static Track this_threads_track() noexcept;

  /// The scope whose origin is at `result`, if it is recent. `from` is the name that `reader` knows it by.
  std::shared_ptr<Span::Source> find(const Origin& result, std::string_view from, const Span& reader);
  void add_host(const Span& span, Interval interval);
  /// `stretches` are the parts of its work between the waits for other streams.
  void add_device(std::shared_ptr<const Span> span, Track track, std::vector<Interval> stretches);

  void flush() noexcept;
  void end() noexcept;

 private:
  using Sources = std::unordered_map<const Origin*, std::shared_ptr<Span::Source>>;

  struct DeviceWork {
    std::shared_ptr<const Span> span;
    std::vector<Interval> stretches;
  };

  struct Row {
    std::deque<DeviceWork> waiting;
    Instant busy_until;
  };

  void remember(const Span& span);
  Row& open_track(Track track);
  void draw_waiting(std::size_t most_left);
  void draw(const DeviceWork& work, Track track, Instant& busy_until);
  [[nodiscard]] std::string place(TracePoint point) const;
  void slice(const Span& span, Track track, Interval interval);
  void arrow(std::string_view kind, TracePoint from, TracePoint to);
  void write_if_full();
  void write();
  void shut() noexcept;

  std::string path_;
  Instant start_ = std::chrono::steady_clock::now();

  std::mutex mutex_;
  int file_ = -1;
  std::string buffer_;
  std::uint64_t arrows_ = 0;
  std::map<Track, Row> streams_;
  Sources recent_;
  Sources older_;
};

}  // namespace sluice::detail

#pragma once

#include <chrono>
#include <cstdint>
#include <deque>
#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include <driver_types.h>

#include "clock.hpp"
#include "ptx/ptx.hpp"

namespace sluice::sim {

using Time = std::chrono::steady_clock::time_point;
using ptx::Progress;

struct Capture;
struct Stream;

/// The end of what a stream had been given at some moment. Without a stream, it is reached from the start.
struct Point {
  std::shared_ptr<Stream> stream;
  std::uint64_t count = 0;

  [[nodiscard]] bool reached() const;
};

/// One piece of queued work.
struct Operation {
  enum class Kind {
    device,       ///< Dropped by a fault.
    pageable,     ///< Dropped by a fault, and at exit, when the memory that it copies may be gone.
    bookkeeping,  ///< Always runs.
    callback,     ///< Runs on the callback thread, even when `dropped`, but not at exit.
  };
  /// Runs a slice of the work. The simulator's lock is held when it starts and when it ends.
  using Work = std::function<Progress(Operation&)>;

  Kind kind = Kind::device;
  Work work;
  std::shared_ptr<const void> owner;  ///< What `work` points into.
  Point after;                        ///< What it waits for, besides its own stream.
  Point behind;  ///< The work ahead of it in a shared hardware queue, which delays it but orders nothing.
  Label label;
  Clock clock;                        ///< Covers this operation and all that is ordered before it.
  std::int64_t rank = 0;              ///< Of the operations that can run, the lowest goes first.
  cudaError_t dropped = cudaSuccess;  ///< The fault that came before it had finished.
  bool reported = false;
};

/// Nodes of a graph, and the data of the edges that come from them, as the two arrays that CUDA's calls use.
struct Dependencies {
  std::vector<cudaGraphNode_t> nodes;
  std::vector<cudaGraphEdgeData> data;

  /// False if the node is there already.
  bool add(cudaGraphNode_t node, cudaGraphEdgeData edge = {});
  void add(const Dependencies& others);
  /// False if the node is not there.
  bool remove(cudaGraphNode_t node);
  [[nodiscard]] bool has_data() const;
};

struct Stream {
  std::uint64_t id = 0;
  int device = 0;
  unsigned flags = 0;
  int priority = 0;
  bool legacy = false;
  bool destroyed = false;
  std::optional<Label> graph_launch;  ///< On a hidden stream that runs a branch of a graph: its launch.
  std::shared_ptr<Capture> capture;
  Dependencies last_nodes;  ///< What the next captured node depends on.

  std::size_t slot = 0;
  Clock clock;  ///< What the next operation comes after.
  std::deque<Operation> queue;

  // Counts of operations: done <= queued, and those up to `wanted` may run.
  std::uint64_t queued = 0;
  std::uint64_t requested = 0;
  std::uint64_t wanted = 0;
  std::uint64_t done = 0;
  bool spinning = false;
  bool in_callback = false;

  [[nodiscard]] bool blocking() const { return !legacy && (flags & cudaStreamNonBlocking) == 0; }
  /// Names work on this stream, before it has a place there.
  [[nodiscard]] Label label(std::string_view name) const {
    return {name, id, graph_launch ? graph_launch->legacy : legacy, graph_launch.has_value()};
  }
};

inline bool Point::reached() const { return !stream || stream->done >= count; }

/// A stream's work so far: when it ends, and what is then known to have ended.
struct Snapshot {
  Point point;
  Clock clock;
};

struct Event {
  int device = 0;
  unsigned flags = 0;
  Snapshot snapshot;
  std::shared_ptr<Time> time;  ///< When the stream got there; null without timing or before the first record.
  std::shared_ptr<Capture> capture;  ///< The capture that made the latest record, if one did.
  Dependencies last_nodes;           ///< What that record stands for.
};

}  // namespace sluice::sim

#pragma once

#include <memory>
#include <string_view>

#include <driver_types.h>

#include "stream.hpp"

namespace sluice::sim {

struct Simulator;

/// The work that a call asks for, with its arguments checked and copied. A stream queues it once, and a graph
/// at each launch. It never changes once it is submitted, so graphs share it. A plain Task does nothing.
struct Task : std::enable_shared_from_this<Task> {
  /// Takes the name of the current call.
  explicit Task(cudaGraphNodeType type = cudaGraphNodeTypeEmpty);
  Task(const Task&) = default;
  Task& operator=(const Task&) = delete;
  virtual ~Task() = default;

  virtual void queue(Simulator& /*sim*/, const std::shared_ptr<Stream>& /*stream*/) const {}
  /// Whether this may take the place of `old`, of the same type, in an executable graph that has `flags`.
  [[nodiscard]] virtual cudaGraphExecUpdateResult can_replace(const Task& /*old*/,
                                                              unsigned long long /*flags*/) const {
    return cudaGraphExecUpdateSuccess;
  }

  /// Null if this is another kind of task.
  template <class T>
  [[nodiscard]] const T* as() const {
    return dynamic_cast<const T*>(this);
  }

  cudaGraphNodeType type;
  std::string_view name;

 protected:
  /// Queues `work`, and keeps this task alive until that has run.
  Label enqueue(Simulator& sim, const std::shared_ptr<Stream>& stream, Operation::Kind kind,
                Operation::Work work) const;
  /// Reports that a graph was launched after `what`, which this task needs, had been destroyed.
  void report_destroyed(Simulator& sim, const Stream& stream, const char* what) const;
};

using TaskPointer = std::shared_ptr<const Task>;

/// Calls a function of the program's.
struct HostTask final : Task {
  explicit HostTask(const cudaHostNodeParams& parameters);
  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;

  cudaHostNodeParams parameters;
};

/// A node that records an event or waits for one, as its type says.
struct EventTask final : Task {
  EventTask(Simulator& sim, cudaGraphNodeType type, cudaEvent_t handle);
  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;

  cudaEvent_t handle;
  std::shared_ptr<Event> event;
};

/// The work of a callback operation. `function` gets the fault that came first, if any did.
Operation::Work callback_work(Simulator& sim, std::function<void(cudaError_t)> function);

/// Records an event on a stream that is not capturing.
void record_event(Simulator& sim, Event& event, const std::shared_ptr<Stream>& stream);

}  // namespace sluice::sim

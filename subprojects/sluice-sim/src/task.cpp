#include "task.hpp"

#include <utility>

#include "simulator.hpp"

namespace sluice::sim {

Task::Task(cudaGraphNodeType type) : type{type}, name{this_thread().call} {}

Label Task::enqueue(Simulator& sim, const std::shared_ptr<Stream>& stream, Operation::Kind kind,
                    Operation::Work work) const {
  return sim.ordering.enqueue(stream, name, kind, std::move(work), shared_from_this());
}

void Task::report_destroyed(Simulator& sim, const Stream& stream, const char* what) const {
  sim.findings.report("use-after-free", stream.label(name).describe() + " needs " + what +
                                            " that was destroyed before the graph's launch");
}

HostTask::HostTask(const cudaHostNodeParams& parameters)
    : Task{cudaGraphNodeTypeHost}, parameters{parameters} {
  require(parameters.fn != nullptr);
}

void HostTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  enqueue(sim, stream, Operation::Kind::callback, callback_work(sim, [this](cudaError_t fault) {
            if (fault == cudaSuccess) parameters.fn(parameters.userData);
          }));
}

EventTask::EventTask(Simulator& sim, cudaGraphNodeType type, cudaEvent_t handle)
    : Task{type}, handle{handle}, event{sim.event(handle)} {}

void EventTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  if (sim.events.find(address_of(handle)) != event) {
    report_destroyed(sim, *stream, "an event");
  } else if (type == cudaGraphNodeTypeEventRecord) {
    record_event(sim, *event, stream);
  } else {
    sim.ordering.wait(stream, event->snapshot);
  }
}

Operation::Work callback_work(Simulator& sim, std::function<void(cudaError_t)> function) {
  return [&sim, function = std::move(function)](Operation& operation) {
    // The function may tell other threads that the work before it has ended.
    Clock before = operation.clock;
    before.set({operation.label.stamp.slot, operation.label.stamp.count - 1});
    sim.ordering.observe(before);
    const cudaError_t fault = operation.dropped;
    this_thread().callback = &operation.label;
    {
      const Unlocked unlocked{sim.mutex};
      function(fault);
    }
    this_thread().callback = nullptr;
    return Progress::finished;
  };
}

void record_event(Simulator& sim, Event& event, const std::shared_ptr<Stream>& stream) {
  event.capture = nullptr;
  if ((event.flags & cudaEventDisableTiming) == 0) {
    event.time = std::make_shared<Time>();
    sim.ordering.enqueue(stream, this_thread().call, Operation::Kind::bookkeeping,
                         [time = event.time](Operation&) {
                           *time = std::chrono::steady_clock::now();
                           return Progress::finished;
                         });
  } else {
    sim.ordering.join_legacy(stream);
  }
  event.snapshot = Ordering::snapshot(stream);
}

}  // namespace sluice::sim

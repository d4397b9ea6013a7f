#include "simulator.hpp"

#include <utility>

namespace sluice::sim {

ThreadState& this_thread() {
  thread_local ThreadState state;
  return state;
}

Device& Simulator::device(int index) {
  require(index >= 0 && std::cmp_less(index, devices.size()), cudaErrorInvalidDevice);
  return devices[static_cast<std::size_t>(index)];
}

void Simulator::activate(Device& device) {
  ThreadState& thread = this_thread();
  thread.device = device.index;
  thread.has_context = true;
  device.has_context |= !thread.exempt;
}

std::shared_ptr<Stream> Simulator::stream(cudaStream_t handle) {
  ThreadState& thread = this_thread();
  if (handle == nullptr) handle = thread.null_is_own_stream ? cudaStreamPerThread : cudaStreamLegacy;
  if (handle != cudaStreamLegacy && handle != cudaStreamPerThread)
    return find(streams, address_of(handle), "a stream");

  Device& device = current_device();
  activate(device);
  if (handle == cudaStreamPerThread) {
    std::uint64_t& own = thread.own_streams.at(static_cast<std::size_t>(device.index));
    if (!streams.find(own)) {
      own = streams.add(ordering.make_stream(device.index, cudaStreamDefault), false);
      uncounted.insert(own);
    }
    return streams.find(own);
  }
  history.used_legacy_stream |= !thread.exempt;
  if (Stream* other = capture_that_blocks(device.index))
    forbid_capture(*other, cudaErrorStreamCaptureImplicit);
  return legacy_stream(device);
}

std::shared_ptr<Stream> Simulator::legacy_stream(Device& device) {
  if (!device.legacy_stream)
    device.legacy_stream = ordering.make_stream(device.index, cudaStreamDefault, true);
  return device.legacy_stream;
}

std::shared_ptr<Function> Simulator::function(const void* handle) {
  if (const auto entry = program.functions.find(handle); entry != program.functions.end())
    return entry->second;
  require(library_kernels.was_issued(address_of(handle)), cudaErrorInvalidDeviceFunction);
  return find(library_kernels, address_of(handle), "a kernel of a library");
}

void Simulator::forbid_capture(Stream& stream, cudaError_t error) {
  if (!stream.capture) return;
  stream.capture->invalidated = true;
  throw Refusal{error};
}

void Simulator::forbid_captures(const std::function<bool(const Capture&)>& bars) {
  bool barred = false;
  for (const auto& capture : captures) {
    if (bars(*capture)) barred = capture->invalidated = true;
  }
  require(!barred, cudaErrorStreamCaptureUnsupported);
}

Stream* Simulator::capture_that_blocks(int device) const {
  for (const auto& capture : captures) {
    for (const auto& stream : capture->streams) {
      if (stream->device == device && stream->blocking()) return stream.get();
    }
  }
  return nullptr;
}

void Simulator::submit(const std::shared_ptr<Stream>& stream, const TaskPointer& task) {
  if (!stream->capture) {
    check_outside_capture(*stream, task->name);
    task->queue(*this, stream);
    return;
  }
  require(!stream->capture->invalidated, cudaErrorStreamCaptureInvalidated);
  const Node& node = add_node(*this, *stream->capture->graph, task, std::exchange(stream->last_nodes, {}));
  stream->last_nodes.add(node.handle);
}

void Simulator::check_outside_capture(const Stream& stream, std::string_view name) {
  if (!settings.strict_capture || this_thread().exempt) return;
  const auto own = std::ranges::find_if(captures, &Capture::on_this_thread);
  if (own == captures.end()) return;
  findings.report("outside-capture",
                  stream.label(name).describe() +
                      " runs once and is in no graph, though its thread is capturing stream " +
                      std::to_string((*own)->streams.front()->id));
}

void Simulator::synchronize(const Snapshot& snapshot) {
  scheduler.wait(snapshot.point);
  ordering.observe(snapshot.clock);
  for (const Device& device : devices) {
    for (const auto& pool : device.pools) pool->trim(pool->release_threshold);
  }
}

cudaError_t Simulator::query(const Snapshot& snapshot) {
  scheduler.request(snapshot.point);
  if (!snapshot.point.reached()) return cudaErrorNotReady;
  ordering.observe(snapshot.clock);
  return cudaSuccess;
}

std::vector<Snapshot> Simulator::snapshots(int device) const {
  std::vector<Snapshot> result;
  for (const auto& stream : ordering.streams()) {
    if (stream->device == device) result.push_back(Ordering::snapshot(stream));
  }
  return result;
}

void Simulator::may_synchronize(int device) {
  if (!settings.hidden_synchronization || this_thread().exempt) return;
  for (const Snapshot& snapshot : snapshots(device)) scheduler.wait(snapshot.point);
}

void Simulator::may_hold_up_threads(int device) {
  if (!settings.driver_lock || this_thread().exempt) return may_synchronize(device);
  std::vector<Point> points;
  for (const Snapshot& snapshot : snapshots(device)) points.push_back(snapshot.point);
  scheduler.wait_with_driver_lock(points);
}

std::shared_ptr<Allocation> Simulator::allocate(Space space, std::uint64_t size, std::string origin,
                                                int device) {
  Device& owner = this->device(device);
  if (space == Space::device) require(size <= owner.free_bytes(), cudaErrorMemoryAllocation);
  auto allocation = memory.allocate(space, device, size, settings.reuse);
  allocation->origin = std::move(origin);
  counted(allocation->base);
  if (space == Space::device) owner.allocated += size;
  return allocation;
}

void Simulator::release(Allocation& allocation) {
  allocation.released = true;
  if (allocation.space == Space::device) device(allocation.device).allocated -= allocation.size;
  if (allocation.pool) allocation.pool->used -= allocation.size;
}

void Simulator::free_now(Allocation& allocation) {
  release(allocation);
  // Whoever owns internal memory has checked its uses, and words the finding better.
  if (allocation.internal) allocation.shadow = {};
  checker.free(allocation, ordering.host_label(this_thread().call), ordering.host());
}

void Simulator::raise_fault(cudaError_t error) {
  if (sticky_error == cudaSuccess) sticky_error = error;
  scheduler.drop_all(sticky_error);
  // Nothing that was queued will touch memory any more.
  for (const auto& stream : ordering.streams()) ordering.observe(stream->clock);
  for (const auto& stream : ordering.streams()) {
    for (Operation& operation : stream->queue) operation.clock.merge(ordering.host());
  }
}

void Simulator::unsupported(const std::string& text) {
  findings.report("unsupported", text);
  throw Refusal{cudaErrorNotSupported};
}

std::uint64_t Simulator::counted(std::uint64_t handle) {
  uncounted.erase(handle);
  if (this_thread().exempt) uncounted.insert(handle);
  return handle;
}

void Simulator::report_stale_handle(const char* noun) {
  findings.report("use-after-free",
                  this_thread().call + std::string{" was given "} + noun + " that had been destroyed");
}

sluice_sim::Live Simulator::live() const {
  const auto count = [&](const auto& registry) {
    const auto is_counted = [&](const auto& entry) { return !uncounted.contains(entry.first); };
    return static_cast<std::size_t>(std::ranges::count_if(registry.objects(), is_counted));
  };
  sluice_sim::Live live{.streams = count(streams),
                        .events = count(events),
                        .plans = count(plans),
                        .modules = count(libraries),
                        .graphs = count(graphs),
                        .executable_graphs = count(executables),
                        .pools = count(pools)};
  for (const auto& [base, allocation] : memory.allocations()) {
    if (allocation->released || allocation->internal || uncounted.contains(base)) continue;
    const bool pinned = allocation->on_host() && allocation->space != Space::managed;
    ++(pinned ? live.host_allocations : live.allocations);
    (pinned ? live.host_bytes : live.bytes) += allocation->size;
  }
  return live;
}

}  // namespace sluice::sim

#pragma once

#include <array>
#include <cstdint>
#include <functional>
#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include <sluice_sim/detail/controls.hpp>

#include "checker.hpp"
#include "device.hpp"
#include "findings.hpp"
#include "graph.hpp"
#include "memory.hpp"
#include "module.hpp"
#include "options.hpp"
#include "ordering.hpp"
#include "refusal.hpp"
#include "registry.hpp"
#include "scheduler.hpp"

namespace sluice::sim {

struct Plan;

/// What CUDA keeps for each thread. It has no destructor, so calls work while a thread or the process ends.
struct ThreadState {
  int device = 0;
  bool has_context = false;
  cudaError_t last_error = cudaSuccess;
  std::uint64_t resets_seen = 0;
  cudaStreamCaptureMode capture_mode = cudaStreamCaptureModeGlobal;
  std::array<std::uint64_t, max_devices> own_streams{};
  bool null_is_own_stream = false;  ///< Set during a call from code built for per-thread default streams.
  bool exempt = false;
  const Label* callback = nullptr;  ///< The callback that this thread is running.
  const char* call = "";
};

ThreadState& this_thread();

/// What the program has done since the last reset.
struct History {
  std::map<std::string_view, std::uint64_t, std::less<>> calls;
  std::string failed_call;
  bool used_legacy_stream = false;
  bool used_device_sync = false;
};

/// All the state of the simulated machine, under one lock. Its members throw Refusal to end the current call.
struct Simulator {
  /// Made at the first call and never destroyed, since calls may come during exit.
  static Simulator& instance();

  std::mutex mutex;
  const Options options;
  Settings settings = options.settings;
  std::vector<ArmedFault> armed_faults = options.faults;
  cudaError_t sticky_error = cudaSuccess;
  std::uint64_t resets = 0;
  bool initialized = false;
  bool forked = false;  ///< This is the child of a process that had initialised CUDA.
  bool finished = false;
  History history;

  Findings findings;
  AddressSpace memory;
  Checker checker{memory, findings};
  Scheduler scheduler;
  Ordering ordering{scheduler, settings};
  std::vector<Device> devices;
  std::vector<std::shared_ptr<Capture>> captures;  ///< Those that have not ended.
  std::uint64_t captures_begun = 0;

  // Handles are values that no pointer has.
  Registry<Stream> streams{std::uint64_t{0x51} << 48, 16};
  Registry<Event> events{std::uint64_t{0x52} << 48, 16};
  Registry<Module> libraries{std::uint64_t{0x53} << 48, 16};
  Registry<Function> library_kernels{std::uint64_t{0x54} << 48, 16};
  Registry<Graph> graphs{std::uint64_t{0x57} << 48, 16};
  Registry<Pool> pools{std::uint64_t{0x58} << 48, 16};
  Registry<Node> nodes{std::uint64_t{0x59} << 48, 16};
  Registry<Executable> executables{std::uint64_t{0x5a} << 48, 16};
  Registry<UserObject> user_objects{std::uint64_t{0x5b} << 48, 16};
  Registry<Plan> plans{1, 1};
  Program program;
  /// Handles and addresses that do not count as live: the bench's own, and those whose release was refused.
  std::unordered_set<std::uint64_t> uncounted;

  Device& device(int index);
  Device& current_device() { return device(this_thread().device); }
  /// Gives the thread the context of `device`, which is made if need be.
  void activate(Device& device);
  std::shared_ptr<Stream> stream(cudaStream_t handle);
  std::shared_ptr<Stream> legacy_stream(Device& device);
  std::shared_ptr<Event> event(cudaEvent_t handle) { return find(events, address_of(handle), "an event"); }
  /// The kernel of a host stub or a cudaKernel_t.
  std::shared_ptr<Function> function(const void* handle);

  /// The object of a handle. One that was destroyed is a finding.
  template <class T>
  std::shared_ptr<T> find(const Registry<T>& registry, std::uint64_t handle, const char* noun,
                          cudaError_t error = cudaErrorInvalidResourceHandle) {
    if (auto object = registry.find(handle)) return object;
    if (registry.was_issued(handle)) report_stale_handle(noun);
    throw Refusal{error};
  }

  template <class T>
  std::uint64_t add(Registry<T>& registry, std::shared_ptr<T> object) {
    return counted(registry.add(std::move(object), settings.reuse));
  }

  /// Queues a task, or adds it to the graph that the stream is capturing.
  void submit(const std::shared_ptr<Stream>& stream, const TaskPointer& task);
  /// If the program asked for that, reports work that a capturing thread sends to a stream that runs it.
  void check_outside_capture(const Stream& stream, std::string_view name);
  /// Waits for work, and orders all that the host does afterwards after it.
  void synchronize(const Snapshot& snapshot);
  /// The same without waiting; gives cudaErrorNotReady if the work has not ended.
  cudaError_t query(const Snapshot& snapshot);
  /// The work so far on each stream of a device.
  [[nodiscard]] std::vector<Snapshot> snapshots(int device) const;
  /// Where CUDA may wait for the device: does so if the program asked for that. It orders nothing.
  void may_synchronize(int device);
  /// The same for a free or a first launch, which may also make other threads' calls wait.
  void may_hold_up_threads(int device);
  /// A capturing stream that the legacy stream of `device` would have to wait for; or null.
  [[nodiscard]] Stream* capture_that_blocks(int device) const;
  /// Refuses, and ruins them, if `bars` holds for any of the captures.
  void forbid_captures(const std::function<bool(const Capture&)>& bars);
  /// Refuses, and ruins the capture, if `stream` is capturing.
  static void forbid_capture(Stream& stream, cudaError_t error = cudaErrorStreamCaptureUnsupported);

  /// Allocates within the memory of `device`. The caller keeps the accounts of a pool.
  std::shared_ptr<Allocation> allocate(Space space, std::uint64_t size, std::string origin, int device);
  /// Takes an allocation off the accounts. Its bytes stay until `checker.free`.
  void release(Allocation& allocation);
  /// Releases and frees at once, in the name of the current call.
  void free_now(Allocation& allocation);

  void raise_fault(cudaError_t error);
  /// Reports something that the simulator lacks, and refuses the call.
  [[noreturn]] void unsupported(const std::string& text);
  [[nodiscard]] sluice_sim::Live live() const;
  void finish();

 private:
  Simulator();
  std::uint64_t counted(std::uint64_t handle);
  void report_stale_handle(const char* noun);
  void print_stats() const;
};

}  // namespace sluice::sim

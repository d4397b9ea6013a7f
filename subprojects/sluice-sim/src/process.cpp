// The simulator's life in its process: its start, forks and exit.
#include <atomic>
#include <cstdio>
#include <cstdlib>
#include <stdexcept>

#include <fmt/core.h>
#include <pthread.h>
#include <unistd.h>

#include "simulator.hpp"

namespace sluice::sim {
namespace {

// Null in the many processes that inherit the preloaded library and never call it.
std::atomic<Simulator*> started{nullptr};

Options options_from_environment() {
  const char* text = std::getenv(options_variable);
  try {
    return parse_options(text != nullptr ? text : "");
  } catch (const std::invalid_argument& error) {
    note(fmt::format("{}: {}", options_variable, error.what()));
    _exit(2);
  }
}

void after_fork_in_child() {
  Simulator& sim = *started;
  sim.forked = sim.initialized;
  sim.findings.forget();
  sim.mutex.unlock();
}

[[gnu::destructor]] void at_exit() {
  if (Simulator* sim = started) sim->finish();
}

}  // namespace

Simulator::Simulator()
    : options{options_from_environment()},
      scheduler{mutex, options, [this](const char* kind, const std::string& text, cudaError_t fault) {
                  findings.report(kind, text);
                  raise_fault(fault);
                }} {
  for (const DeviceOptions& described : options.devices) {
    Device& device = devices.emplace_back(Device{described, static_cast<int>(devices.size())});
    device.default_pool = device.current_pool =
        pointer_to<cudaMemPool_t>(pools.add(device.make_pool(), false));
    uncounted.insert(address_of(device.default_pool));
    device.graph_memory = device.make_pool();
    device.graph_memory->release_threshold = UINT64_MAX;
  }
  started = this;
  pthread_atfork([] { started.load()->mutex.lock(); }, [] { started.load()->mutex.unlock(); },
                 after_fork_in_child);
}

// Through pthread_once, which unlike a guarded static is something that ThreadSanitizer sees.
Simulator& Simulator::instance() {
  static pthread_once_t once = PTHREAD_ONCE_INIT;
  pthread_once(&once, [] { new Simulator; });
  return *started;
}

void Simulator::finish() {
  std::unique_lock lock{mutex};
  finished = true;
  if (!forked) scheduler.finish();
  if (options.stats && !forked && !history.calls.empty()) print_stats();
  if (findings.repeats() != 0)
    note(fmt::format("repeats of the findings above were left out: {}", findings.repeats()));
  if (!findings.untold()) return;
  lock.unlock();
  std::fflush(nullptr);
  _exit(finding_status);
}

void Simulator::print_stats() const {
  std::string text = "calls";
  for (const auto& [name, count] : history.calls) text += fmt::format("\n  {:>10} {}", count, name);
  note(text);
  std::string contexts;
  for (const Device& device : devices) {
    if (device.has_context) contexts += fmt::format(" {}", device.index);
  }
  note("devices with a context:" + (contexts.empty() ? " none" : contexts));
  const sluice_sim::Live left = live();
  note(
      fmt::format("left alive: {} streams, {} events, {} plans, {} modules, {} device allocations ({} "
                  "bytes), {} pinned ({} bytes), {} graphs, {} executable graphs, {} pools",
                  left.streams, left.events, left.plans, left.modules, left.allocations, left.bytes,
                  left.host_allocations, left.host_bytes, left.graphs, left.executable_graphs, left.pools));
}

}  // namespace sluice::sim

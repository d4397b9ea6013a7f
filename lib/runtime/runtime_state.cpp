#include "runtime/runtime_state.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "core/blocking.hpp"
#include "core/switches.hpp"

namespace sluice::detail {
namespace {

std::string_view allocator_name() {
  const char* const name = std::getenv("SLUICE_ALLOCATOR");
  return name != nullptr && *name != '\0' ? name : "caching";
}

std::shared_ptr<Allocator> named_allocator(std::string_view name) {
  if (name == "caching") return caching_allocator();
  if (name == "async") return async_allocator();
  if (name == "exact") return exact_allocator();
  raise(ErrorKind::invalid_argument, "SLUICE_ALLOCATOR is '{}', but must be caching, async or exact", name);
}

std::size_t checked_stream_cap(std::size_t cap) {
  constexpr std::size_t most = 4096;
  if (cap < 1 || cap > most)
    raise(ErrorKind::invalid_argument, "max_streams is {}, but must be 1 to {}", cap, most);
  return cap;
}

std::string_view obstacle_to_replay(const RuntimeOptions& options, const RuntimeHooks* hooks,
                                    bool has_devices) {
  if (!turned_on(options.replay, "SLUICE_REPLAY", true)) return "replay is turned off";
  if (options.observe.profile) return "each producer is being timed";
  if (hooks != nullptr && hooks->synchronizing()) return "each producer waits for its own work";
  return has_devices ? "" : "there is no device";
}

}  // namespace

RuntimeState::RuntimeState(RuntimeOptions options)
    : devices_{std::make_shared<DeviceSet>(std::move(options.devices),
                                           checked_stream_cap(options.max_streams), options.waiting,
                                           [this] { memory_.keep_to_idle_bounds(); })},
      memory_{devices_, options.reclaim_wait, [this] { trim(); }},
      own_executor_{options.executor ? nullptr : std::make_shared<ThreadPool>(options.threads)},
      executor_{options.executor ? std::move(options.executor) : own_executor_},
      own_resources_{devices_->resources()} {
  const bool exact = !options.allocator && allocator_name() == "exact";
  constexpr std::size_t max_idle_futures = 1024;
  futures_ = Ref{new StateCache{exact ? 0 : max_idle_futures}};
  own_resources_.push_back(futures_.get());
  if (!options.allocator) options.allocator = named_allocator(allocator_name());
  hooks_ = RuntimeHooks::make(options.observe, health());
  why_no_replay_ = obstacle_to_replay(options, hooks_.get(), !devices_->ids().empty());
  if (!devices_->ids().empty()) add_memory_pools(options, exact);
}

RuntimeState::~RuntimeState() = default;

void RuntimeState::add_memory_pools(const RuntimeOptions& options, bool exact) {
  const bool count_bytes = hooks_ && hooks_->profiling();
  for (const int device : devices_->ids()) {
    own_resources_.push_back(
        &memory_.add_pool({.space = Space::device,
                           .device = device,
                           .allocator = options.allocator,
                           .max_bytes = options.max_bytes,
                           .max_idle_bytes = options.max_idle_bytes,
                           .reuse_in_stream_order = options.reuse == Reuse::in_stream_order,
                           .count_bytes = count_bytes}));
  }
  // The host writes pinned memory, and no stream can order that.
  own_resources_.push_back(&memory_.add_pool({.space = Space::host,
                                              .device = devices_->first(),
                                              .allocator = pinned_allocator(!exact),
                                              .max_bytes = options.max_pinned_bytes,
                                              .max_idle_bytes = options.max_idle_pinned_bytes,
                                              .reuse_in_stream_order = false,
                                              .count_bytes = count_bytes}));
}

void RuntimeState::attach(std::weak_ptr<Resource> resource) {
  require_cuda_allowed();
  const std::scoped_lock lock{mutex_};
  // The list is weeded only when it is full, and then gets as much room again, so each call costs the same.
  if (attached_.size() == attached_.capacity()) {
    std::erase_if(attached_, [](const auto& known) { return known.expired(); });
    attached_.reserve(2 * attached_.size());
  }
  attached_.push_back(std::move(resource));
}

std::vector<std::shared_ptr<Resource>> RuntimeState::attached() {
  require_cuda_allowed();
  std::vector<std::shared_ptr<Resource>> alive;
  const std::scoped_lock lock{mutex_};
  alive.reserve(attached_.size());
  for (const auto& known : attached_) {
    if (auto resource = known.lock()) alive.push_back(std::move(resource));
  }
  return alive;
}

// The upper layers go first, since what they let go of lands in the pools below.
void RuntimeState::sweep(void (Resource::*action)()) {
  const NoKeeper no_keeper;  // What is freed here was idle.
  for (const auto& resource : attached()) or_report([&] { ((*resource).*action)(); });
  if (!this_thread.retiring) memory_.services().janitor.drain();
  for (Resource* resource : own_resources_) (resource->*action)();
}

void RuntimeState::trim() { sweep(&Resource::trim); }

void RuntimeState::drain() {
  {
    const BlockingWait blocking;
    devices().drain();
  }
  memory_.services().janitor.drain();
  if (hooks_) hooks_->drained();
}

void RuntimeState::close() {
  if (inside_library()) {
    raise(ErrorKind::invalid_use,
          "a runtime cannot be closed from inside a scope, a producer or the watcher");
  }
  if (!gate_.begin_closing()) {
    const BlockingWait blocking;
    for (Backoff backoff; !emptied_; backoff.pause()) require_cuda_allowed();
    return;
  }
  const std::exception_ptr error = caught([this] {
    {
      const BlockingWait blocking;
      gate_.seal();
    }
    drain();
    if (own_executor_) own_executor_->drain();
    devices().stop();
    health().close();
    sweep(&Resource::close);
  });
  if (hooks_) hooks_->closed();
  emptied_ = true;
  if (error) std::rethrow_exception(error);
}

std::vector<PoolStats> RuntimeState::pool_stats() {
  const auto upper = attached();
  std::vector<PoolStats> stats;
  for (const Resource* resource : own_resources_) resource->collect(stats);
  for (const auto& resource : upper) resource->collect(stats);
  return stats;
}

std::vector<HeldMemory> RuntimeState::held_memory() const {
  require_cuda_allowed();
  std::vector<HeldMemory> held;
  for (const auto& pool : memory_.pools()) pool->list_held(held);
  return held;
}

}  // namespace sluice::detail

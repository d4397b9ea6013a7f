#include "runtime/core.hpp"

#include <algorithm>
#include <cstdlib>
#include <string_view>
#include <utility>

#include "core/blocking.hpp"
#include "runtime/observe/observer.hpp"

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

}  // namespace

Core::Core(RuntimeOptions options)
    : services_{std::make_shared<MemoryServices>(std::move(options.devices),
                                                 checked_stream_cap(options.max_streams), options.waiting)},
      reclaim_wait_{options.reclaim_wait},
      own_executor_{options.executor ? nullptr : std::make_shared<ThreadPool>(options.threads)},
      executor_{options.executor ? std::move(options.executor) : own_executor_},
      own_resources_{devices().resources()} {
  const bool exact = !options.allocator && allocator_name() == "exact";
  constexpr std::size_t max_idle_cells = 1024;
  cells_ = Ref{new CellCache{exact ? 0 : max_idle_cells}};
  own_resources_.push_back(cells_.get());
  if (!options.allocator) options.allocator = named_allocator(allocator_name());
  observer_ = Observer::make(options.observe, health());
  for (const int device : devices().ids()) {
    const auto index = static_cast<std::size_t>(device);
    memory_.resize(std::max(memory_.size(), index + 1));
    memory_[index] =
        make_pool({Space::device, device, options.allocator, options.max_bytes, options.max_idle_bytes, {}});
  }
  if (devices().ids().empty()) return;
  pinned_ = make_pool({Space::host,
                       devices().first(),
                       pinned_allocator(!exact),
                       options.max_pinned_bytes,
                       options.max_idle_pinned_bytes,
                       {}});
}

Core::~Core() = default;

std::shared_ptr<MemoryPool> Core::make_pool(MemoryPool::Settings settings) {
  settings.count_bytes = observer_ && observer_->profiling();
  settings.reclaim = [this, index = memory_pools_.size()](std::size_t bytes) {
    reclaim(*memory_pools_[index], bytes);
  };
  auto pool = std::make_shared<MemoryPool>(services_, std::move(settings));
  memory_pools_.push_back(pool.get());
  own_resources_.push_back(pool.get());
  return pool;
}

void Core::attach(std::weak_ptr<Resource> resource) {
  require_cuda_allowed();
  const std::scoped_lock lock{mutex_};
  std::erase_if(attached_, [](const auto& known) { return known.expired(); });
  attached_.push_back(std::move(resource));
}

std::vector<std::shared_ptr<Resource>> Core::attached() {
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
void Core::sweep(void (Resource::*action)()) {
  const OutsideScope outside;  // What is freed here was idle.
  for (const auto& resource : attached()) or_report([&] { ((*resource).*action)(); });
  if (!this_thread.retiring) services_->janitor.drain();
  for (Resource* resource : own_resources_) (resource->*action)();
}

void Core::trim() { sweep(&Resource::trim); }

void Core::reclaim(MemoryPool& pool, std::size_t bytes) {
  const std::size_t wanted = pool.shortfall(bytes);
  const std::size_t before = pool.reserved();
  trim();
  if (pool.reserved() + wanted <= before || this_thread.retiring) return;
  // The host may simply be far ahead of the device, with the memory kept only by work that is queued.
  devices().drain(std::chrono::steady_clock::now() +
                  std::min<std::chrono::milliseconds>(reclaim_wait_, std::chrono::hours{24}));
  trim();
}

void Core::drain() {
  {
    const BlockingWait blocking;
    devices().drain();
  }
  services_->janitor.drain();
  if (observer_) observer_->flush_trace();
}

void Core::close() {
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
  if (observer_) observer_->close();
  emptied_ = true;
  if (error) std::rethrow_exception(error);
}

std::vector<PoolStats> Core::pool_stats() {
  const auto upper = attached();
  std::vector<PoolStats> stats;
  for (const Resource* resource : own_resources_) resource->collect(stats);
  for (const auto& resource : upper) resource->collect(stats);
  return stats;
}

std::vector<HeldMemory> Core::held_memory() const {
  require_cuda_allowed();
  std::vector<HeldMemory> held;
  for (const MemoryPool* pool : memory_pools_) pool->list_held(held);
  return held;
}

}  // namespace sluice::detail

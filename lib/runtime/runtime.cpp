#include <utility>

#include <sluice/runtime/runtime.hpp>

#include "core/thread.hpp"
#include "runtime/core.hpp"
#include "runtime/observe/observer.hpp"

namespace sluice {

using detail::Core;

Runtime::Runtime(RuntimeOptions options) : core_{std::make_shared<Core>(std::move(options))} {}

Runtime::~Runtime() {
  bool closed = false;
  if (detail::process_running()) {
    detail::or_report([&] {
      if (detail::inside_library()) {
        // This thread is among the things to wait for, and nobody is left to join another.
        detail::start_thread("sluice-closer", [core = core_] {
          detail::or_report([&] { core->close(); });
        }).detach();
      } else {
        core_->close();
      }
      closed = true;
    });
  }
  if (closed) return;
  if (detail::Observer* const observer = core_->observer()) observer->end_trace();
  detail::leak(std::move(core_));
}

detail::Storage Runtime::allocate_pinned(std::size_t count, std::size_t size) {
  const Core::Entry entry{*core_};
  const std::size_t bytes = detail::byte_count(count, size);
  if (bytes == 0) return {};
  detail::Block& block =
      core_->pinned().acquire(bytes, nullptr, core_->services().ledger.open("allocate_host"));
  return {Ref<Counted>{&block}, block.data, bytes, detail::Storage::host};
}

StreamLease Runtime::lease_stream(int device, Priority priority) {
  const Core::Entry entry{*core_};
  return StreamLease{core_->devices().streams(device).acquire(priority)};
}

const std::vector<int>& Runtime::devices() const noexcept { return core_->devices().ids(); }

const std::string& Runtime::why_no_devices() const noexcept { return core_->devices().why_none(); }

std::shared_ptr<Executor> Runtime::executor() const noexcept { return core_->executor(); }

void Runtime::warm_up(std::size_t scopes) {
  const Core::Entry entry{*core_};
  for (const int device : devices()) {
    detail::StreamPool& streams = core_->devices().streams(device);
    streams.warm_up(scopes);
    streams.events().warm_up(scopes);
  }
  core_->cells().warm_up(scopes);
}

void Runtime::warm_up_buffers(Space space, std::size_t bytes, std::size_t count) {
  const Core::Entry entry{*core_};
  if (space == Space::host) return core_->pinned().warm_up(bytes, count);
  for (const int device : devices()) core_->memory(device).warm_up(bytes, count);
}

void Runtime::drain() { core_->drain(); }

void Runtime::trim() { core_->trim(); }

std::vector<HeldMemory> Runtime::close() {
  detail::require_cuda_allowed();
  core_->close();
  return held_memory();
}

std::vector<PoolStats> Runtime::pool_stats() const { return core_->pool_stats(); }

std::vector<HeldMemory> Runtime::held_memory() const { return core_->held_memory(); }

}  // namespace sluice

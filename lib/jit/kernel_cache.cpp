#include <algorithm>
#include <functional>
#include <string>
#include <utility>
#include <vector>

#include <fmt/format.h>

#include <sluice/async/promise.hpp>
#include <sluice/core/process.hpp>
#include <sluice/jit/kernel_cache.hpp>
#include <sluice/runtime/runtime_link.hpp>

#include "core/raise.hpp"
#include "core/setting_up.hpp"
#include "module.hpp"
#include "program_cache.hpp"

namespace sluice {

using jit::Module;
using jit::Snapshot;
using jit::Target;

namespace {

// Deletes itself once it has run.
class Request final : public Task {
 public:
  explicit Request(std::function<Kernel()> get) : get_{std::move(get)} {}

  [[nodiscard]] Future<Kernel> future() const { return promise_.future(); }

  void run() noexcept override {
    const std::unique_ptr<Request> self{this};
    if (const std::exception_ptr error = detail::caught([&] { promise_.set_value(get_()); }))
      promise_.set_exception(error);
  }

 private:
  std::function<Kernel()> get_;
  Promise<Kernel> promise_;
};

}  // namespace

class KernelCache::State final : public Resource {
 public:
  State(const RuntimeLink& runtime, KernelCacheOptions options)
      : runtime_{runtime}, programs_{std::move(options), [runtime](const CompileResult& program) {
                                       return Module::make(runtime, program);
                                     }} {
    for (const int device : runtime.devices()) {
      const auto index = static_cast<std::size_t>(device);
      devices_.resize(std::max(devices_.size(), index + 1));
      devices_[index].native = {.number = jit::architecture_of(device)};
      devices_[index].chosen = jit::nearest_target(devices_[index].native).value_or(Target{});
    }
  }

  Kernel get(int device, const Snapshot& source, std::string_view name) {
    if (const auto index = static_cast<unsigned>(device);
        index < devices_.size() && source.uncached_reason.empty()) {
      const jit::Function* function = nullptr;
      Ref<Counted> module =
          programs_.find(source, source.target.value_or(devices_[index].chosen), [&](Counted& found) {
            function = Module::of(found).find(name, device);
            return function != nullptr;
          });
      if (module) return {std::move(module), function, KernelOrigin::memory};
    }
    return build(device, source, name);
  }

  [[nodiscard]] const RuntimeLink& runtime() const noexcept { return runtime_; }
  [[nodiscard]] KernelCacheStats stats() const { return programs_.stats(); }

  void collect(std::vector<PoolStats>& stats) const override { stats.push_back(programs_.pool_stats()); }
  void trim() override { unload_now(programs_.trim()); }
  void close() override { unload_now(programs_.close()); }

 private:
  struct Device {
    Target native;  ///< All zero if the runtime does not use the device.
    Target chosen;  ///< All zero if NVRTC cannot serve it.
  };

  static void unload_now(const std::vector<Ref<Counted>>& modules) noexcept {
    for (const Ref<Counted>& module : modules) {
      if (module->references() == 1) Module::of(*module).unload();
    }
  }

  Kernel build(int device, const Snapshot& source, std::string_view name) {
    runtime_.require_usable();
    const auto index = static_cast<std::size_t>(device);
    if (index >= devices_.size() || devices_[index].native == Target{}) {
      detail::raise(devices_.empty() ? ErrorKind::no_device : ErrorKind::wrong_device,
                    "device {} is not one that the kernel cache's runtime uses", device);
    }
    const Target target = jit::supported_target(source.target.value_or(devices_[index].native),
                                                fmt::format("device {}", device));
    const detail::SettingUp setting_up;
    const jit::Program program = programs_.get(source, target);
    try {
      return load(program, device, name);
    } catch (const Error& error) {
      // What this cache compiled itself would only come out the same again.
      if (!program.from_store || !jit::is_rejection(error.cuda_error())) throw;
      const jit::ProgramCache::Rejection rejection{
          program.result.code.get(), fmt::format("the driver rejected the stored entry: {}", error.what())};
      return load(programs_.get(source, target, &rejection), device, name);
    }
  }

  Kernel load(const jit::Program& program, int device, std::string_view name) {
    runtime_.require_usable();
    Module& module = Module::of(*program.module);
    try {
      return {program.module, &module.prepare(name, device), program.result.origin};
    } catch (const OutOfMemory&) {
      runtime_.reclaim(device, program.result.code->image.size());
      return {program.module, &module.prepare(name, device), program.result.origin};
    }
  }

  RuntimeLink runtime_;
  jit::ProgramCache programs_;
  std::vector<Device> devices_;  ///< By id.
};

KernelCache::KernelCache(Runtime& runtime, KernelCacheOptions options) {
  const RuntimeLink link{runtime};
  link.require_usable();
  state_ = std::make_shared<State>(link, std::move(options));
  link.attach(state_);
}

KernelCache::~KernelCache() = default;

Kernel KernelCache::get(Context& ctx, const KernelSource& source, std::string_view name) {
  return state_->get(ctx.device(), Snapshot::of(source), name);
}

Kernel KernelCache::get(int device, const KernelSource& source, std::string_view name) {
  state_->runtime().require_usable();
  return state_->get(device, Snapshot::of(source), name);
}

Future<Kernel> KernelCache::get_async(int device, const KernelSource& source, std::string_view name) {
  state_->runtime().require_usable();
  auto request = std::make_unique<Request>([state = state_, device, source, name = std::string{name}] {
    return state->get(device, Snapshot::of(source), name);
  });
  Future<Kernel> future = request->future();
  compilers_.post(*request.release());
  return future;
}

void KernelCache::trim() {
  if (cuda_allowed()) state_->trim();
}

KernelCacheStats KernelCache::stats() const { return state_->stats(); }

}  // namespace sluice

#include "module.hpp"

#include <algorithm>
#include <optional>
#include <utility>

#include <fmt/format.h>

#include <sluice/core/process.hpp>
#include <sluice/device/device_guard.hpp>

#include "core/may_block.hpp"
#include "core/raise.hpp"
#include "device/capture_gate.hpp"
#include "toolkit.hpp"

namespace sluice::jit {
namespace {

// CUDA gives no count, but refuses the first index past the end.
std::vector<std::size_t> parameter_sizes(cudaKernel_t kernel) {
  std::vector<std::size_t> sizes;
  while (true) {
    std::size_t offset = 0;
    std::size_t size = 0;
    const auto ask = [&] { return cudaFuncGetParamInfo(kernel, sizes.size(), &offset, &size); };
    cudaError_t code = ask();
    // A list cut short by a passing error would refuse every launch for as long as the module lives.
    if (code == cudaErrorInvalidValue) code = ask();
    if (code == cudaErrorInvalidValue) break;
    check(code, "cudaFuncGetParamInfo");
    sizes.push_back(size);
  }
  static_cast<void>(cudaGetLastError());
  return sizes;
}

}  // namespace

Ref<Counted> Module::make(RuntimeLink runtime, CompileResult program) {
  return Ref<Counted>{new Module{std::move(runtime), std::move(program)}};
}

Module::Module(RuntimeLink runtime, CompileResult program)
    : runtime_{std::move(runtime)},
      program_{std::move(program)},
      variables_{variables_in(program_.code->image)},
      holds_state_{std::ranges::any_of(variables_, &Variable::used)} {}

const Function& Module::prepare(std::string_view name, int device) {
  const std::string& lowered = program_.code->lowered_name(name);
  const DeviceGuard guard{device};
  const detail::MayBlock blocking;  // Loading may wait for the kernels that are running.
  const std::scoped_lock lock{mutex_};
  if (const Function* known = find(name, device)) return *known;
  if (library_ == nullptr) {
    cudaLibrary_t library = nullptr;
    check_load(
        cudaLibraryLoadData(&library, program_.code->image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0),
        device);
    library_ = library;
    loaded_on_ = device;
  }
  auto function = std::make_unique<Function>();
  function->name = name;
  function->device = device;
  function->architecture = architecture_of(device);
  check_load(cudaLibraryGetKernel(&function->handle, library_, lowered.c_str()), device);
  cudaFuncAttributes attributes{};
  check_load(cudaFuncGetAttributes(&attributes, function->handle), device);
  function->static_shared_bytes = attributes.sharedSizeBytes;
  function->shared_limit = static_cast<std::size_t>(attributes.maxDynamicSharedSizeBytes);
  function->parameter_sizes = parameter_sizes(function->handle);
  function->next = first_.load(std::memory_order_relaxed);
  const Function& ready = *functions_.emplace_back(std::move(function));
  first_.store(&ready, std::memory_order_release);
  return ready;
}

std::span<std::byte> Module::variable(std::string_view name) {
  const std::string& lowered = lowered_name(variables_, name, program_.code->name);
  holds_state_ = true;
  void* address = nullptr;
  std::size_t bytes = 0;
  check(cudaLibraryGetGlobal(&address, &bytes, library_, lowered.c_str()), "cudaLibraryGetGlobal");
  return {static_cast<std::byte*>(address), bytes};
}

void Module::check_load(cudaError_t code, int device) const {
  if (code == cudaSuccess) return;
  const KernelCode& loaded = *program_.code;
  std::string what = fmt::format("loading {} ({} from {}) on device {}", loaded.name, loaded.target,
                                 loaded.compiler, device);
  if (int driver = 0;
      code == cudaErrorUnsupportedPtxVersion && cudaDriverGetVersion(&driver) == cudaSuccess) {
    what += fmt::format(", whose driver is for CUDA {} and too old for that PTX; update the driver",
                        version_text(driver));
  }
  check(code, what);
}

void Module::unload() noexcept {
  cudaLibrary_t library = std::exchange(library_, nullptr);
  if (library == nullptr || !cuda_allowed()) return;
  const auto attempt = [this](const auto& step) {
    const std::exception_ptr error = detail::caught(step);
    if (error && !runtime_.faulted() && !detail::is_device_fault(error)) report(error);
  };
  const detail::MayBlock blocking;
  const detail::FreeingTurn turn;
  // With no device current, the call would make a context on device 0; but that is better than a leak.
  std::optional<DeviceGuard> guard;
  attempt([&] { guard.emplace(loaded_on_); });
  if (cuda_allowed()) attempt([&] { check(cudaLibraryUnload(library), "cudaLibraryUnload"); });
}

void Module::unreferenced() noexcept {
  if (library_ == nullptr || !cuda_allowed()) return run();
  // A copy, since the task may delete this object before `defer` returns.
  const RuntimeLink runtime = runtime_;
  runtime.defer(*this);
}

void Module::run() noexcept {
  unload();
  delete this;
}

bool is_rejection(cudaError_t code) noexcept {
  return code == cudaErrorInvalidKernelImage || code == cudaErrorNoKernelImageForDevice ||
         code == cudaErrorInvalidPtx || code == cudaErrorInvalidSource || code == cudaErrorSymbolNotFound ||
         code == cudaErrorInvalidDeviceFunction || code == cudaErrorSharedObjectSymbolNotFound ||
         code == cudaErrorSharedObjectInitFailed;
}

std::uint16_t architecture_of(int device) {
  int major = 0;
  int minor = 0;
  check(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, device), "cudaDeviceGetAttribute");
  check(cudaDeviceGetAttribute(&minor, cudaDevAttrComputeCapabilityMinor, device), "cudaDeviceGetAttribute");
  return static_cast<std::uint16_t>((10 * major) + minor);
}

}  // namespace sluice::jit

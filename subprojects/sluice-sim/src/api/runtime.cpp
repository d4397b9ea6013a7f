// Errors, versions and the few driver calls. The real libcudart names errors, for which it needs no driver.
#include <string_view>
#include <utility>

#include <cuda.h>

#include "api/node_calls.hpp"
#include "kernel_task.hpp"

namespace sluice::sim {
namespace {

constexpr std::uint64_t first_context = std::uint64_t{0x56} << 48;

cudaError_t last_error(const char* name, bool clear) {
  const auto read = [&](Simulator& sim) {
    cudaError_t& last = this_thread().last_error;
    const cudaError_t error = clear ? std::exchange(last, cudaSuccess) : last;
    if (sim.finished || sim.settings.unloading) return cudaErrorCudartUnloading;
    if (sim.settings.driver_version == 0) return cudaErrorInsufficientDriver;
    return error != cudaSuccess ? error : sim.sticky_error;
  };
  return attempt({name, Needs::nothing}, read).error;
}

// The driver's calls leave the last error alone, and the results used here have the runtime's numbers.
int get_context(void** context) {
  const ThreadState& thread = this_thread();
  const auto get = [&](Simulator&) {
    output(context) =
        thread.has_context ? pointer_to(first_context + static_cast<unsigned>(thread.device)) : nullptr;
  };
  return attempt({"cuCtxGetCurrent", Needs::nothing}, get).error;
}

int set_context(void* context) {
  const auto set = [&](Simulator& sim) {
    const std::uint64_t device = context != nullptr ? address_of(context) - first_context : 0;
    require(device < sim.devices.size(), cudaErrorDeviceUninitialized);
    this_thread().device = static_cast<int>(device);
    this_thread().has_context = context != nullptr;
  };
  return attempt({"cuCtxSetCurrent", Needs::nothing}, set).error;
}

int get_context_state(int device, unsigned* flags, int* active) {
  const auto get = [&](Simulator& sim) {
    output(flags) = sim.device(device).flags;
    output(active) = sim.device(device).has_context ? 1 : 0;
  };
  return attempt({"cuDevicePrimaryCtxGetState", Needs::nothing}, get).error;
}

// A kernel's handle in the runtime serves as its CUfunction.
int get_kernel_node(cudaGraphNode_t node, CUDA_KERNEL_NODE_PARAMS_v2* parameters) {
  const auto get = [&](Simulator& sim) {
    const auto [function, grid, block, shared_bytes, arguments, extra] =
        task_of<KernelTask>(sim, node, cudaGraphNodeTypeKernel).parameters();
    output(parameters) = {static_cast<CUfunction>(function),
                          grid.x,
                          grid.y,
                          grid.z,
                          block.x,
                          block.y,
                          block.z,
                          shared_bytes,
                          arguments,
                          extra,
                          nullptr,
                          nullptr};
  };
  return attempt({"cuGraphKernelNodeGetParams"}, get).error;
}

int get_parameter(const void* function, size_t index, size_t* offset, size_t* size) {
  const cudaError_t last = this_thread().last_error;
  const cudaError_t error = cudaFuncGetParamInfo(function, index, offset, size);
  this_thread().last_error = last;
  return error;
}

void* driver_entry(std::string_view name) {
  if (name == "cuCtxGetCurrent") return reinterpret_cast<void*>(&get_context);
  if (name == "cuCtxSetCurrent") return reinterpret_cast<void*>(&set_context);
  if (name == "cuDevicePrimaryCtxGetState") return reinterpret_cast<void*>(&get_context_state);
  if (name == "cuGraphKernelNodeGetParams") return reinterpret_cast<void*>(&get_kernel_node);
  if (name == "cuFuncGetParamInfo") return reinterpret_cast<void*>(&get_parameter);
  return nullptr;
}

}  // namespace

extern "C" {

cudaError_t cudaGetLastError() { return last_error(__func__, true); }

cudaError_t cudaPeekAtLastError() { return last_error(__func__, false); }

cudaError_t cudaDriverGetVersion(int* version) {
  return call({__func__, Needs::nothing},
              [&](Simulator& sim) { output(version) = sim.settings.driver_version; });
}

cudaError_t cudaRuntimeGetVersion(int* version) {
  return call({__func__, Needs::nothing}, [&](Simulator&) { output(version) = CUDART_VERSION; });
}

cudaError_t cudaGetDriverEntryPointByVersion(const char* name, void** entry, unsigned /*version*/,
                                             unsigned long long /*flags*/,
                                             cudaDriverEntryPointQueryResult* status) {
  return call({__func__, Needs::runtime}, [&](Simulator& sim) {
    require(name != nullptr);
    output(entry) = driver_entry(name);
    if (status != nullptr)
      *status = *entry != nullptr ? cudaDriverEntryPointSuccess : cudaDriverEntryPointSymbolNotFound;
    if (*entry == nullptr)
      sim.unsupported("the driver call " + std::string{name} + " is not simulated; run this on a GPU");
  });
}

cudaError_t cudaProfilerStart() {
  return call({__func__}, [](Simulator&) {});
}

cudaError_t cudaProfilerStop() {
  return call({__func__}, [](Simulator&) {});
}

}  // extern "C"
}  // namespace sluice::sim

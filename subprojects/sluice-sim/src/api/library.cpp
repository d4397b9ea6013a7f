// Code loaded at run time, and what a program may ask about any kernel or variable.
#include "api/call.hpp"

namespace sluice::sim {
namespace {

std::shared_ptr<Module> find_library(Simulator& sim, cudaLibrary_t handle) {
  return sim.find(sim.libraries, address_of(handle), "a library");
}

void set_attribute(Simulator& sim, const void* handle, const Device& device, cudaFuncAttribute attribute,
                   int value, std::optional<int> Function::OnDevice::* limit) {
  const auto function = sim.function(handle);
  const ptx::Kernel& kernel = function->load(sim, device);
  if (attribute == cudaFuncAttributePreferredSharedMemoryCarveout) return;
  if (attribute != cudaFuncAttributeMaxDynamicSharedMemorySize) {
    sim.unsupported("kernel attribute " + std::to_string(attribute) + " is not simulated; run this on a GPU");
  }
  require(value >= 0 && value <= device.max_shared_bytes() - static_cast<int>(kernel.static_shared_bytes));
  function->on_device[device.index].*limit = value;
}

cudaError_t occupancy(const char* name, int* blocks, const void* handle, int threads,
                      std::size_t dynamic_shared) {
  return call({name}, [&](Simulator& sim) {
    require(threads > 0);
    const Device& device = sim.current_device();
    const std::size_t shared = sim.function(handle)->load(sim, device).static_shared_bytes + dynamic_shared;
    output(blocks) = device.resident_blocks(threads, shared);
  });
}

}  // namespace

extern "C" {

cudaError_t cudaLibraryLoadData(cudaLibrary_t* library, const void* image, cudaJitOption*, void**, unsigned,
                                cudaLibraryOption*, void**, unsigned) {
  return call({.name = __func__, .needs = Needs::device, .may_synchronize = true}, [&](Simulator& sim) {
    require(library != nullptr && image != nullptr);
    auto module = std::make_shared<Module>(image);
    module->read();
    *library = pointer_to<cudaLibrary_t>(sim.add(sim.libraries, std::move(module)));
  });
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
  return call({.name = __func__,
               .needs = Needs::device,
               .unsafe_in_capture = true,
               .may_synchronize = true,
               .releases = address_of(library)},
              [&](Simulator& sim) {
                const auto module = find_library(sim, library);
                sim.checker.destroy("a library", module->uses, this_thread().call, sim.ordering.host());
                module->unload(sim);
                module->destroyed = true;
                for (const auto& [name, kernel] : module->kernels) sim.library_kernels.remove(kernel);
                sim.libraries.remove(address_of(library));
              });
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t* kernel, cudaLibrary_t library, const char* name) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    require(kernel != nullptr && name != nullptr);
    const auto module = find_library(sim, library);
    if (!module->kernels.contains(name)) {
      auto function = std::make_shared<Function>(module, name);
      function->declaration(sim, sim.current_device());
      module->kernels[name] = sim.add(sim.library_kernels, std::move(function));
    }
    *kernel = pointer_to<cudaKernel_t>(module->kernels[name]);
  });
}

cudaError_t cudaLibraryGetGlobal(void** pointer, size_t* size, cudaLibrary_t library, const char* name) {
  return call({__func__}, [&](Simulator& sim) {
    require(name != nullptr);
    const auto variable = find_library(sim, library)->variable(sim, sim.current_device(), name);
    require(variable != nullptr, cudaErrorSymbolNotFound);
    if (pointer != nullptr) *pointer = pointer_to(variable->base);
    if (size != nullptr) *size = variable->size;
  });
}

cudaError_t cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    sim.function(stub);
    output(kernel) = pointer_to<cudaKernel_t>(address_of(stub));
  });
}

cudaError_t cudaGetSymbolAddress(void** pointer, const void* symbol) {
  return call({__func__}, [&](Simulator& sim) {
    output(pointer) = pointer_to(sim.program.find_variable(sim, symbol)->base);
  });
}

cudaError_t cudaGetSymbolSize(size_t* size, const void* symbol) {
  return call({__func__},
              [&](Simulator& sim) { output(size) = sim.program.find_variable(sim, symbol)->size; });
}

cudaError_t cudaFuncGetName(const char** name, const void* function) {
  return call({__func__}, [&](Simulator& sim) { output(name) = sim.function(function)->name.c_str(); });
}

cudaError_t cudaFuncGetParamInfo(const void* function, size_t index, size_t* offset, size_t* size) {
  return call({__func__}, [&](Simulator& sim) {
    const auto& parameters = sim.function(function)->declaration(sim, sim.current_device()).parameters;
    require(index < parameters.size());
    output(offset) = parameters[index].offset;
    if (size != nullptr) *size = parameters[index].size;
  });
}

cudaError_t cudaFuncGetAttributes(cudaFuncAttributes* attributes, const void* handle) {
  return call({__func__}, [&](Simulator& sim) {
    const auto function = sim.function(handle);
    const Device& device = sim.current_device();
    const ptx::Kernel& kernel = function->load(sim, device);
    output(attributes) = {};
    attributes->sharedSizeBytes = kernel.static_shared_bytes;
    attributes->localSizeBytes = kernel.local_bytes;
    attributes->maxThreadsPerBlock =
        kernel.max_threads != 0 ? static_cast<int>(kernel.max_threads) : max_block_threads;
    attributes->numRegs = 32;
    attributes->ptxVersion = static_cast<int>(function->module->load(sim, device).ptx_arch);
    attributes->binaryVersion = static_cast<int>(device.arch);
    attributes->maxDynamicSharedSizeBytes = function->shared_limit(device, kernel);
    attributes->preferredShmemCarveout = cudaSharedmemCarveoutDefault;
  });
}

cudaError_t cudaFuncSetAttribute(const void* function, cudaFuncAttribute attribute, int value) {
  return call({__func__}, [&](Simulator& sim) {
    set_attribute(sim, function, sim.current_device(), attribute, value,
                  &Function::OnDevice::function_shared_limit);
  });
}

cudaError_t cudaKernelSetAttributeForDevice(cudaKernel_t kernel, cudaFuncAttribute attribute, int value,
                                            int device) {
  return call({__func__, Needs::device}, [&](Simulator& sim) {
    set_attribute(sim, kernel, sim.device(device), attribute, value,
                  &Function::OnDevice::kernel_shared_limit);
  });
}

cudaError_t cudaFuncSetCacheConfig(const void* function, cudaFuncCache /*preference*/) {
  return call({__func__}, [&](Simulator& sim) { sim.function(function); });
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessor(int* blocks, const void* function, int threads,
                                                          size_t shared_bytes) {
  return occupancy(__func__, blocks, function, threads, shared_bytes);
}

cudaError_t cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(int* blocks, const void* function,
                                                                   int threads, size_t shared_bytes,
                                                                   unsigned /*flags*/) {
  return occupancy(__func__, blocks, function, threads, shared_bytes);
}

}  // extern "C"
}  // namespace sluice::sim

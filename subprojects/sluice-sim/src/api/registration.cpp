// The calls by which nvcc's generated code makes a program's kernels and variables known. They are no calls
// of the program's, so they are not counted, do not fail and do not initialise CUDA.
#include <utility>

#include "api/call.hpp"

namespace sluice::sim {
namespace {

void add_variable(void** module, const void* symbol, const char* name, void** managed_pointer) {
  locked([&](Simulator& sim) {
    sim.program.variables[symbol] = {sim.program.modules.find(address_of(module)), name, managed_pointer};
  });
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

void** __cudaRegisterFatBinary(void* image) {
  return locked([&](Simulator& sim) {
    return pointer_to<void**>(sim.program.modules.add(std::make_shared<Module>(image), false));
  });
}

void __cudaRegisterFatBinaryEnd(void** /*module*/) {}

void __cudaUnregisterFatBinary(void** handle) {
  locked([&](Simulator& sim) {
    const auto module = sim.program.modules.find(address_of(handle));
    if (module) module->destroyed = true;
    std::erase_if(sim.program.functions, [&](const auto& entry) { return entry.second->module == module; });
    std::erase_if(sim.program.variables, [&](const auto& entry) { return entry.second.module == module; });
    sim.program.modules.remove(address_of(handle));
  });
}

void __cudaRegisterFunction(void** module, const char* stub, char*, const char* name, int, uint3*, uint3*,
                            dim3*, dim3*, int*) {
  locked([&](Simulator& sim) {
    sim.program.functions.try_emplace(
        stub, std::make_shared<Function>(sim.program.modules.find(address_of(module)), name));
  });
}

void __cudaRegisterVar(void** module, char* symbol, char*, const char* name, int, size_t, int, int) {
  add_variable(module, symbol, name, nullptr);
}

void __cudaRegisterManagedVar(void** module, void** pointer, char*, const char* name, int, size_t, int, int) {
  add_variable(module, pointer, name, pointer);
}

// Comes before the host's first use of a __managed__ variable.
char __cudaInitModule(void** handle) {
  const auto point_at_variables = [&](Simulator& sim) {
    const auto module = sim.program.modules.find(address_of(handle));
    for (const auto& [symbol, variable] : sim.program.variables) {
      if (variable.module != module || variable.managed_pointer == nullptr) continue;
      *variable.managed_pointer = pointer_to(sim.program.find_variable(sim, symbol)->base);
    }
  };
  return call({"cudaInitModule"}, point_at_variables) == cudaSuccess ? 1 : 0;
}

// The address of a kernel's host stub serves as its handle.
cudaError_t __cudaGetKernel(cudaKernel_t* kernel, const void* stub) {
  *kernel = pointer_to<cudaKernel_t>(address_of(stub));
  return cudaSuccess;
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
}  // namespace sluice::sim

#include <utility>

#include <sluice/core/error.hpp>
#include <sluice/device/devices.hpp>

#include "device/driver.hpp"

namespace sluice {

Machine inspect_machine() {
  detail::DeviceCount found = detail::start_cuda();
  Machine machine;
  machine.why_no_devices = std::move(found.why_none);
  if (cudaDriverGetVersion(&machine.driver_version) != cudaSuccess) machine.driver_version = 0;
  if (cudaRuntimeGetVersion(&machine.runtime_version) != cudaSuccess)
    machine.runtime_version = CUDART_VERSION;
  for (int id = 0; id < found.count; ++id) {
    cudaDeviceProp properties{};
    check(cudaGetDeviceProperties(&properties, id), "cudaGetDeviceProperties");
    machine.devices.push_back(
        {id, properties.name, (properties.major * 10) + properties.minor, properties.totalGlobalMem});
  }
  return machine;
}

}  // namespace sluice

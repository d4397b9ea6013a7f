#pragma once

#include <cstddef>
#include <string>
#include <vector>

#include <sluice/core/export.hpp>

namespace sluice {

/// One GPU.
struct DeviceInfo {
  int id = 0;  ///< As cudaSetDevice takes it.
  std::string name;
  int architecture = 0;  ///< 90 for compute capability 9.0.
  std::size_t memory_bytes = 0;
};

/// What CUDA offers this process. Versions read 13000 for 13.0.
struct Machine {
  std::vector<DeviceInfo> devices;
  std::string why_no_devices;  ///< Empty if there are some.
  int driver_version = 0;      ///< 0 if there is no driver.
  int runtime_version = 0;
};

/// Asks CUDA for its devices, without making a context on any. A missing driver is reported in the result,
/// and is not an error. This throws only in a forked child or during exit. It may block while the driver
/// starts, and any thread may call it.
[[nodiscard]] SLUICE_API Machine inspect_machine();

}  // namespace sluice

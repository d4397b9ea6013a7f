#include <fmt/format.h>

#include <sluice/device/devices.hpp>
#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel_compiler.hpp>

#include "commands.hpp"
#include "core/printable.hpp"

namespace sluice::tool {
namespace {

using detail::printable;

std::string version_or_none(int version) {
  return version == 0 ? "none" : fmt::format("{}.{}", version / 1000, version % 1000 / 10);
}

}  // namespace

int info_command() {
  const Machine machine = inspect_machine();
  const std::filesystem::path cache = default_cache_directory();
  fmt::print("Sluice: {}\n", SLUICE_VERSION);
  fmt::print("CUDA runtime: {}\n", version_or_none(machine.runtime_version));
  fmt::print("CUDA driver: {}\n", version_or_none(machine.driver_version));
  fmt::print("{}", KernelCompiler::describe());
  fmt::print("Kernel cache: {}\n", cache.empty() ? "none; set SLUICE_CACHE_DIR" : printable(cache.string()));
  fmt::print("Devices: {}{}\n", machine.devices.size(),
             machine.devices.empty() ? " (" + machine.why_no_devices + ")" : "");
  for (const DeviceInfo& device : machine.devices) {
    fmt::print("  {}: {}, sm_{}, {} MiB\n", device.id, device.name, device.architecture,
               device.memory_bytes >> 20U);
  }
  return 0;
}

}  // namespace sluice::tool

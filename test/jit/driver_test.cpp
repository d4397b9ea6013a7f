#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice/device/devices.hpp>
#include <sluice_sim/control.hpp>

#include "jit/answer.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using sluice::Kernel;
using sluice::KernelCache;
using sluice::KernelOrigin;
using sluice::KernelSource;

std::vector<int> all_devices() {
  std::vector<int> ids;
  for (const sluice::DeviceInfo& device : sluice::inspect_machine().devices) ids.push_back(device.id);
  return ids;
}

struct Machine {
  Kernel get(int device = 0) { return kernels.get(device, source, "answer"); }
  void fill_store() { KernelCache{runtime, stored_in(cache.path())}.get(0, source, "answer"); }

  sluice_sim::ScopedReset reset;
  TempFolder cache;
  std::vector<sluice::DeviceInfo> devices = sluice::inspect_machine().devices;
  sluice::Runtime runtime{{.devices = all_devices()}};
  KernelCache kernels{runtime, stored_in(cache.path())};
  KernelSource source{answer_kernel("42")};
};

struct Simulated : Machine {
  Simulated() {
    if (!sluice_sim::active()) SKIP("this needs the simulator");
  }
};

TEST_CASE_METHOD(Machine, "devices of one architecture share a compile, and each gets a kernel that runs") {
  std::set<int> architectures;
  const Kernel first = get();
  for (const sluice::DeviceInfo& device : devices) {
    architectures.insert(device.architecture);
    if (device.architecture == devices[0].architecture) {
      CHECK(answer_of(runtime, first, device.id) == 42);
    } else {
      CHECK_THROWS_WITH(answer_of(runtime, first, device.id), ContainsSubstring("another architecture"));
    }
    CHECK(answer_of(runtime, get(device.id), device.id) == 42);
  }
  CHECK(kernels.stats().compiles == architectures.size());
}

TEST_CASE_METHOD(Simulated, "loading leaves the thread's device and last error alone") {
  if (devices.size() < 2) SKIP("this needs two devices");
  REQUIRE(cudaSetDevice(0) == cudaSuccess);
  get(1);
  int current = -1;
  CHECK(cudaGetDevice(&current) == cudaSuccess);
  CHECK(current == 0);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE_METHOD(Simulated, "no damaged byte reaches the driver") {
  fill_store();
  const fs::path entry = files_in(cache.path()).at(0);
  std::string bytes = read_file(entry);
  bytes.at(bytes.find("\177ELF")) = 0;
  write_file(entry, bytes);
  sluice_sim::reset();
  const Kernel kernel = get();
  CHECK(kernel.reason() == "the entry fails its checksum");
  CHECK(sluice_sim::calls("cudaLibraryLoadData") == 1);
  CHECK(answer_of(runtime, kernel) == 42);
}

TEST_CASE_METHOD(Simulated, "an entry that the driver rejects, at once or later, is rebuilt") {
  fill_store();
  const std::string call = GENERATE("cudaLibraryLoadData", "cudaLibraryGetKernel", "cudaFuncGetAttributes");
  sluice_sim::fail({.call = call, .error = cudaErrorInvalidKernelImage});
  const Kernel kernel = get();
  CHECK(kernel.origin() == KernelOrigin::compiler);
  CHECK_THAT(std::string{kernel.reason()},
             StartsWith("the driver rejected") && ContainsSubstring("cudaErrorInvalidKernelImage"));
  CHECK(answer_of(runtime, kernel) == 42);
  CHECK(get().handle() == kernel.handle());
}

TEST_CASE_METHOD(Simulated, "code that the driver keeps rejecting is rebuilt once, and then reported") {
  fill_store();
  sluice_sim::fail({.call = "cudaLibraryLoadData", .times = 100, .error = cudaErrorNoKernelImageForDevice});
  for (int i = 0; i < 3; ++i) CHECK_THROWS_WITH(get(), ContainsSubstring("loading kernel.cu (sm_"));
  CHECK(kernels.stats().compiles == 1);
}

TEST_CASE_METHOD(Simulated, "a load that fails for another reason compiles nothing, and the next one works") {
  fill_store();
  sluice_sim::fail({.call = "cudaLibraryLoadData", .error = cudaErrorOperatingSystem});
  CHECK_THROWS_AS(get(), sluice::Error);
  sluice_sim::fail({.call = "cudaLibraryLoadData", .error = cudaErrorMemoryAllocation});
  CHECK(answer_of(runtime, get()) == 42);
  CHECK(kernels.stats().compiles == 0);
}

TEST_CASE_METHOD(Simulated,
                 "an older driver runs cubins, and refuses PTX with both versions and no rebuild") {
  const KernelSource as_ptx{answer_kernel("42"), {.flags = {"-arch=compute_75"}}};
  const Kernel earlier = KernelCache{runtime, stored_in(cache.path())}.get(0, as_ptx, "answer");
  CHECK(answer_of(runtime, earlier) == 42);
  sluice_sim::set_driver_version(12070);
  CHECK(answer_of(runtime, get()) == 42);
  for (int i = 0; i < 2; ++i) {
    CHECK_THROWS_WITH(kernels.get(0, as_ptx, "answer"),
                      ContainsSubstring(earlier.code().compiler) && ContainsSubstring("CUDA 12.7"));
  }
  CHECK(kernels.stats().compiles == 1);
}

TEST_CASE_METHOD(Simulated, "after a device fault, requests fail and clean-up is silent") {
  const Warnings warnings;
  const Kernel kernel = get();
  sluice_sim::raise_fault();
  CHECK_THROWS_AS(answer_of(runtime, kernel), sluice::DeviceFault);
  CHECK_THROWS_AS(get(), sluice::DeviceFault);
  runtime.close();
  CHECK(warnings.messages.empty());
}

// Run by itself, on simulated devices of capability 99.0 and 5.0.
TEST_CASE_METHOD(Simulated, "a device newer than NVRTC runs PTX, and an older one is named in the error",
                 "[.odd-devices]") {
  CHECK_THAT(get(0).code().target, StartsWith("compute_"));
  CHECK(answer_of(runtime, get(0)) == 42);
  if (CUDART_VERSION < 13000) return;
  CHECK_THROWS_WITH(get(1),
                    ContainsSubstring("device 1 is sm_50") && ContainsSubstring("compiles for sm_75 to"));
}

}  // namespace
}  // namespace jit_test

// Code loaded at run time.
#include <utility>

#include "conformance.hpp"

namespace conformance {
namespace {

TEST_CASE_METHOD(Scene, "One library serves every device") {
  need_devices(2);
  const Library library;
  ok(library.store(first, host, 1));
  first.finish();
  const OnDevice on{1};
  ok(library.store(Stream{}, host + 1, 2));
  CHECK(host[0] + host[1] == 3);
}

TEST_CASE_METHOD(Scene, "A library's code and a launch's arguments are copied at the call") {
  std::string ptx = Library::store_ptx();
  const Library library{ptx};
  ptx.assign(ptx.size(), '?');
  ok(library.store(first, data, 1));
  Hold hold{first};
  ok(library.store(first, data, 2));
  ok(library.store(first, data + 1, 3));
  hold.release();
  CHECK(data.read(first) == 2);
}

TEST_CASE_METHOD(Scene, "Unusable code is refused at load, lookup or launch", "[observed]") {
  const auto first_error = [&](const std::string& what, const std::string& ptx) {
    cudaLibrary_t library = nullptr;
    cudaKernel_t kernel = nullptr;
    cudaFuncAttributes attributes{};
    cudaError_t error = cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (error == cudaSuccess) error = cudaLibraryGetKernel(&kernel, library, "store");
    if (error == cudaSuccess) error = cudaFuncGetAttributes(&attributes, kernel);
    observed(what + " is refused at", library == nullptr  ? "load"
                                      : kernel == nullptr ? "lookup"
                                                          : "first use");
    if (library != nullptr) cudaLibraryUnload(library);
    return error;
  };
  CHECK(fails_with(first_error("too new PTX", Library::store_ptx("99.0")), cudaErrorUnsupportedPtxVersion));
  CHECK(fails_with(first_error("bad PTX", Library::store_ptx() + "{ .entry ("), cudaErrorInvalidPtx));
  const Library library;
  cudaKernel_t kernel = nullptr;
  CHECK(fails_with(cudaLibraryGetKernel(&kernel, library.handle, "missing"), cudaErrorSymbolNotFound));
}

TEST_CASE("Unloading under a queued kernel has no promised outcome", "[observed][faults]") {
  if (!in_own_process()) return;
  const Scene scene;
  Library library;
  ok(library.store(scene.first, scene.host, 1));
  scene.first.finish();
  const auto unload = [&] {
    ok(library.store(scene.first, scene.host, 2));
    cudaLibraryUnload(std::exchange(library.handle, nullptr));
  };
  observed_whether("unloading waits for a queued kernel", waits_for(scene.first, unload));
  observed("its stream afterwards", cudaStreamSynchronize(scene.first));
  fixtures::finding_kinds();
}

TEST_CASE("A kernel tells the offsets and sizes of its parameters", "[observed]") {
  const Library library;
  std::size_t offset = 0;
  std::size_t size = 0;
  ok(cudaFuncGetParamInfo(library.kernel(), 1, &offset, &size));
  CHECK(offset == 8);
  CHECK(size == 4);
  observed("asking for the parameter after the last",
           cudaFuncGetParamInfo(library.kernel(), 2, &offset, &size));
}

TEST_CASE_METHOD(Scene, "Large shared memory is asked for on each device, and a function's setting wins") {
  constexpr int large = 60 * 1024;
  constexpr auto limit = cudaFuncAttributeMaxDynamicSharedMemorySize;
  const Library library;
  CHECK(fails_with(library.store(first, host, 1, large), cudaErrorInvalidValue));
  ok(cudaKernelSetAttributeForDevice(library.kernel(), limit, large, 0));
  CHECK(library.store(first, host, 1, large) == cudaSuccess);
  first.finish();
  ok(cudaFuncSetAttribute(library.kernel(), limit, 1024));
  ok(cudaKernelSetAttributeForDevice(library.kernel(), limit, large, 0));
  CHECK(fails_with(library.store(first, host, 1, large), cudaErrorInvalidValue));
  if (int count = 0; cudaGetDeviceCount(&count) != cudaSuccess || count < 2) return;
  const OnDevice on{1};
  CHECK(fails_with(library.store(Stream{}, host, 1, large), cudaErrorInvalidValue));
}

}  // namespace
}  // namespace conformance

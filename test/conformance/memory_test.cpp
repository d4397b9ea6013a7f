// Copies, hidden synchronisation and memory pools.
#include <cstdint>
#include <vector>

#include "conformance.hpp"

namespace conformance {
namespace {

constexpr std::size_t mebibyte = 1 << 20;

TEST_CASE_METHOD(Scene, "A copy of pinned memory returns at once and one of pageable memory may not",
                 "[observed]") {
  const auto queue = [&](void* to, const void* from) {
    const bool waited =
        waits_for(first, [&] { ok(cudaMemcpyAsync(to, from, sizeof(int), cudaMemcpyDefault, first)); });
    first.finish();
    return waited;
  };
  int pageable = 1;
  CHECK_FALSE(queue(data, host));
  CHECK_FALSE(queue(host, data));
  observed_whether("an upload of pageable memory waits for its stream", queue(data, &pageable));
  observed_whether("a download to pageable memory waits for its stream", queue(&pageable, data));
  ok(cudaMemcpyAsync(host, &pageable, sizeof(int), cudaMemcpyDefault, first));
  CHECK(host[0] == 1);
}

TEST_CASE_METHOD(Scene, "A copy finds its direction from its pointers", "[probe]") {
  host[0] = 5;
  ok(cudaMemcpyAsync(data, host, sizeof(int), cudaMemcpyDefault, first));
  ok(cudaMemcpyAsync(data + 1, data, sizeof(int), cudaMemcpyDefault, first));
  CHECK(data.read(first, 1) == 5);
  const auto type_of = [](const void* pointer) {
    cudaPointerAttributes attributes{};
    ok(cudaPointerGetAttributes(&attributes, pointer));
    return attributes.type;
  };
  CHECK(type_of(data + 1) == cudaMemoryTypeDevice);
  CHECK(type_of(host) == cudaMemoryTypeHost);
  CHECK(type_of(this) == cudaMemoryTypeUnregistered);
}

TEST_CASE_METHOD(Scene, "Pitched memory is copied and filled row by row") {
  void* rows = nullptr;
  std::size_t pitch = 0;
  ok(cudaMallocPitch(&rows, &pitch, 3 * sizeof(int), 2));
  ok(cudaMemset2DAsync(rows, pitch, 0, 3 * sizeof(int), 2, first));
  const std::vector<int> columns{1, 2, 3, 4};
  std::vector<int> result(6, -1);
  ok(cudaMemcpy2DAsync(rows, pitch, columns.data(), 8, 8, 2, cudaMemcpyDefault, first));
  ok(cudaMemcpy2DAsync(result.data(), 12, rows, pitch, 12, 2, cudaMemcpyDefault, first));
  first.finish();
  ok(cudaFree(rows));
  CHECK(result == std::vector{1, 2, 0, 3, 4, 0});
}

TEST_CASE_METHOD(Scene, "Every device reaches pinned memory") {
  need_devices(2);
  const OnDevice on{1};
  fill(Stream{}, host, 1, 3);
  CHECK(host[0] == 3);
}

TEST_CASE_METHOD(Scene, "A peer copy needs no peer access, which is enabled once and one way") {
  need_devices(2);
  fill(first, data, 1, 4);
  first.finish();
  const OnDevice on{1};
  const Memory remote;
  const Stream stream;
  ok(cudaMemcpyPeerAsync(remote, 1, data, 0, sizeof(int), stream));
  CHECK(remote.read(stream) == 4);
  int can = 0;
  ok(cudaDeviceCanAccessPeer(&can, 1, 0));
  if (can == 0) return;
  ok(cudaDeviceEnablePeerAccess(0, 0));
  CHECK(fails_with(cudaDeviceEnablePeerAccess(0, 0), cudaErrorPeerAccessAlreadyEnabled));
  ok(cudaSetDevice(0));
  CHECK(fails_with(cudaDeviceDisablePeerAccess(1), cudaErrorPeerAccessNotEnabled));
  ok(cudaSetDevice(1));
  ok(cudaDeviceDisablePeerAccess(0));
}

TEST_CASE_METHOD(Scene, "Allocating, freeing and loading may wait for the device", "[observed]") {
  void* block = nullptr;
  std::vector<int> pageable(4096);
  cudaLibrary_t library = nullptr;
  const std::string ptx = Library::store_ptx();
  const auto observe = [&](const std::string& name, const std::function<cudaError_t()>& call) {
    observed_whether(name + " waits for a busy stream", waits_for(first, [&] { ok(call()); }));
    first.finish();
  };
  observe("cudaMalloc", [&] { return cudaMalloc(&block, 8 * mebibyte); });
  observe("cudaFree", [&] { return cudaFree(block); });
  observe("cudaMallocHost", [&] { return cudaMallocHost(&block, 8 * mebibyte); });
  observe("cudaFreeHost", [&] { return cudaFreeHost(block); });
  observe("cudaHostRegister", [&] { return cudaHostRegister(pageable.data(), 4096, 0); });
  observe("cudaHostUnregister", [&] { return cudaHostUnregister(pageable.data()); });
  observe("cudaLibraryLoadData", [&] {
    return cudaLibraryLoadData(&library, ptx.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0);
  });
  observe("cudaLibraryUnload", [&] { return cudaLibraryUnload(library); });
}

TEST_CASE_METHOD(Scene, "A first launch may wait for the device unless the kernel's attributes were read",
                 "[observed]") {
  const Library cold;
  const Library warm;
  cudaFuncAttributes attributes{};
  ok(cudaFuncGetAttributes(&attributes, warm.kernel()));
  CHECK_FALSE(waits_for(first, [&] { ok(warm.store(second, data, 1)); }));
  observed_whether("a first launch waits for a busy stream",
                   waits_for(first, [&] { ok(cold.store(second, data, 2)); }));
  CHECK(data.read(second) == 2);
}

struct PoolScene : Scene {
  PoolScene() {
    int supported = 0;
    ok(cudaDeviceGetAttribute(&supported, cudaDevAttrMemoryPoolsSupported, 0));
    if (supported == 0) SKIP("the device has no memory pools");
    ok(cudaDeviceGetDefaultMemPool(&pool, 0));
  }

  [[nodiscard]] int* allocate(std::size_t bytes = mebibyte) const {
    void* block = nullptr;
    ok(cudaMallocAsync(&block, bytes, first));
    return static_cast<int*>(block);
  }

  [[nodiscard]] std::uint64_t attribute(cudaMemPoolAttr which) const {
    std::uint64_t value = 1;
    ok(cudaMemPoolGetAttribute(pool, which, &value));
    return value;
  }

  cudaMemPool_t pool = nullptr;
};

TEST_CASE_METHOD(PoolScene, "cudaFree of pool memory waits for nothing") {
  int* block = allocate();
  first.finish();
  CHECK_FALSE(waits_for(second, [&] { ok(cudaFree(block)); }));
}

TEST_CASE_METHOD(PoolScene, "Stream-ordered memory belongs to the stream's device") {
  need_devices(2);
  const OnDevice on{1};
  int* block = allocate();
  first.finish();
  cudaPointerAttributes attributes{};
  ok(cudaPointerGetAttributes(&attributes, block));
  ok(cudaFreeAsync(block, first));
  CHECK(attributes.device == 0);
}

TEST_CASE_METHOD(PoolScene, "Uses queued between an allocation and its free are safe on any stream",
                 "[observed]") {
  int* block = allocate();
  Hold hold{first};
  second.wait_for(first);
  fill(second, block, 1, 6);
  first.wait_for(second);
  copy(first, data, block, 1);
  ok(cudaFreeAsync(block, first));
  int* next = allocate();
  fill(first, next, 1, 7);
  ok(cudaFreeAsync(next, first));
  hold.release();
  CHECK(data.read(first) == 6);
  observed_whether("a stream gets its freed address back at once", next == block);
}

TEST_CASE_METHOD(PoolScene, "A pool keeps idle memory only up to its release threshold") {
  CHECK(attribute(cudaMemPoolAttrReleaseThreshold) == 0);
  for (std::uint64_t threshold : {UINT64_MAX, std::uint64_t{0}}) {
    ok(cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &threshold));
    ok(cudaFreeAsync(allocate(), first));
    first.finish();
    CHECK(attribute(cudaMemPoolAttrUsedMemCurrent) == 0);
    CHECK((attribute(cudaMemPoolAttrReservedMemCurrent) >= mebibyte) == (threshold != 0));
    ok(cudaMemPoolTrimTo(pool, 0));
    CHECK(attribute(cudaMemPoolAttrReservedMemCurrent) == 0);
  }
}

TEST_CASE_METHOD(PoolScene, "A pool that cannot grow says so, perhaps at the call", "[observed]") {
  if (!in_own_process()) return;
  void* block = &block;
  observed("cudaMallocAsync of a pebibyte", cudaMallocAsync(&block, std::size_t{1} << 50, first));
  observed("the stream afterwards", cudaStreamSynchronize(first));
  observed_whether("cudaMallocAsync of 0 bytes gives null", allocate(0) == nullptr);
}

TEST_CASE_METHOD(PoolScene, "Peer access does not extend to a pool") {
  need_devices(2);
  const OnDevice on{1};
  if (!fails_with(cudaDeviceEnablePeerAccess(0, 0), cudaSuccess)) SKIP("the devices are no peers");
  cudaMemLocation peer{cudaMemLocationTypeDevice, 1};
  cudaMemAccessFlags access{};
  ok(cudaMemPoolGetAccess(&access, pool, &peer));
  ok(cudaDeviceDisablePeerAccess(0));
  CHECK(access == cudaMemAccessFlagsProtNone);
}

cudaError_t create_pool(cudaMemPool_t* pool, cudaMemLocationType where) {
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location = {where, 0};
  return cudaMemPoolCreate(pool, &properties);
}

TEST_CASE_METHOD(PoolScene, "A destroyed pool's live blocks stay usable") {
  ok(create_pool(&pool, cudaMemLocationTypeDevice));
  void* block = nullptr;
  ok(cudaMallocFromPoolAsync(&block, mebibyte, pool, first));
  ok(cudaMemPoolDestroy(pool));
  fill(first, static_cast<int*>(block), 1, 8);
  copy(first, data, static_cast<int*>(block), 1);
  ok(cudaFreeAsync(block, first));
  CHECK(data.read(first) == 8);
}

TEST_CASE_METHOD(PoolScene, "A host pool starts with no access for devices") {
  if (!fails_with(create_pool(&pool, cudaMemLocationTypeHostNuma), cudaSuccess))
    SKIP("there are no host pools");
  cudaMemLocation device{cudaMemLocationTypeDevice, 0};
  cudaMemAccessFlags access{};
  ok(cudaMemPoolGetAccess(&access, pool, &device));
  ok(cudaMemPoolDestroy(pool));
  CHECK(access == cudaMemAccessFlagsProtNone);
}

}  // namespace
}  // namespace conformance

// Launch attributes, boxes, pools and pinned memory, and the options that make a driver less convenient.
#include <numeric>
#include <thread>

#include "graphs.hpp"

namespace fixtures {
namespace {

using namespace std::chrono_literals;

struct Features {
  const Memory data;
  const Stream first;
  const Stream second;
  const sluice_sim::ScopedReset reset;

  [[nodiscard]] cudaError_t launch_fill(unsigned blocks, cudaLaunchAttribute attribute) const {
    FillNode kernel{data, 7};
    const cudaLaunchConfig_t config{dim3{blocks}, dim3{}, 0, first, &attribute, 1};
    return cudaLaunchKernelExC(&config, fill_function(), kernel.arguments.data());
  }

  static cudaMemPool_t make_pool(cudaMemLocationType where, std::size_t limit = 0) {
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {where, 0};
    properties.maxSize = limit;
    cudaMemPool_t pool = nullptr;
    ok(cudaMemPoolCreate(&pool, &properties));
    return pool;
  }
};

TEST_CASE_METHOD(Features, "A cooperative launch has grid-wide barriers, if its grid fits the device") {
  ok(rotate_across_grid(first, data, 8, true));
  for (std::size_t i = 0; i < 8; ++i) CHECK(data.read(first, i) == static_cast<int>((i + 1) % 8));
  CHECK(fails_with(rotate_across_grid(first, data, 256, true), cudaErrorCooperativeLaunchTooLarge));
  rotate_across_grid(first, data, 8, false);
  CHECK(cudaStreamSynchronize(first) == cudaErrorLaunchFailure);
}

TEST_CASE_METHOD(Features, "A launch takes clusters that fit, and names an attribute that is not simulated") {
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeClusterDimension;
  attribute.val.clusterDim = {2, 1, 1};
  CHECK(fails_with(launch_fill(3, attribute), cudaErrorInvalidClusterSize));
  ok(launch_fill(4, attribute));
  CHECK(data.read(first) == 7);
  attribute.id = cudaLaunchAttributeLaunchCompletionEvent;
  CHECK(fails_with(launch_fill(1, attribute), cudaErrorNotSupported));
  CHECK(finding_kinds() == "unsupported");
}

TEST_CASE_METHOD(Features, "A captured kernel that may start early has an edge with data") {
  Capture capture{first};
  fill(first, data, 1, 1);
  cudaLaunchAttribute attribute{};
  attribute.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  attribute.val.programmaticStreamSerializationAllowed = 1;
  ok(launch_fill(1, attribute));
  ok(capture.replay(first));
  CHECK(data.read(first) == 7);
  cudaGraphNode_t from = nullptr;
  cudaGraphNode_t to = nullptr;
  std::size_t count = 1;
#if CUDART_VERSION >= 13000
  CHECK(cudaGraphGetEdges(capture.graph, &from, &to, nullptr, &count) == cudaErrorLossyQuery);
#else
  CHECK(cudaGraphGetEdges(capture.graph, &from, &to, &count) == cudaErrorLossyQuery);
#endif
}

TEST_CASE_METHOD(Features, "A box is copied and filled, and only its own bytes are checked") {
  const cudaPitchedPtr cube{data, 4, 4, 4};
  std::array<char, 8> source{};
  std::iota(source.begin(), source.end(), 1);
  cudaMemcpy3DParms box{};
  box.srcPtr = {source.data(), 2, 2, 2};
  box.dstPtr = cube;
  box.dstPos = {2, 1, 1};
  box.extent = {2, 2, 2};
  box.kind = cudaMemcpyHostToDevice;
  ok(cudaMemcpy3DAsync(&box, first));
  ok(cudaMemset3DAsync(cube, 9, {2, 3, 3}, second));
  ok(cudaDeviceSynchronize());
  CHECK(finding_kinds().empty());
  const std::array<int, 12> expected{0x0909,     0x0909, 0x0909, 0,          0x0909,     0x02010909,
                                     0x04030909, 0,      0x0909, 0x06050909, 0x08070909, 0};
  for (std::size_t i = 0; i < expected.size(); ++i) CHECK(data.read(first, i) == expected.at(i));

  ok(cudaMemcpy3DAsync(&box, first));
  ok(cudaMemset3DAsync(cube, 9, {3, 2, 2}, second));
  ok(cudaDeviceSynchronize());
  CHECK(finding_kinds() == "race");
  box.dstPos.x = 3;
  CHECK(fails_with(cudaMemcpy3DAsync(&box, first), cudaErrorInvalidPitchValue));
}

TEST_CASE_METHOD(Features, "A pool has its own limit and accounts, and can be made current") {
  cudaMemPool_t pool = make_pool(cudaMemLocationTypeDevice, 1024);
  ok(cudaDeviceSetMemPool(0, pool));
  void* block = nullptr;
  void* another = nullptr;
  ok(cudaMallocAsync(&block, 1000, first));
  CHECK(fails_with(cudaMallocAsync(&another, 1000, first), cudaErrorMemoryAllocation));
  std::uint64_t used = 0;
  ok(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &used));
  CHECK(used == 1000);
  ok(cudaMemPoolDestroy(pool));
  ok(cudaMallocAsync(&another, 1000, first));
  for (void* each : {block, another}) ok(cudaFreeAsync(each, first));
}

TEST_CASE_METHOD(Features, "A kernel reaches a pool of the host or of a peer only once it has access") {
  cudaMemPool_t pool = nullptr;
  SECTION("the host's") { pool = make_pool(cudaMemLocationTypeHostNuma); }
  SECTION("a peer's") { pool = make_pool(cudaMemLocationTypeDevice); }
  void* block = nullptr;
  ok(cudaMallocFromPoolAsync(&block, 4, pool, first));
  first.finish();
  int supported = 0;
  ok(cudaDeviceGetP2PAttribute(&supported, cudaDevP2PAttrAccessSupported, 1, 0));
  CHECK(supported == 1);
  {
    const OnDevice on{1};
    const Stream remote;
    fill(remote, static_cast<int*>(block), 1, 1);
    CHECK(cudaStreamSynchronize(remote) == cudaErrorIllegalAddress);
    CHECK(finding_kinds() == "out-of-bounds");
    sluice_sim::reset();
    const cudaMemAccessDesc access{{cudaMemLocationTypeDevice, 1}, cudaMemAccessFlagsProtReadWrite};
    ok(cudaMemPoolSetAccess(pool, &access, 1));
    fill(remote, static_cast<int*>(block), 1, 1);
    remote.finish();
  }
  ok(cudaFreeAsync(block, first));
  ok(cudaMemPoolDestroy(pool));
}

TEST_CASE_METHOD(Features, "Registered memory outlasts the work queued before cudaHostUnregister") {
  std::array<int, 2> host{};
  ok(cudaHostRegister(host.data(), sizeof host, cudaHostRegisterDefault));
  Hold hold{first};
  fill(first, data, 1, 7);
  ok(cudaMemcpyAsync(host.data(), data, sizeof(int), cudaMemcpyDefault, first));
  fill(first, &host[1], 1, 8);
  SECTION("when that work can run") { hold.release(); }
  SECTION("when it is held up") {}
  ok(cudaHostUnregister(host.data()));
  ok(cudaHostRegister(host.data(), sizeof(int), cudaHostRegisterDefault));
  hold.release();
  first.finish();
  CHECK(host == std::array{7, 8});
  CHECK(finding_kinds().empty());

  sluice_sim::set_strict_free();
  fill(first, host.data(), 1, 9);
  sluice_sim::set_hidden_synchronization();
  ok(cudaHostUnregister(host.data()));
  CHECK(finding_kinds() == "use-after-free");
}

TEST_CASE("Pinned allocations are not limited by the process's mappings") {
  std::vector<void*> blocks(40'000);
  for (void*& block : blocks) ok(cudaMallocHost(&block, 16));
  *static_cast<int*>(blocks.back()) = 0;
  for (std::size_t i = 0; i < blocks.size(); i += 2) ok(cudaFreeHost(blocks[i]));
  const Stream stream;
  increment_atomically(stream, static_cast<int*>(blocks.back()));
  stream.finish();
  CHECK(*static_cast<int*>(blocks.back()) == 1);
  for (std::size_t i = 1; i < blocks.size(); i += 2) ok(cudaFreeHost(blocks[i]));
}

TEST_CASE_METHOD(Features, "One cause is one finding") {
  const Memory large{1 << 18};
  for (int i = 0; i < 3; ++i) {
    fill(first, large, 1 << 18, 1);
    ok(cudaMemsetAsync(large, 0, sizeof(int) << 18, second));
  }
  fill(first, data, 1, 1);
  copy(second, data + 1, data, 1);
  ok(cudaDeviceSynchronize());
  CHECK(finding_kinds() == "race race");
}

TEST_CASE_METHOD(Features, "Streams that share a hardware queue delay each other, which orders nothing") {
  sluice_sim::set_hardware_queues(1);
  fill(first, data, 1, 1);
  const Hold hold{first, 100ms};
  fill(second, data, 1, 2);
  second.finish();
  CHECK(hold.timed_out());
  CHECK(finding_kinds() == "race");
}

TEST_CASE_METHOD(Features, "A free or a first launch holds up other threads on request") {
  void* block = nullptr;
  ok(cudaMalloc(&block, 4));
  const Library library;
  sluice_sim::set_driver_lock();
  const Hold hold{first, 300ms};
  std::thread waiter;
  const char* call = "cudaFree";
  SECTION("a free") {
    waiter = std::thread{[&] { cudaFree(std::exchange(block, nullptr)); }};
  }
  SECTION("a first launch") {
    call = "cudaLaunchKernel";
    waiter = std::thread{[&] { library.store(second, data, 1); }};
  }
  while (sluice_sim::calls(call) == 0) std::this_thread::yield();
  ok(cudaMemsetAsync(data + 1, 0, 4, second));
  CHECK(hold.timed_out());
  waiter.join();
  second.finish();
  ok(cudaFree(block));
}

}  // namespace
}  // namespace fixtures

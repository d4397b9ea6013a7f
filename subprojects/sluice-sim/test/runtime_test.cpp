// Everyday runtime calls that the conformance tests have no rule for.
#include <algorithm>
#include <array>
#include <vector>

#include "fixtures.hpp"

namespace fixtures {
namespace {

cudaError_t prefetch_to_device(const void* data, std::size_t bytes, cudaStream_t stream) {
#if CUDART_VERSION >= 13000
  return cudaMemPrefetchAsync(data, bytes, {cudaMemLocationTypeDevice, 0}, 0, stream);
#else
  return cudaMemPrefetchAsync(data, bytes, 0, stream);
#endif
}

cudaError_t prefer_device(const void* data, std::size_t bytes) {
#if CUDART_VERSION >= 13000
  return cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation, {cudaMemLocationTypeDevice, 0});
#else
  return cudaMemAdvise(data, bytes, cudaMemAdviseSetPreferredLocation, 0);
#endif
}

int attribute(cudaDeviceAttr which) {
  int value = 0;
  ok(cudaDeviceGetAttribute(&value, which, 0));
  return value;
}

TEST_CASE("The host and kernels share managed memory, and only it takes hints") {
  const Stream stream;
  constexpr std::size_t bytes = 4 * sizeof(int);
  void* managed = nullptr;
  ok(cudaMallocManaged(&managed, bytes, cudaMemAttachGlobal));
  cudaPointerAttributes attributes{};
  ok(cudaPointerGetAttributes(&attributes, managed));
  CHECK(attributes.type == cudaMemoryTypeManaged);

  int* values = static_cast<int*>(managed);
  std::ranges::copy(std::array{1, 2, 3, 4}, values);
  ok(prefer_device(values, bytes));
  ok(prefetch_to_device(values, bytes, stream));
  copy(stream, values + 2, values, 2);
  stream.finish();
  CHECK(std::vector(values, values + 4) == std::vector{1, 2, 1, 2});
  ok(cudaFree(managed));

  const Memory plain;
  CHECK(fails_with(prefer_device(plain, bytes), cudaErrorInvalidValue));
  CHECK(fails_with(prefetch_to_device(plain, bytes, stream), cudaErrorInvalidValue));
}

TEST_CASE("Occupancy is bounded by blocks, threads and shared memory") {
  const Library library;
  const auto blocks_of = [&](int threads, std::size_t shared_bytes) {
    int blocks = -1;
    int with_flags = -2;
    ok(cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, library.kernel(), threads, shared_bytes));
    ok(cudaOccupancyMaxActiveBlocksPerMultiprocessorWithFlags(&with_flags, library.kernel(), threads,
                                                              shared_bytes, cudaOccupancyDefault));
    CHECK(with_flags == blocks);
    return blocks;
  };
  const int threads = attribute(cudaDevAttrMaxThreadsPerMultiProcessor);
  CHECK(blocks_of(32, 0) == attribute(cudaDevAttrMaxBlocksPerMultiprocessor));
  CHECK(blocks_of(256, 0) == threads / 256);
  CHECK(blocks_of(225, 0) == threads / 256);
  constexpr int shared_bytes = 48 * 1024;
  CHECK(blocks_of(32, shared_bytes) == attribute(cudaDevAttrMaxSharedMemoryPerMultiprocessor) / shared_bytes);
}

TEST_CASE("Fills and copies in two dimensions keep to their rows") {
  using Bytes = std::vector<char>;
  const Memory memory;
  Bytes rows{1, 2, 9, 3, 4, 9};
  ok(cudaMemset2D(memory, 4, 7, 3, 3));
  ok(cudaMemcpy2D(memory, 4, rows.data(), 3, 2, 2, cudaMemcpyHostToDevice));
  Bytes all(13);
  ok(cudaMemcpy(all.data(), memory, all.size(), cudaMemcpyDeviceToHost));
  CHECK(all == Bytes{1, 2, 7, 0, 3, 4, 7, 0, 7, 7, 7, 0, 0});

  ok(cudaMemcpy2D(rows.data(), 2, memory, 4, 1, 3, cudaMemcpyDeviceToHost));
  CHECK(rows == Bytes{1, 2, 3, 3, 7, 9});
  CHECK(fails_with(cudaMemcpy2D(memory, 1, rows.data(), 3, 2, 2, cudaMemcpyHostToDevice),
                   cudaErrorInvalidPitchValue));
}

TEST_CASE("A launch with a configuration runs on that configuration's stream") {
  const Library library;
  const Memory memory;
  const Stream stream;
  int* to = memory;
  int value = 42;
  std::array<void*, 2> arguments{static_cast<void*>(&to), &value};
  cudaLaunchAttribute priority{};
  priority.id = cudaLaunchAttributePriority;
  const cudaLaunchConfig_t config{{1, 1, 1}, {1, 1, 1}, 0, stream, &priority, 1};
  fill(stream, memory, 1, 7);
  ok(cudaLaunchKernelExC(&config, library.kernel(), arguments.data()));
  CHECK(memory.read(stream) == 42);
}

}  // namespace
}  // namespace fixtures

#include <array>

#include "fixtures.hpp"

namespace fixtures {
namespace {

struct Misuse {
  const Memory data;
  const Stream first;
  const Stream second;
  const sluice_sim::ScopedReset reset;

  static int* allocate(cudaStream_t stream = nullptr) {
    void* pointer = nullptr;
    ok(stream != nullptr ? cudaMallocAsync(&pointer, 64, stream) : cudaMalloc(&pointer, 64));
    return static_cast<int*>(pointer);
  }

  static std::string findings() {
    cudaDeviceSynchronize();
    return finding_kinds();
  }
};

TEST_CASE_METHOD(Misuse, "Using freed memory is a finding") {
  sluice_sim::set_strict_free();
  int* block = allocate();
  SECTION("when the use comes after the free") {
    sluice_sim::set_strict_free(false);
    const Hold hold{second};
    ok(cudaFree(block));
    fill(first, block, 16, 1);
    first.finish();
  }
  SECTION("when the use is still queued") {
    const Hold hold{first};
    ok(cudaMemsetAsync(block, 0, 64, first));
    ok(cudaFree(block));
  }
  SECTION("when the use has run, but the host cannot know") {
    sluice_sim::set_hidden_synchronization();
    fill(first, block, 16, 1);
    ok(cudaFree(block));
  }
  SECTION("when the address has a new owner") {
    sluice_sim::set_reuse();
    {
      const Hold hold{first};
      fill(first, block, 16, 1);
      ok(cudaFree(block));
      REQUIRE(allocate() == block);
    }
    first.finish();
    ok(cudaFree(block));
  }
  SECTION("when it is freed again") {
    ok(cudaFree(block));
    CHECK(fails_with(cudaFree(block), cudaErrorInvalidValue));
  }
  CHECK(findings() == "use-after-free");
}

TEST_CASE_METHOD(Misuse, "Memory outlasts the work queued before cudaFree, which still orders nothing") {
  int* block = allocate();
  {
    const Hold hold{first};
    fill(first, block, 1, 7);
    copy(first, data, block, 1);
    ok(cudaFree(block));
  }
  SECTION("the work gets its values") {
    CHECK(data.read(first) == 7);
    CHECK(findings().empty());
  }
  SECTION("later work races with it") {
    fill(second, data, 1, 8);
    CHECK(findings() == "race");
  }
}

TEST_CASE_METHOD(Misuse, "Stream-ordered memory may be used only between its allocation and its free") {
  int* block = allocate(first);
  SECTION("rightly") {
    second.wait_for(first);
    fill(second, block, 16, 1);
    first.wait_for(second);
    ok(cudaFreeAsync(block, first));
    CHECK(findings().empty());
  }
  SECTION("not ordered after the allocation") {
    fill(second, block, 16, 1);
    first.wait_for(second);
    ok(cudaFreeAsync(block, first));
    CHECK(findings() == "race");
  }
  SECTION("not ordered before the free") {
    second.wait_for(first);
    fill(second, block, 16, 1);
    ok(cudaFreeAsync(block, first));
    CHECK(findings() == "use-after-free");
  }
  SECTION("after the free") {
    ok(cudaFreeAsync(block, first));
    fill(first, block, 16, 1);
    CHECK(findings() == "use-after-free");
  }
}

TEST_CASE_METHOD(Misuse, "A kernel that leaves its allocation faults") {
  std::array<int, 1> pageable{};
  SECTION("past the end") { fill(first, data, 257, 1); }
  SECTION("before the start") { fill(first, data - 1, 1, 1); }
  SECTION("through a null pointer") { fill(first, nullptr, 1, 1); }
  SECTION("into pageable memory") { fill(first, pageable.data(), 1, 1); }
  CHECK(cudaStreamSynchronize(first) == cudaErrorIllegalAddress);
  CHECK(findings() == "out-of-bounds");
}

TEST_CASE_METHOD(Misuse, "A kernel reaches another device's memory only with peer access") {
  const OnDevice on{1};
  const Stream remote;
  ok(cudaDeviceEnablePeerAccess(0, 0));
  fill(remote, data, 1, 7);
  CHECK(data.read(remote) == 7);
  ok(cudaDeviceDisablePeerAccess(0));
  fill(remote, data, 1, 8);
  CHECK(findings() == "out-of-bounds");
  sluice_sim::reset();
}

TEST_CASE_METHOD(Misuse, "A misaligned access faults") {
  fill(first, reinterpret_cast<int*>(data.as<char>() + 2), 1, 1);
  CHECK(cudaStreamSynchronize(first) == cudaErrorMisalignedAddress);
  CHECK(findings() == "misaligned");
}

TEST_CASE_METHOD(Misuse, "Bad copies are refused") {
  std::array<int, 512> host{};
  CHECK(fails_with(cudaMemcpy(host.data(), data, 1025, cudaMemcpyDefault), cudaErrorInvalidValue));
  CHECK(fails_with(cudaMemset2DAsync(data, 512, 0, 16, 3, first), cudaErrorInvalidValue));
  CHECK(findings() == "out-of-bounds out-of-bounds");
  CHECK(fails_with(cudaMemcpy(host.data(), data, 4, cudaMemcpyHostToDevice), cudaErrorInvalidValue));
  CHECK(fails_with(cudaMemcpy(data + 1, data, 8, cudaMemcpyDefault), cudaErrorInvalidValue));
  CHECK(findings() == "invalid-copy invalid-copy");
}

TEST_CASE_METHOD(Misuse, "Fresh memory is poisoned") {
  int* block = allocate();
  copy(first, data, block, 1);
  CHECK(data.read(first) == -1);
  ok(cudaFree(block));
}

TEST_CASE_METHOD(Misuse, "A library may be unloaded only once its launches are known to have ended") {
  {
    const Library library;
    ok(library.store(first, data, 1));
    first.finish();
  }
  CHECK(findings().empty());
  ok(Library{}.store(first, data, 1));
  CHECK(findings() == "destroyed-in-flight");
}

TEST_CASE_METHOD(Misuse, "A destroyed handle is a finding") {
  cudaStream_t stream = Stream{};
  cudaEvent_t event = Event{};
  CHECK(fails_with(cudaStreamQuery(stream), cudaErrorInvalidResourceHandle));
  CHECK(fails_with(cudaEventQuery(event), cudaErrorInvalidResourceHandle));
  CHECK(findings() == "use-after-free use-after-free");
}

TEST_CASE_METHOD(Misuse, "A CUDA call inside a callback is refused") {
  cudaError_t result = cudaSuccess;
  ok(cudaLaunchHostFunc(
      first, [](void* out) { *static_cast<cudaError_t*>(out) = cudaFree(nullptr); }, &result));
  CHECK(findings() == "call-in-callback");
  CHECK(result == cudaErrorNotPermitted);
}

TEST_CASE_METHOD(Misuse, "An unknown call or instruction is named") {
  std::string name;
  SECTION("a call") {
    CHECK(cudaFreeArray(nullptr) == cudaErrorNotSupported);
    name = "cudaFreeArray";
  }
  SECTION("an instruction") {
    const Library library{Library::store_ptx("7.0", "frobnicate.u32")};
    library.store(first, data, 1);
    cudaStreamSynchronize(first);
    sluice_sim::reset();
    name = "frobnicate";
  }
  const auto found = sluice_sim::take_findings();
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == "unsupported");
  CHECK(found[0].text.find(name) != std::string::npos);
}

}  // namespace
}  // namespace fixtures

// Errors, faults, and the life of the process.
#include <atomic>
#include <cstdlib>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "conformance.hpp"

namespace conformance {
namespace {

TEST_CASE("After a fault host functions are skipped and stream callbacks get the error", "[faults]") {
  if (!in_own_process()) return;
  static std::atomic<int> functions{0};
  static std::atomic<int> callbacks{0};
  static std::atomic<cudaError_t> status{cudaSuccess};
  const Stream stream;
  Hold hold{stream};
  fixtures::trap(stream);
  ok(cudaLaunchHostFunc(stream, [](void*) { ++functions; }, nullptr));
  const auto callback = [](cudaStream_t, cudaError_t error, void*) {
    status = error;
    ++callbacks;
  };
  ok(cudaStreamAddCallback(stream, callback, nullptr, 0));
  hold.release();
  CHECK(cudaStreamSynchronize(stream) != cudaSuccess);
  CHECK(within(30s, [] { return callbacks == 1; }));
  CHECK(status.load() != cudaSuccess);
  CHECK(functions == 0);
}

TEST_CASE("An illegal address is sticky and may surface anywhere", "[observed][faults]") {
  if (!in_own_process()) return;
  const Scene scene;
  const Event completed;
  ok(cudaEventRecord(completed, scene.second));
  scene.second.finish();
  fill(scene.first, nullptr, 1, 1);
  CHECK(fails_with(cudaStreamSynchronize(scene.first), cudaErrorIllegalAddress));
  fixtures::finding_kinds();
  void* block = nullptr;
  CHECK(fails_with(cudaMalloc(&block, 4), cudaErrorIllegalAddress));
  CHECK(fails_with(cudaDeviceSynchronize(), cudaErrorIllegalAddress));
  observed("after a fault, a query of an event that had completed", cudaEventQuery(completed));
  observed("after a fault, a query of another stream", cudaStreamQuery(scene.second));
  int count = 0;
  cudaGetDeviceCount(&count);
  if (count < 2) return;
  const cudaError_t set = cudaSetDevice(1);
  observed("after a fault, an allocation on another device",
           set != cudaSuccess ? set : cudaMalloc(&block, 4));
}

TEST_CASE_METHOD(Scene, "Bad arguments, shapes and sizes may leave the context usable", "[observed]") {
  void* block = nullptr;
  CHECK(fails_with(cudaMalloc(nullptr, 4), cudaErrorInvalidValue));
  CHECK(fails_with(cudaMalloc(&block, std::size_t{1} << 50), cudaErrorMemoryAllocation));
  fixtures::launch_badly(first);
  observed("a launch with too many threads", cudaGetLastError());
  fill(first, data, 1, 1);
  observed("the next launch", cudaStreamSynchronize(first));
}

TEST_CASE_METHOD(Scene, "The last error belongs to the thread until it is read") {
  cudaGetLastError();
  const Hold hold{first};
  CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
  CHECK(cudaPeekAtLastError() == cudaSuccess);
  CHECK(cudaSetDevice(-1) == cudaErrorInvalidDevice);
  cudaError_t elsewhere = cudaErrorUnknown;
  std::thread{[&] { elsewhere = cudaGetLastError(); }}.join();
  CHECK(elsewhere == cudaSuccess);
  ok(cudaSetDevice(0));
  CHECK(cudaPeekAtLastError() == cudaErrorInvalidDevice);
  CHECK(cudaGetLastError() == cudaErrorInvalidDevice);
  CHECK(cudaGetLastError() == cudaSuccess);
}

TEST_CASE("Without a driver every device call says so for good", "[no-driver]") {
  const sluice_sim::ScopedReset reset;
  if (sluice_sim::active()) sluice_sim::set_driver_version(0);
  int version = -1;
  ok(cudaDriverGetVersion(&version));
  if (version != 0) SKIP("this machine has a driver");
  int count = -1;
  CHECK(cudaGetDeviceCount(&count) == cudaErrorInsufficientDriver);
  CHECK(count == -1);
  CHECK(fails_with(cudaSetDevice(0), cudaErrorInsufficientDriver));
  CHECK(cudaGetLastError() == cudaErrorInsufficientDriver);
}

TEST_CASE("A call after main may find the runtime unloaded", "[observed]") {
  if (!in_own_process()) return;
  REQUIRE(std::atexit([] { observed("a call from an exit handler older than CUDA's", cudaFree(nullptr)); }) ==
          0);
  ok(cudaFree(nullptr));
}

TEST_CASE("A forked child cannot use its parent's CUDA") {
  if (!in_own_process()) return;
  ok(cudaFree(nullptr));
  const pid_t child = fork();
  if (child == 0) {
    set_alarm();
    void* block = nullptr;
    _exit(cudaMalloc(&block, 4));
  }
  int status = 0;
  waitpid(child, &status, 0);
  CHECK(status != 0);
}

}  // namespace
}  // namespace conformance

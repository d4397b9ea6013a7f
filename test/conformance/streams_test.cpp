// Events, streams and host callbacks.
#include <array>
#include <atomic>
#include <ctime>
#include <thread>

#include "conformance.hpp"

namespace conformance {
namespace {

TEST_CASE_METHOD(Scene, "A wait uses the record that the event held at the call") {
  const Event event;
  const Stream idle;
  Hold hold{first};
  fill(first, data, 1, 1);
  ok(cudaEventRecord(event, first));
  ok(cudaStreamWaitEvent(second, event));
  copy(second, data + 1, data, 1);
  ok(cudaEventRecord(event, idle));
  ok(cudaEventSynchronize(event));
  CHECK(cudaStreamQuery(second) == cudaErrorNotReady);
  hold.release();
  CHECK(data.read(second, 1) == 1);
}

TEST_CASE_METHOD(Scene, "An event is complete until it is recorded and then follows its latest record") {
  const Event event;
  CHECK(cudaEventQuery(event) == cudaSuccess);
  ok(cudaStreamWaitEvent(second, event));
  ok(cudaEventRecord(event, second));
  second.finish();
  const Hold hold{first};
  ok(cudaEventRecord(event, first));
  CHECK(cudaEventQuery(event) == cudaErrorNotReady);
}

TEST_CASE_METHOD(Scene, "Destroying a pending event does not block or undo a wait") {
  Hold hold{first};
  fill(first, data, 1, 1);
  second.wait_for(first);
  CHECK_FALSE(hold.timed_out());
  CHECK(cudaStreamQuery(second) == cudaErrorNotReady);
  hold.release();
  CHECK(data.read(second) == 1);
}

TEST_CASE_METHOD(Scene, "An event is recorded on its own device and awaited on any") {
  need_devices(2);
  const Event event{cudaEventDefault};
  ok(cudaEventRecord(event, first));
  const OnDevice on{1};
  const Stream remote;
  const Event remote_event{cudaEventDefault};
  CHECK(fails_with(cudaEventRecord(event, remote), cudaErrorInvalidResourceHandle));
  ok(cudaStreamWaitEvent(remote, event));
  ok(cudaEventRecord(remote_event, remote));
  remote.finish();
  CHECK(cudaEventQuery(event) == cudaSuccess);
  float time = 0;
  CHECK(fails_with(cudaEventElapsedTime(&time, event, remote_event), cudaErrorInvalidResourceHandle));
}

TEST_CASE_METHOD(Scene, "Waiting for a blocking event lets the thread sleep") {
  const auto cpu_time = [] {
    timespec time{};
    clock_gettime(CLOCK_THREAD_CPUTIME_ID, &time);
    return std::chrono::seconds{time.tv_sec} + std::chrono::nanoseconds{time.tv_nsec};
  };
  const Event event{cudaEventBlockingSync | cudaEventDisableTiming};
  const Hold hold{first, 200ms};
  ok(cudaEventRecord(event, first));
  const auto before = cpu_time();
  ok(cudaEventSynchronize(event));
  CHECK(cpu_time() - before < 100ms);
}

TEST_CASE_METHOD(Scene, "Elapsed time needs two completed timing events") {
  const Event start{cudaEventDefault};
  const Event end{cudaEventDefault};
  const Event untimed;
  float time = -1;
  ok(cudaEventRecord(start, first));
  ok(cudaEventRecord(untimed, first));
  CHECK(fails_with(cudaEventElapsedTime(&time, start, end), cudaErrorInvalidResourceHandle));
  CHECK(fails_with(cudaEventElapsedTime(&time, start, untimed), cudaErrorInvalidResourceHandle));
  Hold hold{first};
  ok(cudaEventRecord(end, first));
  CHECK(cudaEventElapsedTime(&time, start, end) == cudaErrorNotReady);
  hold.release();
  first.finish();
  ok(cudaEventElapsedTime(&time, start, end));
  CHECK(time >= 0);
}

TEST_CASE_METHOD(Scene, "The default stream is ordered with blocking streams only") {
  const Stream blocking{cudaStreamDefault};
  const Stream later{cudaStreamDefault};
  const Hold unrelated{first};
  Hold hold{blocking};
  fill(blocking, data, 1, 1);
  copy(nullptr, data + 1, data, 1);
  copy(later, data + 2, data + 1, 1);
  CHECK(cudaStreamQuery(later) == cudaErrorNotReady);
  hold.release();
  int value = 0;
  ok(cudaMemcpy(&value, data + 2, sizeof value, cudaMemcpyDeviceToHost));
  CHECK(value == 1);
  CHECK_FALSE(unrelated.timed_out());
}

TEST_CASE_METHOD(Scene, "Destroying a busy stream returns at once and its work finishes") {
  cudaStream_t stream = nullptr;
  ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
  Hold hold{stream};
  fill(stream, data, 1, 1);
  second.wait_for(stream);
  ok(cudaStreamDestroy(stream));
  CHECK_FALSE(hold.timed_out());
  hold.release();
  CHECK(data.read(second) == 1);
}

TEST_CASE("A lower number is a higher priority and one out of range is clamped") {
  int least = 1;
  int greatest = 1;
  ok(cudaDeviceGetStreamPriorityRange(&least, &greatest));
  CHECK(greatest <= least);
  for (const int asked : {-1000, 1000}) {
    cudaStream_t stream = nullptr;
    int priority = 0;
    ok(cudaStreamCreateWithPriority(&stream, cudaStreamNonBlocking, asked));
    ok(cudaStreamGetPriority(stream, &priority));
    ok(cudaStreamDestroy(stream));
    CHECK(priority == (asked < 0 ? greatest : least));
  }
}

TEST_CASE("Each thread has its own current device and new streams bind to it") {
  need_devices(2);
  const OnDevice on{1};
  int elsewhere = -1;
  std::thread{[&] { cudaGetDevice(&elsewhere); }}.join();
  CHECK(elsewhere == 0);
  int device = -1;
  ok(cudaStreamGetDevice(Stream{}, &device));
  CHECK(device == 1);
  CHECK(fails_with(cudaSetDevice(1000), cudaErrorInvalidDevice));
}

TEST_CASE("Setting a device gives the thread a context, which the driver can take away", "[observed]") {
  const auto entry = [](const char* name) {
    void* address = nullptr;
    ok(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
    return address;
  };
  auto* get = reinterpret_cast<int (*)(void**)>(entry("cuCtxGetCurrent"));
  auto* set = reinterpret_cast<int (*)(void*)>(entry("cuCtxSetCurrent"));
  int count = 0;
  ok(cudaGetDeviceCount(&count));
  std::array<void*, 3> contexts{};
  int device = -1;
  std::thread{[&] {
    get(&contexts[0]);
    cudaSetDevice(count - 1);
    get(&contexts[1]);
    set(nullptr);
    cudaGetDevice(&device);
    get(&contexts[2]);
  }}.join();
  CHECK(contexts[0] == nullptr);
  CHECK(contexts[1] != nullptr);
  CHECK(contexts[2] == nullptr);
  observed("the current device once the last device's context is taken away", std::to_string(device));
}

TEST_CASE_METHOD(Scene, "Another device's stream takes a copy but no launch") {
  need_devices(2);
  const OnDevice on{1};
  fill(first, data, 1, 1);
  CHECK(cudaGetLastError() == cudaErrorInvalidResourceHandle);
  CHECK(data.read(first) == 0);
}

TEST_CASE_METHOD(Scene, "Streams may queue behind a held one", "[observed]") {
  const std::array<Stream, 32> streams;
  const Hold hold{first};
  fill(first, data, 1, 1);
  int overlapped = 0;
  for (std::size_t i = 0; i < streams.size(); ++i) {
    fill(streams.at(i), data + 1 + i, 1, 1);
    overlapped += within(100ms, [&] { return cudaStreamQuery(streams.at(i)) == cudaSuccess; }) ? 1 : 0;
  }
  observed("streams of 32 that ran beside a held one", std::to_string(overlapped));
}

TEST_CASE_METHOD(Scene, "Queries make work progress, and a flag alone may not", "[observed]") {
  const volatile int* flag = host;
  fill(first, host, 1, 1);
  observed_whether("work runs within 50 ms while the host only watches a flag",
                   within(50ms, [&] { return *flag == 1; }));
  CHECK(within(30s, [&] { return cudaStreamQuery(first) == cudaSuccess; }));
  CHECK(*flag == 1);
}

/// A host function that waits until it is let go.
struct Gate {
  std::atomic<bool> entered{false};
  std::atomic<bool> open{false};
  std::atomic<bool> timed_out{false};
  std::chrono::milliseconds patience;

  static void pass(void* self) {
    auto& gate = *static_cast<Gate*>(self);
    gate.entered = true;
    gate.timed_out = !within(gate.patience, [&] { return gate.open.load(); });
  }
};

TEST_CASE_METHOD(Scene, "A host function holds up its stream and may hold up other host functions",
                 "[observed]") {
  Gate gate{.patience = 30s};
  Gate other{.patience = 0ms};
  ok(cudaLaunchHostFunc(first, Gate::pass, &gate));
  fill(first, data, 1, 1);
  CHECK(within(30s, [&] { return cudaStreamQuery(first) == cudaErrorNotReady && gate.entered; }));
  ok(cudaLaunchHostFunc(second, Gate::pass, &other));
  observed_whether("two host functions run at once", within(100ms, [&] { return other.entered.load(); }));
  CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
  gate.open = true;
  second.finish();
  CHECK(data.read(first) == 1);
}

TEST_CASE_METHOD(Scene, "A call may wait for a running host function", "[observed]") {
  if (!in_own_process()) return;
  void* block = nullptr;
  ok(cudaMalloc(&block, 4));
  Gate gate{.patience = 500ms};
  ok(cudaLaunchHostFunc(first, Gate::pass, &gate));
  ok(cudaFree(block));
  gate.open = true;
  first.finish();
  observed_whether("cudaFree waits for a host function", gate.timed_out);
}

TEST_CASE_METHOD(Scene, "A CUDA call inside a host function may be refused", "[observed]") {
  if (!in_own_process()) return;
  cudaError_t result = cudaSuccess;
  const auto query = [](void* out) { *static_cast<cudaError_t*>(out) = cudaStreamQuery(nullptr); };
  ok(cudaLaunchHostFunc(first, query, &result));
  first.finish();
  fixtures::finding_kinds();
  observed("cudaStreamQuery inside a host function", result);
}

}  // namespace
}  // namespace conformance

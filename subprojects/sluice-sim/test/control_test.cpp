#include <chrono>
#include <memory>
#include <thread>
#include <vector>

#include "fixtures.hpp"

namespace fixtures {
namespace {

using namespace std::chrono_literals;
namespace sim = sluice_sim;

struct Controlled {
  const Memory data;
  const Stream first;
  const Stream second;
  const sim::ScopedReset reset;
};

TEST_CASE_METHOD(Controlled, "A hold delays its own stream and no other") {
  Hold hold{first};
  fill(first, data, 1, 1);
  fill(second, data + 1, 1, 2);
  CHECK(data.read(second, 1) == 2);
  CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
  hold.release();
  CHECK(data.read(first) == 1);
  CHECK_FALSE(hold.timed_out());
}

TEST_CASE_METHOD(Controlled, "A hold that is waited for times out") {
  const Hold hold{first, 10ms};
  first.finish();
  CHECK(hold.timed_out());
}

TEST_CASE_METHOD(Controlled,
                 "A hold leaves no trace in the counts, the faults, the last error or the device") {
  const auto remote = (OnDevice{1}, std::make_unique<Stream>());
  const sim::Live before = sim::live();
  launch_badly(first);
  const auto calls = sim::calls();
  sim::fail({});
  Hold{*remote}.release();
  CHECK(sim::calls() == calls);
  CHECK(sim::live() == before);
  CHECK_FALSE(sim::fault_fired());
  CHECK(cudaGetLastError() == cudaErrorInvalidConfiguration);
  sim::reset();
  int device = -1;
  ok(cudaGetDevice(&device));
  CHECK(device == 0);
}

TEST_CASE_METHOD(Controlled, "Holds go on working when their slots come round again") {
  const Hold long_hold{first};
  for (int i = 0; i < 5000; ++i) Hold{second}.release();
  second.finish();
  CHECK(cudaStreamQuery(first) == cudaErrorNotReady);
}

TEST_CASE_METHOD(Controlled, "A held stream takes any amount of work without blocking the caller") {
  Hold hold{first};
  for (int i = 0; i < 10'000; ++i) increment_atomically(first, data);
  CHECK_FALSE(hold.timed_out());
  hold.release();
  CHECK(data.read(first) == 10'000);
}

TEST_CASE_METHOD(Controlled, "Calls and live objects are counted") {
  const sim::Live before = sim::live();
  {
    const Event event;
    const Library library;
    const Memory device{10};
    const Memory host{20, Memory::Kind::host};
    const Stream stream;
    const sim::Live now = sim::live();
    CHECK(now == sim::Live{before.streams + 1, before.events + 1, before.plans, before.modules + 1,
                           before.allocations + 1, before.bytes + 40, before.host_allocations + 1,
                           before.host_bytes + 80});
    CHECK_FALSE(sim::used_device_sync());
  }
  CHECK(sim::live() == before);
  CHECK(sim::calls("cudaMalloc") == 1);
  CHECK(sim::used_device_sync());
  CHECK_FALSE(sim::used_legacy_stream());
  fill(nullptr, data, 1, 1);
  CHECK(sim::calls("cudaLaunchKernel") == 1);
  CHECK(sim::used_legacy_stream());
}

TEST_CASE_METHOD(Controlled, "The chosen call fails and the next one works") {
  sim::fail({.call = "cudaStreamQuery", .nth = 2, .times = 2, .error = cudaErrorUnknown});
  first.finish();
  CHECK(cudaStreamQuery(first) == cudaSuccess);
  CHECK_FALSE(sim::fault_fired());
  CHECK(cudaStreamQuery(first) == cudaErrorUnknown);
  CHECK(fails_with(cudaStreamQuery(first), cudaErrorUnknown));
  CHECK(cudaStreamQuery(first) == cudaSuccess);

  sim::fail({.nth = 2});
  first.finish();
  cudaGetLastError();
  fill(first, data, 1, 1);
  CHECK(cudaGetLastError() == cudaErrorInvalidValue);
  CHECK(sim::failed_call() == "cudaLaunchKernel");
  CHECK(data.read(first) == 0);
}

TEST_CASE_METHOD(Controlled, "A sticky fault wakes waiters and drops queued work, until a reset") {
  const Hold hold{first};
  fill(first, data, 1, 1);
  cudaError_t waited = cudaSuccess;
  std::thread waiter{[&] { waited = cudaStreamSynchronize(first); }};
  SECTION("raised") { sim::raise_fault(cudaErrorLaunchFailure); }
  SECTION("from a call") {
    sim::fail({.call = "cudaStreamQuery", .error = cudaErrorLaunchFailure, .sticky = true});
    CHECK(cudaStreamQuery(second) == cudaErrorLaunchFailure);
  }
  waiter.join();
  CHECK(waited == cudaErrorLaunchFailure);
  CHECK(fails_with(cudaStreamQuery(second), cudaErrorLaunchFailure));
  CHECK(cudaGetLastError() == cudaErrorLaunchFailure);
  sim::reset();
  CHECK(cudaGetLastError() == cudaSuccess);
  CHECK(data.read(first) == 0);
}

TEST_CASE_METHOD(Controlled, "What a fault kept the program from releasing does not count as live") {
  const sim::Live before = sim::live();
  sim::fail({.call = "cudaEventDestroy"});
  {
    const Event event;
  }
  CHECK(sim::fault_fired());
  CHECK(sim::live() == before);
}

TEST_CASE_METHOD(Controlled, "A full device refuses allocations until its pool is trimmed") {
  constexpr std::size_t mebibyte = 1 << 20;
  sim::set_memory_size(0, 100 * mebibyte);
  void* pooled = nullptr;
  void* plain = nullptr;
  ok(cudaMallocAsync(&pooled, 90 * mebibyte, first));
  ok(cudaFreeAsync(pooled, first));
  CHECK(fails_with(cudaMalloc(&plain, 40 * mebibyte), cudaErrorMemoryAllocation));
  first.finish();
  ok(cudaMalloc(&plain, 40 * mebibyte));
  CHECK(fails_with(cudaMallocAsync(&pooled, 90 * mebibyte, first), cudaErrorMemoryAllocation));
  CHECK(fails_with(cudaMalloc(&pooled, SIZE_MAX), cudaErrorMemoryAllocation));
  ok(cudaFree(plain));
}

TEST_CASE_METHOD(Controlled, "An unloading runtime refuses every call") {
  sim::set_unloading();
  int device = 0;
  CHECK(cudaGetDevice(&device) == cudaErrorCudartUnloading);
  CHECK(cudaStreamQuery(first) == cudaErrorCudartUnloading);
}

TEST_CASE_METHOD(Controlled, "An older driver refuses newer PTX") {
  sim::set_driver_version(12060);
  const Library old{Library::store_ptx("8.5")};
  const Library fresh{Library::store_ptx("8.7")};
  CHECK(old.store(first, data, 1) == cudaSuccess);
  CHECK(fails_with(fresh.store(first, data, 2), cudaErrorUnsupportedPtxVersion));
  CHECK(data.read(first) == 1);
}

TEST_CASE_METHOD(Controlled, "Addresses and handles come back only on request") {
  const auto values = [] {
    const Memory memory;
    return std::vector<const void*>{memory.as<int>(), Stream{}.handle, Event{}.handle};
  };
  const auto earlier = values();
  const auto later = values();
  for (std::size_t i = 0; i < later.size(); ++i) CHECK(earlier[i] != later[i]);
  sim::set_reuse();
  CHECK(values() == later);
}

TEST_CASE_METHOD(Controlled, "Allocating waits for a held stream only with hidden synchronisation") {
  for (const bool hidden : {false, true}) {
    sim::set_hidden_synchronization(hidden);
    void* pointer = nullptr;
    const Hold hold{first, hidden ? 10ms : 30s};
    ok(cudaMalloc(&pointer, 4));
    ok(cudaFree(pointer));
    CHECK(hold.timed_out() == hidden);
  }
}

}  // namespace
}  // namespace fixtures

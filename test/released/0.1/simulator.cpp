// What an application's own tests use of sluice-sim.
#include "harness.hpp"

namespace released {
namespace {

namespace sim = sluice_sim;

void need_simulator() {
  if (!sim::active()) throw Skipped{"it needs the simulator"};
}

CASE(a_hold_keeps_a_stream_shut) {
  const OwnStream stream;
  sim::Hold hold{stream.handle};
  EXPECT(cudaStreamQuery(stream.handle) == cudaErrorNotReady);
  hold.release();
  EXPECT(cudaStreamSynchronize(stream.handle) == cudaSuccess && !hold.timed_out());
}

CASE(calls_and_live_objects_are_counted) {
  need_simulator();
  const sim::ScopedReset reset;
  const sim::Live before = sim::live();
  void* memory = nullptr;
  EXPECT(cudaMalloc(&memory, length) == cudaSuccess && sim::has_context(0));
  EXPECT(sim::calls() == 1 && sim::calls("cudaMalloc") == 1);
  EXPECT(sim::live() == sim::Live{.streams = before.streams,
                                  .events = before.events,
                                  .plans = before.plans,
                                  .modules = before.modules,
                                  .allocations = before.allocations + 1,
                                  .bytes = before.bytes + length,
                                  .host_allocations = before.host_allocations,
                                  .host_bytes = before.host_bytes});
  EXPECT(!sim::used_legacy_stream() && !sim::used_device_sync());
  EXPECT(cudaMemset(memory, 0, length) == cudaSuccess && cudaDeviceSynchronize() == cudaSuccess);
  EXPECT(sim::used_legacy_stream() && sim::used_device_sync());
  EXPECT(cudaFree(memory) == cudaSuccess);
}

CASE(faults_can_be_injected_and_cured) {
  need_simulator();
  const sim::ScopedReset reset;
  void* memory = nullptr;
  sim::fail(sim::Fault{.call = "cudaMalloc",
                       .nth = 1,
                       .times = 1,
                       .error = cudaErrorMemoryAllocation,
                       .fft_error = 5,
                       .sticky = false});
  EXPECT(cudaMalloc(&memory, length) == cudaErrorMemoryAllocation);
  EXPECT(sim::fault_fired() && sim::failed_call() == "cudaMalloc");
  sim::set_memory_size(0, length);
  EXPECT(cudaMalloc(&memory, 1 << 20) == cudaErrorMemoryAllocation);
  sim::set_driver_version(12080);
  int version = 0;
  EXPECT(cudaDriverGetVersion(&version) == cudaSuccess && version == 12080);
  sim::raise_fault(cudaErrorAssert);
  EXPECT(cudaDeviceSynchronize() == cudaErrorAssert);
  sim::set_unloading();
  EXPECT(cudaDeviceSynchronize() == cudaErrorCudartUnloading);
  sim::reset();
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && !sim::fault_fired());
}

CASE(a_test_can_expect_a_finding) {
  need_simulator();
  const sim::ScopedReset reset;
  sim::set_reuse();
  sim::set_hidden_synchronization(false);
  sim::set_strict_free();
  const OwnStream a;
  const OwnStream b;
  void* memory = nullptr;
  EXPECT(cudaMalloc(&memory, length) == cudaSuccess);
  cudaMemsetAsync(memory, 1, length, a.handle);
  cudaMemsetAsync(memory, 2, length, b.handle);
  EXPECT(cudaDeviceSynchronize() == cudaSuccess && cudaFree(memory) == cudaSuccess);
  const sim::Finding finding = sim::take_findings().at(0);
  EXPECT(finding.kind == "race" && !finding.text.empty());
}

}  // namespace
}  // namespace released

// What an application's own tests use of sluice-sim.
#ifdef RELEASED_WITH_CUFFT
#include <cufft.h>
#endif

#include "../0.1/harness.hpp"

namespace released {
namespace {

namespace sim = sluice_sim;

/// Undoes a case's settings at its end, and gives it two streams and some memory.
struct Bench {
  Bench() {
    if (!sim::active()) throw Skipped{"it needs the simulator"};
    sluice::check(cudaMalloc(&memory, length), "memory");
  }
  ~Bench() {
    cudaDeviceSynchronize();
    cudaFree(memory);
  }
  Bench(const Bench&) = delete;
  Bench& operator=(const Bench&) = delete;

  sim::ScopedReset reset;
  OwnStream first;
  OwnStream second;
  void* memory = nullptr;
};

CASE(graphs_and_pools_are_counted_and_a_capture_can_be_strict) {
  const Bench bench;
  sim::set_strict_capture();
  const sim::Live before = sim::live();
  cudaGraph_t graph = nullptr;
  cudaGraphExec_t executable = nullptr;
  EXPECT(cudaStreamBeginCapture(bench.first.handle, cudaStreamCaptureModeRelaxed) == cudaSuccess);
  cudaMemsetAsync(bench.memory, 0, length, bench.second.handle);
  EXPECT(cudaStreamEndCapture(bench.first.handle, &graph) == cudaSuccess);
  EXPECT(sim::take_findings().at(0).kind == "outside-capture");
  EXPECT(cudaGraphInstantiate(&executable, graph, 0) == cudaSuccess);
  cudaMemPoolProps properties{};
  properties.allocType = cudaMemAllocationTypePinned;
  properties.location.type = cudaMemLocationTypeDevice;
  cudaMemPool_t pool = nullptr;
  EXPECT(cudaMemPoolCreate(&pool, &properties) == cudaSuccess);
  const sim::Live now = sim::live();
  EXPECT(now.graphs == before.graphs + 1 && now.executable_graphs == before.executable_graphs + 1);
  EXPECT(now.pools == before.pools + 1);
  cudaMemPoolDestroy(pool);
  cudaGraphExecDestroy(executable);
  cudaGraphDestroy(graph);
}

CASE(streams_can_share_a_hardware_queue) {
  const Bench bench;
  const Variable longest{"SLUICE_SIM_MAX_HOLD", "1"};
  sim::set_hardware_queues(1);
  const auto start = std::chrono::steady_clock::now();
  const sim::Hold hold{bench.first.handle, 2 * patience};
  cudaMemsetAsync(bench.memory, 0, length, bench.second.handle);
  EXPECT(cudaStreamSynchronize(bench.second.handle) == cudaSuccess && hold.timed_out());
  EXPECT(std::chrono::steady_clock::now() - start < patience);
}

CASE(a_free_can_wait_for_the_device) {
  const Bench bench;
  void* other = nullptr;
  EXPECT(cudaMalloc(&other, length) == cudaSuccess);
  sim::set_driver_lock();
  const sim::Hold hold{bench.first.handle, moment};
  EXPECT(cudaFree(other) == cudaSuccess && hold.timed_out());
}

#ifdef RELEASED_WITH_CUFFT
CASE(planning_an_fft_can_use_the_default_stream) {
  const Bench bench;
  sim::set_fft_default_stream();
  cufftHandle plan = 0;
  EXPECT(cufftPlan1d(&plan, 16, CUFFT_C2C, 1) == CUFFT_SUCCESS && sim::used_legacy_stream());
  cufftDestroy(plan);
}
#endif

}  // namespace
}  // namespace released

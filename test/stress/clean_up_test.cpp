// Single cases of what the sweeps look for: a failure in the middle of keeping something, or of giving it
// back.
#include <thread>

#include "stress/harness.hpp"
#include "stress/heap.hpp"
#include "stress/workshop.hpp"

namespace stress {

TEST_CASE("A buffer dropped in a scope with no heap left is kept, and then freed") {
  NEEDS_SIMULATOR();
  audit([] {
    sluice::Runtime runtime;
    std::vector<sluice::HostBuffer<int>> buffers(40);
    for (auto& buffer : buffers) buffer = runtime.allocate_host<int>(1);
    const auto dropped = runtime.enqueue([&](Context& ctx) {
      static_cast<void>(ctx.stream());
      for (bool failed = false; !buffers.empty(); failed = stop_failing_allocations()) {
        fail_allocation(failed ? 2 : 1);
        buffers.pop_back();
      }
      return runtime.held_memory().at(0).buffers;
    });
    expect(dropped.get() == 40, "the scope did not keep them all");
    expect(runtime.close().empty(), "memory is still held");
  });
}

TEST_CASE("A hand-off gives its product back after a passing error or a fault") {
  NEEDS_SIMULATOR();
  for (const bool sticky : {false, true}) {
    for (const char* call : {"cudaStreamIsCapturing", "cudaStreamGetId", "cudaEventRecord"}) {
      INFO(call << (sticky ? ", sticky" : ""));
      audit([&] {
        const sluice_sim::ScopedReset reset;
        const test::Reports reports;
        const test::OwnStream stream;
        sluice::Runtime runtime;
        {
          const sluice::Handoff<Ints> loan{runtime, test::make(runtime, 1), stream.get()};
          sluice_sim::fail({.call = call,
                            .error = sticky ? cudaErrorIllegalAddress : cudaErrorInvalidValue,
                            .sticky = sticky});
        }
        expect(sluice_sim::fault_fired(), "nothing failed");
        expect(runtime.close().empty(), "memory is still held");
      });
    }
  }
}

TEST_CASE("A timing event that cannot be destroyed does not keep the others alive") {
  NEEDS_SIMULATOR();
  bool struck = true;
  for (std::uint64_t nth = 1; struck; ++nth) {
    INFO("failure " << nth);
    audit([&] {
      const sluice_sim::ScopedReset reset;
      const test::Reports reports;
      sluice::Runtime runtime{{.observe = {.profile = true}}};
      test::value_of(runtime, test::make(runtime, 1));
      runtime.drain();
      sluice_sim::fail({.call = "cudaEventDestroy", .nth = nth});
      expect(runtime.close().empty(), "memory is still held");
      struck = sluice_sim::fault_fired();
      expect(struck || nth > 3, "too few events were destroyed for some to have been for timing");
    });
  }
}

TEST_CASE("Stream-ordered memory is freed even if no stream can be made for that") {
  NEEDS_SIMULATOR();
  audit([] {
    sluice::Runtime runtime{{.allocator = sluice::async_allocator()}};
    sluice_sim::fail({.call = "cudaStreamCreateWithFlags"});
    test::make(runtime, 1).get();
    runtime.trim();
    expect(sluice_sim::fault_fired(), "nothing failed");
  });
}

TEST_CASE("A kernel is unloaded even if its device cannot be set") {
  NEEDS_SIMULATOR();
  audit([] {
    const test::Reports reports;
    Workshop shop{{}};
    shop.runtime
        ->enqueue([&](Context& ctx) { shop.apply(ctx, Operation::run_time_kernel, combine(ctx, {}, {}, 0)); })
        .get();
    shop.runtime->drain();
    sluice_sim::fail({.call = "cudaSetDevice"});
    std::jthread{[&] { shop.kernels.trim(); }}.join();  // A new thread has no device set.
    expect(sluice_sim::fault_fired(), "nothing failed");
  });
}

TEST_CASE("A passing error does not cut a kernel's list of parameters short") {
  NEEDS_SIMULATOR();
  audit([] {
    Workshop shop{{}};
    sluice_sim::fail({.call = "cudaFuncGetParamInfo"});
    shop.runtime
        ->enqueue([&](Context& ctx) { shop.apply(ctx, Operation::run_time_kernel, combine(ctx, {}, {}, 0)); })
        .get();
    expect(sluice_sim::fault_fired(), "nothing failed");
  });
}

}  // namespace stress

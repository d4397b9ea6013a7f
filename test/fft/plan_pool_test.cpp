#include <algorithm>
#include <barrier>
#include <memory>
#include <thread>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "fft/support.hpp"
#include "support/support.hpp"

namespace fft_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::Context;
using sluice::ErrorKind;
using sluice::FftShape;
using sluice_sim::Hold;
using Numbers = sluice::HostBuffer<Complex>;

constexpr std::size_t length = 64;
constexpr std::size_t mebibyte = std::size_t{1} << 20;
const FftShape shape{.extents = length, .precision = sluice::FftPrecision::float64};

bool is_spectrum_of(const sluice::Future<Numbers>& future, double level) {
  return std::abs(future.get()[0] - level * length) < 1e-9 && std::abs(future.get()[1]) < 1e-9;
}

struct Plans {
  explicit Plans(const sluice::FftPlanPoolOptions& options = {}) : pool{std::in_place, runtime, options} {
    runtime.warm_up(4);
    runtime.warm_up_buffers(sluice::Space::device, length * sizeof(Complex), 12);
    runtime.warm_up_buffers(sluice::Space::host, length * sizeof(Complex), 8);
  }

  Numbers transform(Context& ctx, double level) {
    return ctx.download(pool->forward(ctx, ctx.upload(std::vector<Complex>(length, level))));
  }
  sluice::Future<Numbers> transform_on(cudaStream_t stream, double level) {
    return runtime.enqueue({.stream = stream}, [&](Context& ctx) { return transform(ctx, level); });
  }
  sluice::Future<void> lease(const FftShape& wanted) {
    auto done = runtime.enqueue([&](Context& ctx) { static_cast<void>(pool->lease(ctx, wanted)); });
    done.wait();
    return done;
  }
  /// The plans that cuFFT has, as far as can be known.
  std::size_t alive() {
    if (sluice_sim::active()) return sluice_sim::live().plans;
    return pool ? pool->stats().idle + pool->stats().in_use : 0;
  }

  sluice_sim::ScopedReset reset;
  sluice::Runtime runtime;
  std::optional<sluice::FftPlanPool> pool;
  sluice::StreamLease first = runtime.lease_stream(runtime.devices().front());
  sluice::StreamLease second = runtime.lease_stream(runtime.devices().front());
};

TEST_CASE_METHOD(Plans,
                 "Two unfinished FFTs of one shape on two streams get two plans, and later ones make none") {
  if (test::driver_may_wait()) pool->warm_up(shape, 2);
  {
    Hold hold{first.handle()};
    const auto held = transform_on(first.handle(), 1);
    CHECK(is_spectrum_of(transform_on(second.handle(), 2), 2));
    CHECK(held.status().pending());
    CHECK(pool->stats().misses == 2);
    hold.release();
    CHECK(is_spectrum_of(held, 1));
  }
  for (int i = 0; i < 100; ++i) {
    REQUIRE(is_spectrum_of(runtime.enqueue([&](Context& ctx) { return transform(ctx, i); }), i));
  }
  CHECK(pool->stats().misses == 2);
}

TEST_CASE_METHOD(Plans, "Unfinished FFTs on one stream share a plan") {
  pool->warm_up(shape);
  Hold hold{first.handle()};
  const auto one = transform_on(first.handle(), 1);
  const auto two = transform_on(first.handle(), 2);
  CHECK(pool->stats().misses == 1);
  CHECK(pool->stats().in_use == 1);
  hold.release();
  CHECK(is_spectrum_of(one, 1));
  CHECK(is_spectrum_of(two, 2));
  CHECK(pool->stats().idle == 1);
}

TEST_CASE_METHOD(Plans, "Two threads that lease one shape at once get different handles") {
  const bool same_stream = GENERATE(false, true);
  std::barrier meeting{2};
  std::array<cufftHandle, 2> handles{};
  std::array<sluice::Future<Numbers>, 2> results;
  const auto work = [&](std::size_t index, cudaStream_t stream) {
    results.at(index) = runtime.enqueue({.stream = stream}, [&](Context& ctx) {
      auto data = ctx.upload(std::vector<Complex>(length, static_cast<double>(index + 1)));
      const sluice::FftLease plan =
          pool->lease(ctx, {.extents = length, .precision = shape.precision, .in_place = true});
      handles.at(index) = plan.handle();
      meeting.arrive_and_wait();
      auto* const raw = reinterpret_cast<double2*>(data.data());
      if (cufftExecZ2Z(plan.handle(), raw, raw, CUFFT_FORWARD) != CUFFT_SUCCESS)
        throw std::runtime_error{"exec"};
      return ctx.download(data);
    });
  };
  std::thread other{work, 1, same_stream ? first.handle() : second.handle()};
  work(0, first.handle());
  other.join();
  CHECK(handles[0] != handles[1]);
  CHECK(is_spectrum_of(results[0], 1));
  CHECK(is_spectrum_of(results[1], 2));
}

TEST_CASE_METHOD(Plans, "A failed scope keeps its plan busy until its FFT has run") {
  pool->warm_up(shape, 2);
  Hold hold{first.handle()};
  const auto failed = runtime.enqueue({.stream = first.handle()}, [&](Context& ctx) {
    static_cast<void>(transform(ctx, 1));
    throw std::runtime_error{"too late"};
  });
  CHECK_THROWS_WITH(failed.get(), "too late");
  CHECK(is_spectrum_of(transform_on(second.handle(), 2), 2));
  CHECK(pool->stats().in_use == 1);
  hold.release();
  runtime.drain();
  CHECK(pool->stats().idle == 2);
}

TEST_CASE_METHOD(Plans, "A new stream with an old stream's handle value gets no shortcut") {
  NEEDS_SIMULATOR();
  sluice_sim::set_reuse();
  sluice_sim::set_hidden_synchronization(false);  // A plan is made while a stream is held.
  cudaStream_t old = nullptr;
  cudaStream_t fresh = nullptr;
  sluice::check(cudaStreamCreateWithFlags(&old, cudaStreamNonBlocking), "creating");
  Hold hold{old};
  const auto held = transform_on(old, 1);
  sluice::check(cudaStreamDestroy(old), "destroying");
  sluice::check(cudaStreamCreateWithFlags(&fresh, cudaStreamNonBlocking), "creating");
  REQUIRE(fresh == old);
  CHECK(is_spectrum_of(transform_on(fresh, 2), 2));
  CHECK(pool->stats().misses == 2);
  CHECK_FALSE(hold.timed_out());
  hold.release();
  CHECK(is_spectrum_of(held, 1));
  sluice::check(cudaStreamDestroy(fresh), "destroying");
}

TEST_CASE_METHOD(Plans,
                 "The first FFT of a new plan needs neither the default stream nor a device-wide wait") {
  CHECK(is_spectrum_of(transform_on(first.handle(), 3), 3));
  if (!sluice_sim::active()) return;
  CHECK_FALSE(sluice_sim::used_legacy_stream());
  CHECK_FALSE(sluice_sim::used_device_sync());
}

TEST_CASE_METHOD(Plans, "A warm lease makes no heap allocation and no CUDA call") {
  std::uint64_t allocated = 0;
  std::uint64_t called = 0;
  const auto calls = [] { return sluice_sim::active() ? sluice_sim::calls() : 0; };
  for (int round = 0; round < 2; ++round) {
    const auto lease_once = [&](Context& ctx) {
      called = calls();
      allocated = allocations();
      static_cast<void>(pool->lease(ctx, shape));
      allocated = allocations() - allocated;
      called = calls() - called;
    };
    runtime.drain();
    runtime.enqueue({.stream = first.handle()}, lease_once).get();
    if (round == 0) CHECK(allocated > 0);
  }
  CHECK(allocated == 0);
  CHECK(called == 0);
}

TEST_CASE("Idle plans stay within both bounds over all shapes") {
  constexpr std::size_t most_bytes = mebibyte / 2;
  Plans plans{{.max_idle_plans = 16, .max_idle_bytes = most_bytes}};
  sluice::PoolStats peak;
  // Planning takes milliseconds on a GPU.
  for (int size = 2; size < 5002; size += sluice_sim::active() ? 1 : 50) {
    plans.lease({.extents = size}).get();
    peak.idle = std::max(peak.idle, plans.pool->stats().idle);
    peak.bytes_idle = std::max(peak.bytes_idle, plans.pool->stats().bytes_idle);
  }
  CHECK(peak.idle == 16);
  CHECK(peak.bytes_idle <= most_bytes);
  plans.runtime.drain();
  const std::size_t kept = plans.pool->stats().idle;
  CHECK(plans.alive() == kept);

  // cuFFT needs a work area for a large prime length.
  plans.lease({.extents = 1'000'003}).get();
  plans.runtime.drain();
  CHECK(plans.alive() == kept);

  plans.pool->trim();
  CHECK(plans.alive() == 0);
  CHECK(plans.pool->stats().bytes_idle == 0);
  CHECK(plans.runtime.held_memory().empty());
}

TEST_CASE("The least recently used plan goes first") {
  Plans plans{{.max_idle_plans = 2}};
  for (const int size : {8, 16, 8, 32, 8}) plans.lease({.extents = size}).get();
  CHECK(plans.pool->stats().misses == 3);
  plans.lease({.extents = 16}).get();
  CHECK(plans.pool->stats().misses == 4);
}

TEST_CASE_METHOD(Plans, "A plan in flight survives trimming and the end of its pool") {
  pool->warm_up(shape);
  Hold hold{first.handle()};
  const auto held = transform_on(first.handle(), 1);
  pool->trim();
  CHECK(alive() == 1);
  pool.reset();
  CHECK_FALSE(hold.timed_out());
  hold.release();
  CHECK(is_spectrum_of(held, 1));
  runtime.drain();
  CHECK(alive() == 0);
}

TEST_CASE("After warming up, a first transform waits for no held stream to load its kernels") {
  NEEDS_SIMULATOR();
  Plans plans;
  const FftShape real{.extents = length, .type = sluice::FftType::c2r, .in_place = true};
  plans.pool->warm_up(real);
  auto data = plans.runtime.enqueue([&](Context& ctx) { return ctx.zeros<float2>(real.input_size()); });
  Hold hold{plans.second.handle()};
  sluice_sim::set_hidden_synchronization();
  const auto transformed = plans.runtime.enqueue([&](Context& ctx) {
    auto& spectrum = ctx.take(data);
    ctx.fill(spectrum, {1, 2});  // With the kernel that would stage a strided input.
    plans.pool->inverse(ctx, real, spectrum);
  });
  transformed.get();
  CHECK_FALSE(hold.timed_out());
}

TEST_CASE("Neither eviction nor dropping the pool waits for the device") {
  NEEDS_SIMULATOR();
  Plans plans{{.max_idle_plans = 1}};
  plans.pool->warm_up(shape);
  sluice_sim::set_hidden_synchronization(false);  // A plan is made while a stream is held.
  Hold unfinished{plans.first.handle()};
  const auto evicting = plans.runtime.enqueue({.stream = plans.first.handle()}, [&](Context& ctx) {
    static_cast<void>(plans.pool->lease(ctx, {.extents = 8}));
  });
  Hold hold{plans.second.handle()};
  sluice_sim::set_hidden_synchronization();
  unfinished.release();
  evicting.get();
  plans.pool.reset();
  CHECK_FALSE(hold.timed_out());
  hold.release();
  plans.runtime.drain();
  CHECK(plans.alive() == 0);
}

TEST_CASE_METHOD(Plans, "The runtime's counters, trim and close reach the pool") {
  pool->warm_up(shape, 3);
  pool->warm_up(shape, 2);
  const auto all = runtime.pool_stats();
  const auto ours = std::ranges::find(all, "FFT plans", &sluice::PoolStats::name);
  REQUIRE(ours != all.end());
  CHECK(ours->idle == 3);
  runtime.trim();
  CHECK(alive() == 0);

  static_cast<void>(transform_on(first.handle(), 1));
  CHECK(runtime.close().empty());
  CHECK(alive() == 0);
  CHECK_THROWS_WITH(pool->warm_up(shape), ContainsSubstring("closed"));
}

TEST_CASE("A pool may outlive its runtime") {
  auto runtime = std::make_unique<sluice::Runtime>();
  sluice::FftPlanPool plans{*runtime};
  plans.warm_up(shape);
  runtime.reset();
  plans.trim();
  CHECK(plans.stats().idle == 0);
  CHECK_THROWS_AS(plans.warm_up(shape), sluice::Error);
}

TEST_CASE_METHOD(Plans, "Planning reclaims cached memory, and running out leaves the pool usable") {
  NEEDS_SIMULATOR();
  sluice_sim::set_memory_size(0, 100 * mebibyte);
  runtime.enqueue([](Context& ctx) { static_cast<void>(ctx.allocate<char>(90 * mebibyte)); }).get();
  lease({.extents = 40 * mebibyte / sizeof(float2)}).get();
  CHECK(pool->stats().bytes_idle == 40 * mebibyte);

  CHECK_THROWS_AS(lease({.extents = 200 * mebibyte / sizeof(float2)}).get(), sluice::OutOfMemory);
  CHECK(alive() == 0);
  CHECK(is_spectrum_of(transform_on(first.handle(), 1), 1));
}

TEST_CASE_METHOD(Plans, "A planner that runs out of memory gets one more try, with a fresh handle") {
  NEEDS_SIMULATOR();
  pool->warm_up({.extents = 8});
  sluice_sim::reset();
  sluice_sim::fail({.call = "cufftMakePlanMany64", .fft_error = CUFFT_ALLOC_FAILED});
  CHECK(is_spectrum_of(transform_on(first.handle(), 1), 1));
  CHECK(sluice_sim::calls("cufftCreate") == 2);
  CHECK(alive() == 1);

  sluice_sim::fail({.call = "cufftMakePlanMany64", .times = 2, .fft_error = CUFFT_ALLOC_FAILED});
  CHECK_THROWS_AS(lease({.extents = 8}).get(), sluice::OutOfMemory);
  CHECK(alive() == 0);
  lease({.extents = 8}).get();
}

TEST_CASE_METHOD(Plans, "After any cuFFT call has failed, the next FFT is right") {
  NEEDS_SIMULATOR();
  const std::string call = GENERATE("cufftCreate", "cufftSetAutoAllocation", "cufftMakePlanMany64",
                                    "cufftSetWorkArea", "cufftSetStream", "cufftExecZ2Z");
  CAPTURE(call);
  sluice_sim::fail({.call = call, .fft_error = CUFFT_SETUP_FAILED});
  CHECK_THROWS_WITH(transform_on(first.handle(), 1).get(),
                    ContainsSubstring("FFT of 64") && ContainsSubstring("CUFFT_SETUP_FAILED"));
  CHECK(is_spectrum_of(transform_on(first.handle(), 2), 2));
  CHECK_FALSE(sluice_sim::used_legacy_stream());
  CHECK(alive() == 1);
}

TEST_CASE_METHOD(Plans, "The errors that came with CUDA 13 are named") {
  NEEDS_SIMULATOR();
  const auto [number, name] = GENERATE(table<int, std::string>({{0x11, "CUFFT_MISSING_DEPENDENCY"},
                                                                {0x12, "CUFFT_NVRTC_FAILURE"},
                                                                {0x13, "CUFFT_NVJITLINK_FAILURE"},
                                                                {0x14, "CUFFT_NVSHMEM_FAILURE"}}));
  sluice_sim::fail({.call = "cufftMakePlanMany64", .fft_error = number});
  CHECK_THROWS_WITH(lease({.extents = 8}).get(), ContainsSubstring(name));
}

TEST_CASE_METHOD(Plans, "A device fault under cuFFT is one DeviceFault, and no plan is kept") {
  NEEDS_SIMULATOR();
  pool->warm_up(shape);
  sluice_sim::fail({.call = "cufftExecZ2Z", .error = cudaErrorIllegalAddress, .sticky = true});
  const test::Reports reports;
  for (int i = 0; i < 2; ++i) {
    const auto error = error_of(transform_on(first.handle(), 1));
    CHECK((error && error->kind() == ErrorKind::device_fault &&
           error->cuda_error() == cudaErrorIllegalAddress));
  }
  runtime.drain();
  CHECK(pool->stats().idle == 0);
  runtime.close();
  CHECK(reports.text().empty());
}

}  // namespace
}  // namespace fft_test

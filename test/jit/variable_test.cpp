#include <array>
#include <optional>
#include <vector>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include <sluice/device/devices.hpp>
#include <sluice/runtime/scoped_context.hpp>
#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "jit/answer.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::Context;
using sluice::Kernel;
using sluice::KernelCache;
using sluice::KernelSource;

// An array may have gaps, so it is not a range of values.
template <class Value>
concept Settable = requires(Kernel kernel, Context& ctx, Value value) { kernel.set(ctx, "taps", value); };
static_assert(Settable<sluice::Buffer<int>> && !Settable<sluice::Array<int, 1>>);

const std::string counter = "__device__ int calls;\n" + answer_kernel("++calls");

struct Variables {
  int next(const KernelSource& from) { return answer_of(runtime, kernels.get(0, from, "answer")); }

  template <class T>
  std::vector<T> read(const Kernel& kernel, std::string_view name, std::size_t count = 1) {
    const auto result = runtime.enqueue([&](Context& ctx) { return kernel.read<T>(ctx, name, count); });
    return {result.get().data(), result.get().data() + count};
  }

  sluice_sim::ScopedReset reset;
  TempFolder cache;
  sluice::Runtime runtime{{.devices = {0}}};
  KernelCache kernels{runtime, {.stores = stored_in(cache.path()).stores, .max_programs = 1}};
  KernelSource filter{R"(
    __constant__ short taps[4];
    namespace dsp { __device__ int gain = 1; }
    namespace { __device__ int bias; }
    __device__ double spare;
    )" + answer_kernel("dsp::gain * (taps[0] + taps[1] + taps[2] + taps[3]) + bias")};
};

TEST_CASE_METHOD(Variables, "a variable keeps its value through trims and evictions") {
  const KernelSource source =
      GENERATE(KernelSource{counter}, KernelSource{counter, {.flags = {"-arch=compute_75"}}},
               KernelSource{"__global__ void answer(int* out) { static int calls; *out = ++calls; }"},
               KernelSource{"constexpr const char* uncached = __DATE__;\n" + counter});
  const bool from_store = GENERATE(false, true);
  if (from_store) KernelCache{runtime, stored_in(cache.path())}.get(0, source, "answer");
  CHECK(next(source) == 1);
  runtime.drain();
  runtime.trim();
  CHECK(next(source) == 2);
  for (const char* other : {"10", "20"}) next(KernelSource{answer_kernel(other)});
  CHECK(kernels.stats().evictions == 1);
  runtime.drain();
  kernels.trim();
  CHECK(next(source) == 3);
  runtime.close();
  CHECK(kernels.stats().programs == 0);
}

TEST_CASE_METHOD(Variables, "a variable keeps its value when an allocation reclaims memory") {
  if (!sluice_sim::active()) SKIP("this needs the simulator");
  const KernelSource source{counter};
  CHECK(next(source) == 1);
  runtime.drain();
  CHECK_THROWS_AS(
      runtime.enqueue([](Context& ctx) { return ctx.allocate<char>(std::size_t{1} << 40U); }).get(),
      sluice::OutOfMemory);
  CHECK(next(source) == 2);
}

TEST_CASE_METHOD(Variables, "a variable keeps its value in a program that is too large for the cache") {
  KernelCache tiny{runtime, {.stores = {}, .max_bytes = 1}};
  const KernelSource source{counter};
  for (const int calls : {1, 2}) CHECK(answer_of(runtime, tiny.get(0, source, "answer")) == calls);
}

TEST_CASE_METHOD(Variables, "constants, messages and the toolkit's tables do not keep a program loaded") {
  const KernelSource source{R"(
    #include <cuda/std/limits>
    constexpr int scale = 3;
    __global__ void answer(int* out) { *out = scale * sinf(*out); printf("done"); })"};
  kernels.get(0, source, "answer");
  kernels.trim();
  CHECK(kernels.stats().programs == 0);
}

TEST_CASE_METHOD(Variables, "a cubin with no line information is kept only if it has variables") {
  if (sluice_sim::active())
    sluice_sim::fail({.call = "cudaLibraryLoadData", .times = 2, .error = cudaErrorOperatingSystem});
  for (const std::string& text : {counter, "#include <cuda/std/limits>\n" + answer_kernel("sinf(*out)")}) {
    // The simulator cannot run such a cubin, but the cache has decided before it loads one.
    const auto kernel = kernels.get_async(0, KernelSource{text, {.line_info = false}}, "answer");
    kernel.wait();
    CHECK(static_cast<bool>(kernel.status().error()) == sluice_sim::active());
  }
  kernels.trim();
  CHECK(kernels.stats().programs == 1);
}

TEST_CASE_METHOD(Variables, "variables are set and read in stream order, without waiting") {
  const Kernel kernel = kernels.get(0, filter, "answer");
  runtime.warm_up_buffers(sluice::Space::host, 3 * sizeof(int), 8);
  std::optional<sluice_sim::Hold> hold;
  const auto results = runtime.enqueue([&](Context& ctx) {
    auto out = ctx.allocate<int>(3);
    const auto on_device = ctx.upload(std::array<short, 2>{30, 40});
    hold.emplace(ctx.stream());
    std::vector<short> taps{1, 2, 3, 4};
    kernel.set(ctx, "taps", taps);
    taps.assign(4, 0);
    kernel.launch(ctx, {1, 1}, out.data());
    kernel.set(ctx, "dsp::gain", 2);
    kernel.set(ctx, "bias", 1000);
    kernel.launch(ctx, {1, 1}, out.data() + 1);
    kernel.set_from(ctx, "taps", 2, on_device);
    kernel.launch(ctx, {1, 1}, out.data() + 2);
    return ctx.download(out);
  });
  CHECK(!hold->timed_out());
  hold->release();
  CHECK(std::vector(results.get().data(), results.get().data() + 3) == std::vector{10, 1020, 1146});
  CHECK(read<short>(kernel, "taps", 4) == std::vector<short>{1, 2, 30, 40});
}

TEST_CASE_METHOD(Variables, "a variable that only the host uses keeps its value too") {
  const KernelSource source{"template <int N> __device__ int table[N];\n" + answer_kernel("0"),
                            {.names = {"&table<2>"}}};
  runtime
      .enqueue(
          [&](Context& ctx) { kernels.get(ctx, source, "answer").set(ctx, "table<2>", std::array{5, 6}); })
      .get();
  runtime.drain();
  kernels.trim();
  CHECK(read<int>(kernels.get(0, source, "answer"), "table<2>", 2) == std::vector{5, 6});
}

TEST_CASE_METHOD(Variables, "a wrong name or size of a variable is refused, and the scope can go on") {
  const Kernel kernel = kernels.get(0, filter, "answer");
  sluice::ScopedContext ctx{runtime};
  CHECK_THROWS_WITH(kernel.set(ctx, "gain", 1),
                    ContainsSubstring("no variable named 'gain'") && ContainsSubstring("dsp::gain"));
  CHECK_THROWS_WITH(kernel.set(ctx, "spare", 1.0F),
                    ContainsSubstring("spare has 8 bytes, which does not match 1 element of 4 bytes"));
  CHECK_THROWS_WITH(kernel.set(ctx, "taps", std::vector<short>(5)), ContainsSubstring("5 elements of 2"));
  CHECK_THROWS_WITH(kernel.set_from(ctx, "taps", 3, std::vector<short>(2)),
                    ContainsSubstring("from index 3"));
  CHECK_THROWS_WITH(kernel.set_from(ctx, "taps", SIZE_MAX, std::vector<short>(2)),
                    ContainsSubstring("from index"));
  CHECK_THROWS_WITH(kernel.read<double>(ctx, "bias"), ContainsSubstring("bias has 4 bytes"));
  CHECK_THROWS_WITH(Kernel{}.set(ctx, "bias", 1), ContainsSubstring("empty"));
  CHECK(*ctx.commit(kernel.read<int>(ctx, "dsp::gain")).get().data() == 1);
}

TEST_CASE("each device has its own variables") {
  const auto devices = sluice::inspect_machine().devices;
  if (devices.size() < 2 || devices[0].architecture != devices[1].architecture)
    SKIP("this needs two equal devices");
  sluice::Runtime runtime{{.devices = {0, 1}}};
  const Kernel kernel = KernelCache{runtime, {.stores = {}}}.get(0, KernelSource{counter}, "answer");
  runtime.enqueue({.device = 1}, [&](Context& ctx) { kernel.set(ctx, "calls", 10); }).get();
  CHECK(answer_of(runtime, kernel, 0) == 1);
  CHECK(answer_of(runtime, kernel, 1) == 11);
}

TEST_CASE("variables and launches go to the scope's device, whichever is current") {
  if (sluice::inspect_machine().devices.size() < 2) SKIP("needs more devices");
  sluice::Runtime runtime{{.devices = {0, 1}}};
  KernelCache kernels{runtime, {.stores = {}}};
  const Kernel kernel = kernels.get(0, KernelSource{counter}, "answer");
  const auto answer = runtime.enqueue({.device = 0}, [&](Context& ctx) {
    auto out = ctx.allocate<int>(1);
    const sluice::DeviceGuard elsewhere{1};
    kernel.set(ctx, "calls", 41);
    kernel.launch(ctx, {1, 1}, out.data());
    return ctx.download(out);
  });
  CHECK(answer.get()[0] == 42);
}

TEST_CASE_METHOD(Variables, "a variable is not set from a range that is really device memory") {
  const Kernel kernel = kernels.get(0, KernelSource{counter}, "answer");
  const auto refused = runtime.enqueue([&](Context& ctx) {
    const auto values = ctx.zeros<int>(1);
    kernel.set(ctx, "calls", std::span<const int>{values.data(), 1});
  });
  CHECK_THROWS_WITH(refused.get(), ContainsSubstring("device memory"));
}

}  // namespace
}  // namespace jit_test

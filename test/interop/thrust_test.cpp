// Thrust takes long to compile, so these tests borrow the one sort of examples/convolution.
#include <algorithm>

#include "convolution/stars.hpp"
#include "support/support.hpp"

namespace test {
namespace {

using Peaks = sluice::Buffer<stars::Peak>;

constexpr unsigned peak_count = 1500;

Peaks shuffled_peaks(Context& ctx) {
  std::vector<stars::Peak> peaks;
  peaks.reserve(peak_count);
  for (unsigned i = 0; i < peak_count; ++i) peaks.push_back({static_cast<float>(i * 7 % peak_count), i, 0});
  return ctx.upload(peaks);
}

sluice::HostBuffer<stars::Peak> ranked(Context& ctx, Dam* dam = nullptr) {
  Peaks peaks = shuffled_peaks(ctx);
  if (dam != nullptr) dam->hold(ctx.stream());
  stars::rank(ctx, peaks);
  return ctx.download(peaks);
}

TEST_CASE("a Thrust sort is queued on the scope's stream, and neither waits nor calls cudaMalloc") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  runtime.enqueue([](Context& ctx) { ranked(ctx); }).get();
  runtime.drain();
  Dam dam;
  sluice_sim::reset();
  const auto sorted = runtime.enqueue([&](Context& ctx) { return ranked(ctx, &dam); });
  CHECK(sluice_sim::calls("cudaStreamSynchronize") + sluice_sim::calls("cudaMalloc") == 0);
  CHECK(!sluice_sim::used_legacy_stream());
  dam.open();
  CHECK(sorted.get()[0].height == peak_count - 1);
  CHECK(std::ranges::is_sorted(sorted.get(), std::greater{}, &stars::Peak::height));
}

TEST_CASE("40 sorts in one scope take the memory of one") {
  // Gives the device memory that is held at the end, under a limit that has no room for a second sort's
  // scratch.
  const auto sort_repeatedly = [](int sorts, std::size_t limit) {
    sluice::Runtime runtime{{.allocator = sluice::caching_allocator(), .max_bytes = limit}};
    std::size_t in_use = 0;
    const auto sorted = runtime.enqueue([&](Context& ctx) {
      Peaks peaks = shuffled_peaks(ctx);
      for (int i = 0; i < sorts; ++i) stars::rank(ctx, peaks);
      for (const sluice::HeldMemory& held : runtime.held_memory()) in_use += held.device ? held.bytes : 0;
      return ctx.download(peaks);
    });
    CHECK(sorted.get()[0].height == peak_count - 1);
    return in_use;
  };
  constexpr std::size_t data = peak_count * sizeof(stars::Peak);
  // A merge sort's scratch is a little larger than its data.
  CHECK(sort_repeatedly(40, data * 5 / 2) == sort_repeatedly(1, data * 5 / 2));
}

}  // namespace
}  // namespace test

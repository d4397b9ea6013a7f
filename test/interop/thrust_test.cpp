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

}  // namespace
}  // namespace test

#include <cstdint>

#include "given.hpp"

namespace docs {

void give_back(float* slot);

void slices(sluice::Context& ctx, const float* pointer, std::size_t count) {
  auto all = ctx.upload(pointer, count);
  ctx.copy(all.slice(60, 4), all.slice(0, 4));  // From, to.
  ctx.fill(all.slice(4, 2), 0.5F);
}

void arrays(sluice::Context& ctx, const std::vector<std::uint8_t>& pixels) {
  auto image = ctx.allocate_pitched<std::uint8_t>(sluice::Shape{480, 640, 3}, /*row_axis=*/0);
  ctx.upload(pixels, image);

  auto corner = image.region({0, 0, 0}, {64, 64, 3});  // Its start, and its shape.
  ctx.fill(corner.select(/*axis=*/2, /*index=*/1), 255);
  sluice::Array<std::uint8_t, 3> planes = ctx.copy(image.transposed({2, 0, 1}));
}

void capture_ring(sluice::Runtime& runtime, float* slot, std::size_t count) {
  const auto samples = runtime.enqueue([&](sluice::Context& ctx) {
    return ctx.upload(ctx.adopt_host(slot, count, [](float* finished) { give_back(finished); }));
  });
}

}  // namespace docs

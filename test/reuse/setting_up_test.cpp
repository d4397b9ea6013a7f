// A pipeline's first frame compiles kernels and makes plans, which can take far longer than its work.
#include <sluice/fft.hpp>
#include <sluice/jit.hpp>

#include "reuse/fixtures.hpp"
#include "reuse/two_frames.hpp"

namespace test {
namespace {

struct SlowStore final : sluice::KernelStore {
  std::optional<std::string> load(std::string_view /*key*/) override {
    std::this_thread::sleep_for(longer_than_patience);
    return std::nullopt;
  }
  void save(std::string_view /*key*/, std::string_view /*bytes*/) override {}
};

}  // namespace

TEST_CASE("a frame is held back for as long as the oldest one waits for a kernel") {
  Runtime runtime{{.threads = 2, .max_bytes = 8 * mebibyte}};
  sluice::KernelCache cache{runtime, {.stores = {std::make_shared<SlowStore>()}}};
  std::atomic<bool> compiled{false};
  std::atomic<bool> waited{false};
  const TwoFrames frames{
      runtime,
      [&](Context& ctx) {
        static_cast<void>(cache.get(ctx, sluice::KernelSource{"__global__ void idle() {}"}, "idle"));
        compiled = true;
      },
      [&](Context& ctx) {
        touched(ctx, 3 * mebibyte);
        waited = compiled.load();
      }};
  CHECK_NOTHROW(frames.younger.get());
  CHECK(waited);
}

TEST_CASE("a frame is held back for as long as the oldest one makes a plan") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached({.threads = 2, .max_bytes = 8 * mebibyte})};
  sluice::FftPlanPool plans{runtime};
  runtime.warm_up_buffers(sluice::Space::device, 3 * mebibyte, 1);  // So that only planning can wait.
  const OwnStream other;
  Dam dam;
  dam.hold(other.get());
  std::atomic<bool> has_memory{false};
  const TwoFrames frames{runtime,
                         [&](Context& ctx) {
                           sluice_sim::set_hidden_synchronization();  // Planning now waits for the dam.
                           static_cast<void>(plans.lease(ctx, {.extents = length}));
                         },
                         [&](Context& ctx) {
                           touched(ctx, 3 * mebibyte);
                           has_memory = true;
                         }};
  std::this_thread::sleep_for(longer_than_patience);
  CHECK_FALSE(has_memory);
  dam.open();
  CHECK_NOTHROW(frames.younger.get());
}

}  // namespace test

#include <algorithm>
#include <future>

#include <fmt/core.h>

#include "stress/heap.hpp"
#include "stress/trial.hpp"

namespace stress {
namespace {

using sluice::Frame;
using sluice::Future;
using FramePipeline = sluice::Pipeline<std::uint64_t>;

void run_many_frames(std::uint64_t total) {
  constexpr std::size_t lanes = 8;
  Workshop shop{{.threads = 2}};
  std::vector<Node> nodes = every_part();
  nodes[1].mishap_odds = 20;
  Trial trial{shop, nodes, first_seed()};
  FramePipeline pipeline{*shop.runtime, trial.graph(), {.lanes = lanes}};

  const auto sink = [&](std::uint64_t index, const Future<Frame>& frame) {
    trial.check_next(frame, false);
    if (index % 64 != 0) return;
    still_alive();
    const sluice_sim::Live live = sluice_sim::live();
    const std::size_t most = std::max(
        {live.streams, live.events, live.plans, live.modules, live.allocations, live.host_allocations});
    expect(most <= 32 * lanes, fmt::format("{} handles of one kind are alive at frame {}", most, index));
  };
  std::uint64_t next = 0;
  const auto run_until = [&](std::uint64_t end) {
    pipeline.run([&] { return next < end ? std::optional{next++} : std::nullopt; }, sink);
    pipeline.drain();
    shop.runtime->drain();
    shop.runtime->trim();
    return heap_use();
  };
  const HeapUse early = run_until(total / 5);
  const HeapUse late = run_until(total);
  // The record of a stream, and a thread to wait for it, stay once they have been needed.
  expect(late.blocks <= early.blocks + 256 && late.bytes <= early.bytes + 65536,
         fmt::format("the heap grew by {} bytes in {} blocks", late.bytes - early.bytes,
                     late.blocks - early.blocks));
}

/// Ends a runtime in one of the ways that a program can, while `pending` may still be.
void end_runtime(std::unique_ptr<sluice::Runtime> runtime, const Future<Ints>& pending, Dice& dice) {
  switch (dice.below(4)) {
    case 0:
      on_threads(2, dice, [&](Dice& /*own*/) { runtime->close(); });
      break;
    case 1:
      pending.then(sluice::inline_executor(), [last = std::move(runtime)](const auto& /*ended*/) {});
      break;
    case 2:
      runtime->enqueue([&](Context& ctx) {
        static_cast<void>(combine(ctx, {}, {}, 0));
        runtime.reset();
      });
      break;
    default:
      break;
  }
}

void outlive_a_runtime(Dice& dice) {
  Workshop shop{random_runtime(dice)};
  const sluice::RuntimeLink link{*shop.runtime};
  std::vector<Node> nodes = random_nodes(dice, link.devices());
  Trial trial{shop, std::move(nodes), dice.seed()};
  FramePipeline pipeline{*shop.runtime, trial.graph(), {.lanes = 1 + dice.below(3)}};
  const sluice::StreamLease lease = shop.runtime->lease_stream(link.devices().front());
  const sluice::HostBuffer<int> pinned = shop.runtime->allocate_host<int>(length);

  const auto compute = [&](Context& ctx) { return shop.apply(ctx, Operation::fft, combine(ctx, {}, {}, 7)); };
  const Future<Ints> product = link.enqueue({}, compute);
  const auto download = [&](Context& ctx) { return ctx.download(ctx.get(product)); };
  std::vector<Future<sluice::HostBuffer<int>>> downloads{link.enqueue({}, download)};
  std::vector<Future<Frame>> frames{pipeline.submit(0)};

  auto latecomer = std::async(std::launch::async, [&] {
    return test::kind_of([&] {
      while (frames.size() < 8) {
        downloads.push_back(link.enqueue({}, download));
        frames.push_back(pipeline.submit(frames.size()));
      }
    });
  });
  end_runtime(std::move(shop.runtime), product, dice);
  constexpr auto closed = sluice::ErrorKind::closed;
  expect(latecomer.get().value_or(closed) == closed, "a late frame was refused for another reason");
  expect(test::eventually([&] { return test::kind_of([&] { link.require_usable(); }) == closed; }),
         "the runtime did not close");
  expect(test::kind_of([&] { pipeline.submit(frames.size()); }) == closed, "a closed runtime took a frame");

  for (const Future<Frame>& frame : frames) trial.check_next(frame, false);
  const Values expected = Workshop::apply(Operation::fft, combine({}, {}, 7));
  expect(same(downloads.front().get(), expected), "a pending scope has wrong values");
  for (const auto& late : downloads) {
    expect(test::kind_of(late.status()) == closed || same(late.get(), expected),
           "a late scope has wrong values");
  }
}

}  // namespace

TEST_CASE("Memory and handle counts stay flat over a long run of frames", "[stress]") {
  NEEDS_SIMULATOR();
  audit([] { run_many_frames(multiplier() > 1 ? 10'000 * multiplier() : 500); });
}

TEST_CASE("Runtimes close with work pending, and what outlives them is freed", "[stress]") {
  audit_rounds(10, [](Dice& dice) { on_threads(2, dice, outlive_a_runtime); });
}

}  // namespace stress

#include <algorithm>
#include <filesystem>
#include <iterator>

#include "channels/lines.hpp"
#include "stress/harness.hpp"
#include "stress/heap.hpp"

namespace test {
namespace {

using stress::expect;

std::ptrdiff_t thread_count() {
  return std::distance(std::filesystem::directory_iterator{"/proc/self/task"}, {});
}

/// Runs `frames` through three pipelines, of which the last is the narrowest. `make` gives an item.
template <class T>
void run_line(std::uint64_t frames, T (*make)(Context&, int)) {
  constexpr std::size_t workers = 2;
  constexpr std::size_t streams = 4;
  constexpr std::size_t capacity = 4;
  constexpr std::size_t places = 4 + 4;
  Runtime runtime{{.devices = {0}, .max_streams = streams, .threads = workers}};
  test::make(runtime, 0).wait();  // The driver starts threads of its own.
  // Only workers, a sleeper for each stream, and the thread that frees memory can be added to these.
  const std::ptrdiff_t most_threads = thread_count() + static_cast<std::ptrdiff_t>(workers + streams + 1);

  std::uint64_t arrived = 0;
  const auto sink = [&](std::uint64_t index, const Future<sluice::Frame>& frame) {
    if (frame.status().ready() && index == arrived) ++arrived;
  };
  sluice::Graph ending;
  ending.input<Future<T>>("item");
  ending.add("read", {"item"}, {}, [](Context& ctx, const Future<T>& item) { ctx.get(item); });
  sluice::Pipeline<Future<T>> last{runtime, std::move(ending), {.lanes = 1, .backlog = 0}};
  const auto second = sluice::open_channel(last, {.capacity = capacity, .sink = sink});

  sluice::Graph joining;
  joining.input<sluice::Window<T>>("window");
  joining.add("join", {"window"}, {"joined"}, [make](Context& ctx, const sluice::Window<T>& window) {
    for (const Future<T>& item : window) ctx.get(item);
    return make(ctx, 2);
  });
  joining.send("joined", second);
  sluice::Pipeline<sluice::Window<T>> middle{runtime, std::move(joining)};
  const auto first = sluice::open_channel(middle, {.size = 2, .overlap = 1}, {.capacity = capacity});

  sluice::Graph making;
  making.input<int>("value");
  making.add("make", {"value"}, {"made"}, make);
  making.send("made", first);
  sluice::Pipeline<int> source{runtime, std::move(making)};

  // The pools fill up over time, but to bounds that have nothing to do with the number of frames.
  const std::int64_t most_blocks = stress::heap_use().blocks + 1000;
  for (std::uint64_t frame = 0; frame <= frames; ++frame) {
    source.submit(1);
    if (frame % 100 != 0) continue;
    stress::still_alive();
    expect(first.stats().waiting <= capacity + 1 + places, "the first channel grew");
    expect(second.stats().waiting <= capacity + places, "the second channel grew");
    expect(stress::heap_use().blocks <= most_blocks, "the heap grew");
    expect(thread_count() <= most_threads, "threads were added");
    std::size_t held = 0;
    for (const sluice::HeldMemory& memory : runtime.held_memory()) held += memory.buffers;
    expect(held <= 5 * (capacity + places), "buffers piled up");
  }
  last.drain();
  expect(arrived == frames, fmt::format("{} of {} frames arrived", arrived, frames));
}

TEST_CASE("three joined pipelines keep flat memory and a fixed number of threads", "[stress]") {
  SECTION("with items on the host") {
    stress::audit(
        [] { run_line<int>(10'000 * stress::multiplier(), [](Context&, int value) { return value; }); });
  }
  SECTION("with buffers") {
    stress::audit([] { run_line<Ints>(1000 * stress::multiplier(), filled); });
  }
}

}  // namespace
}  // namespace test

#include <array>
#include <cstdint>
#include <set>

#include "views/support.hpp"

namespace test {
namespace {

using sluice::Shape;
using Table = sluice::Array<int, 2>;

static_assert(!std::is_copy_constructible_v<Table> &&
              std::is_copy_constructible_v<sluice::SharedArray<int, 2>>);
static_assert(
    std::is_same_v<decltype(std::declval<const Table&>().select(0, 0)), sluice::SharedArray<int, 1>>);

template <std::size_t Rank>
sluice::Array<int, Rank> numbered(Context& ctx, const Shape<Rank>& shape) {
  return as_array(ctx.upload(counting(shape.count())), shape);
}

TEST_CASE("regions, channels and transposes show the elements that NumPy's do") {
  Runtime runtime;
  CHECK(values_from(runtime, [](Context& ctx) {
          return numbered(ctx, Shape{3, 4}).region({1, 1}, {2, 2});
        }) == Values{5, 6, 9, 10});
  CHECK(values_from(runtime, [](Context& ctx) { return numbered(ctx, Shape{2, 2, 3}).select(2, 1); }) ==
        Values{1, 4, 7, 10});
  CHECK(values_from(runtime, [](Context& ctx) { return numbered(ctx, Shape{2, 3}).transposed({1, 0}); }) ==
        Values{0, 3, 1, 4, 2, 5});
  CHECK(values_from(runtime, [](Context& ctx) {
          return as_array(ctx.upload(counting(5)), Shape{2, 3}, {2, 1});
        }) == Values{0, 1, 2, 2, 3, 4});
  CHECK(values_from(runtime, [](Context& ctx) {
          return numbered(ctx, Shape{3, 4}).region({3, 4}, {0, 0});
        }).empty());
}

TEST_CASE("each row of a pitched array starts at a multiple of 256 bytes") {
  Runtime runtime;
  runtime
      .enqueue([](Context& ctx) {
        const auto volume = ctx.allocate_pitched<float>(Shape{2, 3, 65});
        CHECK(volume.strides() == Shape{384, 128, 1});
        CHECK(reinterpret_cast<std::uintptr_t>(volume.data()) % 256 == 0);
        CHECK(!volume.packed());
        CHECK(ctx.allocate_pitched<std::uint8_t>(Shape{4, 100, 3}, 0).strides() == Shape{512, 3, 1});
        CHECK(ctx.allocate_pitched<std::array<char, 3>>(Shape{4, 100}).strides() == Shape{256, 1});
        CHECK(ctx.allocate_pitched<float>(Shape{0, 7}).data() == nullptr);
      })
      .get();
}

TEST_CASE("views that interleave without sharing an element can be copied to each other") {
  Runtime runtime;
  const Values result = values_from(runtime, [](Context& ctx) {
    Table table = numbered(ctx, Shape{2, 5});
    ctx.copy(table.region({0, 0}, {2, 2}), table.region({0, 2}, {2, 2}));
    ctx.copy(table.select(1, 4), table.select(1, 0));
    return table;
  });
  CHECK(result == Values{4, 1, 0, 1, 4, 9, 6, 5, 6, 9});
}

TEST_CASE("a pinned array is indexed on the host, and uploaded from any view") {
  Runtime runtime;
  auto host = as_array(runtime.allocate_host<int>(6), Shape{2, 3});
  for (int i = 0; i < 6; ++i) host(i / 3, i % 3) = i * i;
  CHECK(values_from(runtime, [&](Context& ctx) { return ctx.upload(host.transposed({1, 0})); }) ==
        Values{0, 9, 1, 16, 4, 25});
  CHECK(std::as_const(host).select(1, 2)(1) == 25);
}

TEST_CASE("an array is fetched from another device, gaps or none") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  const auto far = runtime.enqueue(
      {.device = 1}, [](Context& ctx) { return numbered(ctx, Shape{3, 3}).region({1, 1}, {2, 2}); });
  CHECK(values_from(runtime, [&](Context& ctx) { return ctx.fetch(far); }, {.device = 0}) ==
        Values{4, 5, 7, 8});
  CHECK(values_from(runtime, [&](Context& ctx) { return ctx.copy(ctx.get_remote(far).select(0, 1)); },
                    {.device = 0}) == Values{7, 8});
}

TEST_CASE("a copy or a fill of any view is one CUDA call") {
  NEEDS_SIMULATOR();
  Runtime runtime;
  runtime
      .enqueue([](Context& ctx) {
        auto from = ctx.zeros<int>(Shape{3, 4, 5, 6});
        auto to = ctx.allocate_pitched<int>(Shape{6, 5, 4, 3});
        auto host = ctx.allocate_host<int>(to.size());
        sluice_sim::reset();
        ctx.copy(from.transposed({3, 2, 1, 0}), to);
        ctx.fill(to.select(3, 1), 7);
        CHECK(sluice_sim::calls("cudaLaunchKernel") == 2);
        ctx.download(to, host);
        CHECK(sluice_sim::calls("cudaMemcpy2DAsync") == 1);
        ctx.copy(from.select(0, 0), from.select(0, 2));
        CHECK(sluice_sim::calls("cudaMemcpyAsync") == 1);
        ctx.fill(from.transposed({1, 0, 3, 2}), 0);
        CHECK(sluice_sim::calls("cudaMemsetAsync") == 1);
        CHECK(sluice_sim::calls("cudaLaunchKernel") == 2);
      })
      .get();
}

TEST_CASE("after warming up, a first fill waits for no held stream to load its kernel") {
  NEEDS_SIMULATOR();
  Runtime runtime{{.devices = {sluice::inspect_machine().devices.size() > 2 ? 2 : 0}}};
  runtime.warm_up(2);
  auto table = runtime.enqueue([](Context& ctx) { return ctx.allocate<int>(Shape{2, 3}); });
  const sluice::StreamLease other = runtime.lease_stream(runtime.devices().front());
  const sluice_sim::Hold hold{other.handle()};
  sluice_sim::set_hidden_synchronization();
  runtime.enqueue([&](Context& ctx) { ctx.fill(ctx.take(table), 7); }).get();
  CHECK(!hold.timed_out());
}

TEST_CASE("a chain of array products reuses their memory while its stream is held") {
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  runtime.warm_up_buffers(sluice::Space::device, 64 * 64 * sizeof(int), 12);
  runtime.enqueue([](Context& ctx) { ctx.fill(ctx.allocate<int>(2), 7); }).get();
  Dam dam;
  auto table = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return ctx.zeros<int>(Shape{64, 64});
  });
  std::set<const int*> addresses;
  for (int step = 0; step < 10; ++step) {
    table = runtime.enqueue([&](Context& ctx) {
      Table next = ctx.copy(ctx.get(table).transposed({1, 0}));
      addresses.insert(next.data());
      return next;
    });
  }
  dam.open();
  CHECK(addresses.size() == 2);
}

TEST_CASE("an array that was moved from is empty, and one that was released cannot be read") {
  Runtime runtime;
  Table table;
  runtime.enqueue([&](Context& ctx) { table = numbered(ctx, Shape{2, 3}); }).get();
  Table moved = std::move(table);
  CHECK(table.shape() == Shape{0, 0});  // NOLINT(bugprone-use-after-move)
  sluice::release_buffers(moved);
  CHECK(contains(runtime.enqueue([&](Context& ctx) { return ctx.download(moved); }).status().message(),
                 "released"));
}

TEST_CASE("views and copies that do not fit are refused with their numbers") {
  Runtime runtime;
  const auto refusal = [&](auto mistake) {
    return refusal_of(runtime, [&](Context& ctx) {
      Table table = ctx.allocate<int>(Shape{4, 6});
      if constexpr (std::is_invocable_v<decltype(mistake), Table&>) {
        mistake(table);
      } else {
        mistake(ctx, table);
      }
    });
  };
  CHECK(contains(refusal([](Table& t) { return t.region({2, 1}, {3, 2}); }),
                 "a region of {3, 2} at {2, 1} reaches outside an array of {4, 6}"));
  CHECK(contains(refusal([](Table& t) { return t.region({-1, 0}, {2, 2}); }), "at {-1, 0}"));
  CHECK(contains(refusal([](Table& t) { return t.select(1, 6); }), "no index 6 on axis 1"));
  CHECK(contains(refusal([](Table& t) { return t.select(2, 0); }), "on axis 2"));
  CHECK(contains(refusal([](Table& t) { return t.transposed({1, 1}); }), "the order {1, 1}"));
  CHECK(contains(refusal([](Table& t) { return t.select(1, 0).flat(); }), "is not packed"));
  CHECK(contains(refusal([](Table& t) { return as_array(t.flat(), Shape{5, 5}); }),
                 "has 25 elements, but its buffer has 24"));
  CHECK(contains(refusal([](Table& t) { return as_array(t.flat(), Shape{4, 4}, {7, 1}); }),
                 "needs 25 elements"));
  CHECK(contains(refusal([](Table& t) { return as_array(t.flat(), Shape{2, 2}, {-6, 1}); }), "negative"));
  CHECK(contains(refusal([](Context& ctx, Table&) { return ctx.allocate<int>(Shape{-2, 3}); }), "{-2, 3}"));
  CHECK(contains(refusal([](Context& ctx, Table&) { return ctx.allocate<int>(Shape{1L << 32, 1L << 32}); }),
                 "63 bits"));
  CHECK(contains(refusal([](Context& ctx, Table&) { return ctx.allocate_pitched<int>(Shape{2, 3}, 1); }),
                 "not axis 1"));
  CHECK(contains(refusal([](Context& ctx, Table& t) { ctx.copy(t, ctx.allocate<int>(Shape{6, 4})); }),
                 "an array of {4, 6} to one of {6, 4}"));
  CHECK(contains(
      refusal([](Context& ctx, Table& t) { ctx.copy(t.select(0, 3).region({0}, {4}), t.select(1, 2)); }),
      "overlap"));
  CHECK(
      contains(refusal([](Context& ctx, Table& t) { ctx.fill(as_array(t.flat(), Shape{3, 4}, {2, 1}), 1); }),
               "strides {2, 1}, whose elements may overlap"));
}

}  // namespace
}  // namespace test

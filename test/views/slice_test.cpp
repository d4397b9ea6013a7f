#include <algorithm>
#include <array>
#include <span>

#include "views/support.hpp"

namespace test {
namespace {

static_assert(std::is_same_v<decltype(std::declval<Ints&>().slice(0, 0)), Ints>);
static_assert(std::is_same_v<decltype(std::declval<const Ints&>().slice(0, 0)), sluice::SharedBuffer<int>>);

TEST_CASE("slices are copied, filled and uploaded into, and the rest of their buffer is left alone") {
  Runtime runtime;
  const Values ramp = counting(10);
  const Values result = values_from(runtime, [&](Context& ctx) {
    Ints all = ctx.upload(ramp.data(), ramp.size());
    ctx.copy(all.slice(8, 2), all.slice(0, 2));
    ctx.fill(all.slice(2, 6).slice(1, 2), 300);
    ctx.fill(all.slice(5, 1), -1);
    ctx.upload(std::array{70, 80}, all.slice(7, 2));
    return all;
  });
  CHECK(result == Values{8, 9, 2, 300, 300, -1, 6, 70, 80, 9});
}

TEST_CASE("a download goes into part of an existing pinned buffer") {
  Runtime runtime;
  auto host = runtime.allocate_host<int>(5);
  std::ranges::fill(host, -1);
  runtime.enqueue([&](Context& ctx) { ctx.download(ctx.upload(counting(9)).slice(6, 3), host.slice(1, 3)); })
      .get();
  CHECK(std::ranges::equal(host, Values{-1, 6, 7, 8, -1}));
}

TEST_CASE("a fill takes elements of any size") {
  Runtime runtime;
  const auto check_fill = [&]<class T>(const T& value) {
    const auto host = runtime.enqueue([&](Context& ctx) {
      auto all = ctx.zeros<T>(7);
      ctx.fill(all.slice(1, 5), value);
      return ctx.download(all);
    });
    CHECK(std::ranges::equal(host.get(), std::vector<T>{{}, value, value, value, value, value, {}}));
  };
  check_fill(std::array<char, 3>{1, 2, 3});
  check_fill(std::array<double, 2>{0.5, -2});
  check_fill(std::array<int, 9>{1, 2, 3, 4, 5, 6, 7, 8, 9});
}

TEST_CASE("a slice keeps its whole buffer, as a product and in a hand-off") {
  Runtime runtime;
  auto part = runtime.enqueue([](Context& ctx) { return ctx.upload(counting(length)).slice(4, 3); });
  runtime.drain();
  CHECK(runtime.held_bytes() == bytes);
  CHECK(value_of(runtime, make(runtime, 7)) == 7);  // It would be given the memory, were that free.

  const OwnStream own;
  auto seen = runtime.allocate_host<int>(3);
  {
    const sluice::Handoff lent{runtime, std::move(part), own.get()};
    REQUIRE(cudaMemcpyAsync(seen.data(), lent->data(), lent->size_bytes(), cudaMemcpyDefault, own.get()) ==
            cudaSuccess);
  }
  runtime.drain();
  CHECK(std::ranges::equal(seen, Values{4, 5, 6}));
  CHECK(runtime.held_bytes() == 0);
}

TEST_CASE("a copy keeps both of its sides until it has run") {
  Runtime runtime;
  Ints from;
  Ints to;
  runtime
      .enqueue([&](Context& ctx) {
        from = filled(ctx, 1);
        to = filled(ctx, 2);
      })
      .get();
  Dam dam;
  const auto copied = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    ctx.copy(from, to);
  });
  const std::array addresses{from.data(), to.data()};
  from = {};
  to = {};
  const auto next = runtime.enqueue([](Context& ctx) { return ctx.allocate<int>(length).data(); });
  dam.open();
  CHECK(std::ranges::count(addresses, next.get()) == 0);
}

TEST_CASE("nested values count the allocation behind slices and arrays once") {
  Runtime runtime;
  const auto parts = runtime.enqueue([](Context& ctx) {
    Ints all = ctx.allocate<int>(100);
    return std::tuple{all.slice(10, 20).slice(5, 5), all.slice(50, 1),
                      as_array(all.slice(60, 6), sluice::Shape{2, 3})};
  });
  CHECK(sluice::device_bytes(parts.get()) == 400);
  CHECK(sluice::device_bytes(std::get<2>(parts.get())) == 400);
  std::vector<const void*> starts;
  sluice::for_each_buffer(
      parts.get(), [&](const sluice::SharedBuffer<std::byte>& whole) { starts.push_back(whole.data()); });
  CHECK(starts == std::vector<const void*>{std::get<1>(parts.get()).data() - 50});
}

TEST_CASE("a range past the end, unequal sizes and an overlap are refused with their numbers") {
  Runtime runtime;
  Ints all;
  runtime.enqueue([&](Context& ctx) { all = ctx.allocate<int>(64); }).get();
  const auto slice_error = [&](std::size_t offset, std::size_t count) {
    return message_of([&] { static_cast<void>(all.slice(offset, count)); });
  };
  CHECK(slice_error(60, 5) == "a slice of 5 elements at 60 reaches past the end of a buffer of 64");
  CHECK(contains(slice_error(65, 0), "at 65"));
  CHECK(contains(slice_error(2, SIZE_MAX), "of -1 elements"));
  CHECK(all.slice(64, 0).empty());

  CHECK(contains(refusal_of(runtime, [&](Context& ctx) { ctx.copy(all.slice(0, 4), all.slice(8, 5)); }),
                 "cannot copy 4 elements to a target of 5"));
  CHECK(contains(refusal_of(runtime, [&](Context& ctx) { ctx.upload(counting(3), all); }),
                 "3 elements to a target of 64"));
  CHECK(contains(refusal_of(runtime, [&](Context& ctx) { ctx.copy(all.slice(3, 4), all.slice(0, 4)); }),
                 "4 elements overlap, with their starts 3 apart"));

  all.release();
  CHECK(contains(slice_error(0, 0), "released"));
}

TEST_CASE("an upload from device memory or from a null pointer is refused") {
  Runtime runtime;
  CHECK(contains(refusal_of(runtime,
                            [](Context& ctx) {
                              const Ints there = filled(ctx, 1);
                              static_cast<void>(ctx.upload(std::span{there.data(), there.size()}));
                            }),
                 "which is device memory"));
  CHECK(contains(refusal_of(runtime, [](Context& ctx) { static_cast<void>(ctx.upload<int>(nullptr, 2)); }),
                 "null pointer"));
}

TEST_CASE("an upload into a buffer runs on that buffer's device") {
  NEEDS_DEVICES(2);
  Runtime runtime{{.devices = {0, 1}}};
  Ints far;
  runtime.enqueue({.device = 1}, [&](Context& ctx) { far = ctx.allocate<int>(3); }).get();
  const Values result = values_from(runtime, [&](Context& ctx) {
    ctx.upload(counting(3), far);
    return far.share();
  });
  CHECK(result == counting(3));
  CHECK(kind_of(runtime.enqueue({.device = 0}, [&](Context& ctx) { ctx.fill(far, 1); }).status()) ==
        ErrorKind::wrong_device);
}

TEST_CASE("adopted pinned memory is uploaded with no staging, and given back only after the copy") {
  Runtime runtime;
  alignas(4096) static std::array<int, 2048> ring;
  std::iota(ring.begin(), ring.end(), 0);
  std::atomic<int> returned{0};
  const auto give_back = [&](int* slot) { returned += slot == &ring[8] ? 1 : 100; };
  const auto adopt = [&](Context& ctx, std::size_t count) {
    return ctx.adopt_host(&ring[8], count, give_back);
  };
  CHECK(contains(refusal_of(runtime, [&](Context& ctx) { adopt(ctx, 4); }), "not all pinned"));
  REQUIRE(cudaHostRegister(ring.data(), 4096, cudaHostRegisterDefault) == cudaSuccess);
  CHECK(contains(refusal_of(runtime, [&](Context& ctx) { adopt(ctx, 2000); }), "not all pinned"));

  Dam dam;
  const sluice::PoolStats before = runtime.pool("pinned memory");
  const auto uploaded = runtime.enqueue([&](Context& ctx) {
    Ints target = ctx.allocate<int>(3);
    dam.hold(ctx.stream());
    ctx.upload(adopt(ctx, 4).slice(1, 3), target);
    return target;
  });
  const sluice::PoolStats after = runtime.pool("pinned memory");
  CHECK(after.hits + after.misses == before.hits + before.misses);
  CHECK(returned == 0);
  dam.open();
  CHECK(values_from(runtime, [&](Context& ctx) { return ctx.get(uploaded).share(); }) == Values{9, 10, 11});
  runtime.drain();
  CHECK(returned == 1);

  CHECK(runtime.adopt_host(&ring[8], 4, give_back)[1] == 9);
  runtime.drain();
  CHECK(returned == 2);
  CHECK(contains(message_of([&] { static_cast<void>(runtime.adopt_host(&ring[8], 2000, give_back)); }),
                 "not all pinned"));
  CHECK(cudaHostUnregister(ring.data()) == cudaSuccess);
}

}  // namespace
}  // namespace test

// When a dropped block goes to a new buffer, and when it must not.
#include <map>
#include <span>

#include <catch2/generators/catch_generators.hpp>

#include "reuse/fixtures.hpp"

namespace test {
namespace {

/// The device memory that a chain of `enqueue`s takes, in buffers, if each product is `wrap` of one buffer.
template <class Wrap, class Unwrap>
std::size_t buffers_for_chain(Wrap wrap, Unwrap unwrap, const sluice::RuntimeOptions& options = cached()) {
  Runtime runtime{options};
  Dam dam;
  auto last = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return wrap(filled(ctx, 0));
  });
  for (int i = 0; i < 3; ++i) {
    last = runtime.enqueue([&](Context& ctx) { return wrap(plus(ctx, unwrap(ctx.get(last)), 1)); });
  }
  const std::size_t buffers = taken(runtime) / bytes;
  dam.open();
  CHECK(value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(unwrap(ctx.get(last))); }).get()) ==
        3);
  return buffers;
}

const auto as_it_is = [](Ints buffer) { return buffer; };
// NOLINTNEXTLINE(bugprone-return-const-ref-from-parameter): it is given only products.
const auto itself = [](const Ints& buffer) -> const Ints& { return buffer; };

}  // namespace

TEST_CASE("a chain takes two buffers however far the host is ahead, if its products own them by value") {
  NEEDS_FREE_DRIVER();
  CHECK(buffers_for_chain(as_it_is, itself) == 2);
  CHECK(buffers_for_chain(as_it_is, itself, {.allocator = sluice::async_allocator()}) == 2);
  CHECK(buffers_for_chain([](Ints buffer) { return Pair{std::move(buffer)}; },
                          [](const Pair& pair) -> const Ints& { return pair.own; }) == 2);
  using Nest = std::map<std::string, std::optional<std::tuple<int, std::variant<int, Ints>>>>;
  const auto nest = [](Ints buffer) {
    Nest made;
    made["x"].emplace(0, std::move(buffer));
    return made;
  };
  CHECK(buffers_for_chain(
            nest, [](const Nest& in) -> const Ints& { return std::get<1>(std::get<1>(*in.at("x"))); }) == 2);
}

TEST_CASE("pointers, types that have not opted in, and the old reuse rule keep buffers until the work ends") {
  NEEDS_FREE_DRIVER();
  struct Opaque {
    Ints own;
  };
  CHECK(buffers_for_chain([](Ints buffer) { return Opaque{std::move(buffer)}; },
                          [](const Opaque& opaque) -> const Ints& { return opaque.own; }) == 4);
  CHECK(buffers_for_chain([](Ints buffer) { return Pair{{}, std::make_shared<Ints>(std::move(buffer))}; },
                          [](const Pair& pair) -> const Ints& { return *pair.borrowed; }) == 4);
  CHECK(buffers_for_chain(as_it_is, itself, cached({.reuse = sluice::Reuse::after_work_ends})) == 4);
}

TEST_CASE("a product that only refers to a buffer leaves it alone") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Ints kept;
  runtime.enqueue([&](Context& ctx) { kept = filled(ctx, 1); }).get();
  Dam dam;
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    return std::pair<Ints&, std::tuple<std::span<Ints>, Ints*>>{kept, {{&kept, 1}, &kept}};
  });
  dam.open();
  runtime.drain();
  CHECK(runtime.held_bytes() == bytes);
}

TEST_CASE("a reader's point keeps a block from the maker's stream, until that is ordered after the reader") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream maker;
  Dam dam;
  auto product =
      runtime.enqueue({.stream = maker.get()}, [](Context& ctx) { return touched(ctx, mebibyte); });
  const char* const address = product.get().data();
  const auto reader = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    // It reads through a pointer, so only the product can tell the block of this use.
    Bytes copy = ctx.allocate<char>(1);
    CHECK(cudaMemcpyAsync(copy.data(), ctx.get(product).data(), 1, cudaMemcpyDefault, ctx.stream()) ==
          cudaSuccess);
    return copy;
  });
  product = {};
  runtime.enqueue({.stream = maker.get()}, [&](Context& ctx) {
    const Bytes before = touched(ctx, mebibyte);
    CHECK(before.data() != address);
    ctx.get(reader);
    CHECK(touched(ctx, mebibyte).data() == address);
  });
  dam.open();
}

TEST_CASE("a stream that is ordered after a block's uses only through another stream may take it") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Dam dam;
  const char* address = nullptr;
  const auto first = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    address = touched(ctx, mebibyte).data();
  });
  const auto second = runtime.enqueue({.inherit = false}, [&](Context& ctx) { ctx.get(first); });
  const std::uint64_t waits = sluice_sim::calls("cudaStreamWaitEvent");
  runtime.enqueue({.inherit = false}, [&](Context& ctx) {
    ctx.get(second);
    ctx.get(first);
    CHECK(touched(ctx, mebibyte).data() == address);
  });
  CHECK(sluice_sim::calls("cudaStreamWaitEvent") == waits + 1);
  dam.open();
}

TEST_CASE("the rest of a split block keeps its points") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream held;
  const OwnStream other;
  Dam dam;
  const char* const whole = address_on(runtime, dam.hold(held.get()), 4 * mebibyte);
  const auto front = runtime.enqueue({.stream = held.get()}, [&](Context& ctx) {
    Bytes buffer = touched(ctx, 2 * mebibyte);
    CHECK(buffer.data() == whole);
    return buffer;
  });
  CHECK(address_on(runtime, other.get(), 2 * mebibyte) != whole + (2 * mebibyte));
  dam.open();
}

TEST_CASE("a joined block keeps the points of both halves") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream own;
  const OwnStream held;
  const OwnStream other;
  const char* const whole = address_on(runtime, own.get(), 4 * mebibyte);
  runtime.drain();
  Dam dam;
  auto front =
      runtime.enqueue({.stream = own.get()}, [](Context& ctx) { return touched(ctx, 2 * mebibyte); });
  front.wait();
  CHECK(address_on(runtime, dam.hold(held.get()), 2 * mebibyte) == whole + (2 * mebibyte));
  front = {};
  // Only the held stream may join the two halves. It takes three quarters, and the rest is still its own.
  const auto most = runtime.enqueue({.stream = held.get()}, [&](Context& ctx) {
    Bytes buffer = touched(ctx, 3 * mebibyte);
    CHECK(buffer.data() == whole);
    return buffer;
  });
  CHECK(address_on(runtime, other.get(), mebibyte) != whole + (3 * mebibyte));
  dam.open();
}

TEST_CASE("a failed scope's position keeps its blocks from other streams") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream other;
  Dam dam;
  const char* address = nullptr;
  const auto failed = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    address = touched(ctx, mebibyte).data();
    throw std::runtime_error{"boom"};
  });
  CHECK(failed.status().failed());
  CHECK(address_on(runtime, other.get(), mebibyte) != address);
  dam.open();
}

TEST_CASE("pinned memory waits for its uses to end, even on their own stream") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  Dam dam;
  const auto both = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    Ints ones = ctx.upload(std::vector<int>(length, 1));
    ctx.recycle();
    return sum(ctx, ones, ctx.upload(std::vector<int>(length, 10)));
  });
  dam.open();
  CHECK(value_of(runtime, both) == 11);
}

TEST_CASE("a scope reuses what it has dropped only after recycle") {
  NEEDS_FREE_DRIVER();
  const bool recycles = GENERATE(false, true);
  Runtime runtime{cached()};
  Dam dam;
  const auto last = runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    Ints x = filled(ctx, 0);
    for (int i = 0; i < 3; ++i) {
      x = plus(ctx, x, 1);
      if (recycles) ctx.recycle();
    }
    return x;
  });
  CHECK(taken(runtime) == (recycles ? 2 : 4) * bytes);
  dam.open();
  CHECK(value_of(runtime, last) == 3);
}

TEST_CASE("a recycled block is not given to another stream while the scope's work on it is pending") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream other;
  Dam dam;
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    Bytes scratch = touched(ctx, mebibyte);
    const char* const address = scratch.data();
    ctx.recycle(std::move(scratch));
    CHECK(address_on(runtime, other.get(), mebibyte) != address);
    CHECK(touched(ctx, mebibyte).data() == address);
  });
  dam.open();
}

TEST_CASE("using a new buffer on another stream waits for the earlier owners of its memory") {
  NEEDS_FREE_DRIVER();
  const bool async = GENERATE(false, true);
  Runtime runtime{async ? sluice::RuntimeOptions{.allocator = sluice::async_allocator()} : cached()};
  const OwnStream held;
  Dam dam;
  dam.hold(held.get());
  // With the stream-ordered allocator, the allocation itself is the work to wait for.
  if (!async) make(runtime, 1, {.stream = held.get()});
  Ints fresh;
  runtime.enqueue({.stream = held.get()}, [&](Context& ctx) { fresh = ctx.allocate<int>(length); });
  const auto user = runtime.enqueue([&](Context& ctx) {
    ctx.use(fresh);
    fill(ctx.stream(), fresh.data(), length, 2);
    return ctx.download(fresh);
  });
  CHECK_FALSE(user.wait_for(20ms));
  dam.open();
  CHECK(value_of(user.get()) == 2);
}

TEST_CASE("released memory is not reused until all queued work has ended, even in stream order") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream own;
  Dam dam;
  Bytes kept;
  runtime.enqueue({.stream = dam.hold(own.get())}, [&](Context& ctx) { kept = touched(ctx, mebibyte); });
  const char* const address = kept.data();
  kept.release();
  CHECK(address_on(runtime, own.get(), mebibyte) != address);
  dam.open();
}

TEST_CASE("many small buffers share a few segments, and leave the large ones whole") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  const OwnStream own;
  const char* const large = address_on(runtime, own.get(), 8 * mebibyte);
  const auto many = runtime.enqueue({.stream = own.get()}, [](Context& ctx) {
    std::vector<Bytes> buffers(2000);
    for (Bytes& buffer : buffers) buffer = ctx.allocate<char>(100);
    return buffers;
  });
  CHECK(runtime.pool("device memory").misses < 40);
  CHECK(address_on(runtime, own.get(), 8 * mebibyte) == large);
}

TEST_CASE("a scope recycles a buffer that another scope has used") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  runtime.enqueue([&](Context& ctx) {
    for (int turn = 0; turn < 10; ++turn) {
      {
        const Bytes scratch = ctx.allocate<char>(mebibyte);
        runtime.enqueue([&](Context& inner) { inner.use(scratch); }).get();
      }
      ctx.recycle();
    }
  });
  CHECK(taken(runtime) == mebibyte);
}

TEST_CASE("an idle block is found behind many that are pending on other streams") {
  NEEDS_FREE_DRIVER();
  Runtime runtime{cached()};
  constexpr std::size_t many = 40;
  runtime.warm_up_buffers(sluice::Space::device, mebibyte, 2 * many + 1);
  std::vector<Bytes> earlier;
  std::vector<Bytes> later;
  Bytes idle;
  runtime.enqueue([&](Context& ctx) { idle = ctx.allocate<char>(mebibyte); }).get();
  Dam dam;
  runtime.enqueue([&](Context& ctx) {
    dam.hold(ctx.stream());
    for (std::size_t i = 0; i < 2 * many; ++i) (i < many ? earlier : later).push_back(touched(ctx, mebibyte));
  });
  const char* const address = idle.data();
  earlier.clear();
  idle = {};
  later.clear();
  const sluice::StreamLease other = runtime.lease_stream(0);
  CHECK(address_on(runtime, other.handle(), mebibyte) == address);
  dam.open();
}

}  // namespace test

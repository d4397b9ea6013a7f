// Slices, arrays, copies, recordings, handle pools and the runtime's options.
#include <cstdint>
#include <map>
#include <utility>
#include <vector>

#include <sluice/cub.hpp>

#include "../0.1/harness.hpp"

namespace released {
namespace {

using sluice::Runtime;
using sluice::Shape;
using Ints = std::vector<int>;

const Ints six{0, 1, 2, 3, 4, 5};

/// The elements of the buffer or the array that a scope returns.
template <class Function>
Ints values_of(Runtime& runtime, Function function) {
  const auto result = runtime.enqueue([&](Context& ctx) { return ctx.download(function(ctx)); });
  return {result.get().data(), result.get().data() + result.get().size()};
}

static_assert(std::is_same_v<sluice::Array<int, 2>, sluice::BasicArray<sluice::Buffer<int>, 2>>);
static_assert(sluice::AnyArray<sluice::SharedHostArray<int, 1>> && !sluice::AnyArray<Bytes>);
static_assert(sluice::AnyData<HostBytes> && sluice::AnyData<sluice::HostArray<int, 4>> &&
              !sluice::AnyData<Ints>);
static_assert(sluice::DeviceData<sluice::SharedArray<int, 3>> && !sluice::DeviceData<HostBytes>);
static_assert(sluice::Array<int, 2>::rank == 2 && sluice::Array<int, 2>::space == sluice::Space::device);
static_assert(std::is_same_v<sluice::Array<int, 2>::value_type, int>);

CASE(a_slice_goes_wherever_a_buffer_does) {
  Runtime runtime;
  EXPECT(values_of(runtime, [](Context& ctx) {
           auto all = ctx.upload(six.data(), six.size());
           ctx.copy(all.slice(4, 2), all.slice(0, 2));
           ctx.fill(all.slice(2, 1), 9);
           ctx.upload(Ints{7}, all.slice(3, 1));
           EXPECT(kind_of([&] { static_cast<void>(all.slice(5, 2)); }) == ErrorKind::invalid_argument);
           const sluice::SharedBuffer<int> read_only = std::as_const(all).slice(0, 5);
           EXPECT(sluice::device_bytes(read_only) == all.size_bytes());
           return read_only.slice(1, 4);
         }) == Ints{5, 9, 7, 4});
}

CASE(an_array_has_views) {
  Runtime runtime;
  const auto result = runtime.enqueue([](Context& ctx) {
    sluice::Array<int, 2> image = ctx.allocate_pitched<int>(Shape{2, 3}, 0);
    EXPECT(image.shape() == Shape{2, 3} && image.shape().count() == 6 && image.size() == 6 && !image.empty());
    EXPECT(image.strides()[0] * sizeof(int) % 256 == 0 && !image.packed() && image.device() == ctx.device());
    ctx.upload(six, image);
    ctx.fill(image.select(1, 0), 8);
    ctx.copy(ctx.zeros<int>(Shape{1, 2}), image.region({1, 1}, {1, 2}));
    const sluice::SharedArray<int, 2> shared = image.share();
    ctx.use(shared);
    EXPECT(shared.data() == image.data());
    sluice::HostArray<int, 2> host = sluice::as_array(ctx.allocate_host<int>(6), Shape{3, 2});
    ctx.download(shared.transposed({1, 0}), host);
    return host;
  });
  const auto& host = result.get();
  EXPECT(host(0, 1) == 8 && host(2, 0) == 2 && host(2, 1) == 0);
  EXPECT(values_of(runtime, [&](Context& ctx) { return ctx.upload(host).flat(); }) == Ints{8, 8, 1, 0, 2, 0});
  EXPECT(values_of(runtime, [](Context& ctx) {
           auto windows = ctx.allocate<int>(Shape{2, 2});
           ctx.copy(sluice::as_array(ctx.upload(six), Shape{2, 2}, {1, 1}), windows);
           return ctx.copy(windows);
         }) == Ints{0, 1, 1, 2});
  const auto product =
      runtime.enqueue([](Context& ctx) { return sluice::as_array(ctx.upload(six), Shape{3, 2}); });
  EXPECT(values_of(runtime, [&](Context& ctx) { return ctx.fetch(product).select(0, 2); }) == Ints{4, 5});
  EXPECT(sluice::Array<int, 2>{}.empty());
}

CASE(pinned_memory_can_be_adopted) {
  Runtime runtime;
  int* memory = nullptr;
  sluice::check(cudaHostAlloc(reinterpret_cast<void**>(&memory), 2 * sizeof(int), cudaHostAllocPortable),
                "pinned memory");
  memory[0] = 3;
  memory[1] = 4;
  std::atomic<int> given_back{0};
  const auto give_back = [&](int* /*data*/) { ++given_back; };
  EXPECT(values_of(runtime, [&](Context& ctx) {
           auto both = ctx.upload(runtime.adopt_host(memory, 2, give_back));
           ctx.upload(ctx.adopt_host(memory + 1, 1, give_back), both.slice(0, 1));
           return both;
         }) == Ints{4, 4});
  EXPECT(eventually([&] { return given_back == 2; }));
  cudaFreeHost(memory);
}

CASE(recycled_memory_is_reused_within_a_scope) {
  constexpr std::size_t size = 1 << 20;
  Runtime runtime{{.allocator = sluice::caching_allocator(),
                   .max_bytes = 16 * size,
                   .reuse = sluice::Reuse::in_stream_order}};
  runtime
      .enqueue([](Context& ctx) {
        for (int i = 0; i < 32; ++i) ctx.recycle(ctx.allocate<char>(size));
        for (int i = 0; i < 32; ++i) {
          static_cast<void>(ctx.allocate<char>(size));
          ctx.recycle();
        }
      })
      .get();
  runtime.trim();
  runtime.drain();
  for (const sluice::PoolStats& pool : runtime.pool_stats()) EXPECT(pool.freeing + pool.bytes_freeing == 0);
}

CASE(an_option_keeps_memory_until_its_work_has_ended) {
  Runtime runtime{{.reuse = sluice::Reuse::after_work_ends}};
  warm_up(runtime);
  Gate gate;
  const void* dropped = nullptr;
  const auto first = runtime.enqueue([&](Context& ctx) {
    gate.shut(ctx.stream());
    dropped = filled(ctx, 1).data();
  });
  const auto second = runtime.enqueue([&](Context& ctx) {
    ctx.get(first);
    EXPECT(filled(ctx, 2).data() != dropped);
  });
  EXPECT(!second.wait_for(std::chrono::duration<double>{0.001}));
  gate.open();
  EXPECT(second.wait_for(std::chrono::hours::max()) && second.status().wait_for(std::chrono::hours::max()));
}

CASE(the_checking_mode_refuses_to_take_a_shared_buffer) {
  const auto refuses = [](const char* variable, std::optional<bool> option) {
    const Variable check{"SLUICE_CHECK", variable};
    Runtime runtime{{.observe = {.check = option}}};
    Future<Bytes> product = make(runtime, 1);
    const auto shared = product.get().share();
    return kind_of([&] { runtime.enqueue([&](Context& ctx) { ctx.take(product); }).get(); }).has_value();
  };
  EXPECT(refuses("1", {}) && refuses("0", true));
  EXPECT(!refuses(nullptr, {}) && !refuses("1", false));
}

CASE(a_scope_may_name_the_legacy_stream) {
  Runtime runtime;
  EXPECT(value_of(runtime, make(runtime, 5, {.stream = cudaStreamLegacy})) == 5);
}

struct Scaled {
  [[maybe_unused]] static constexpr bool owns_its_buffers = true;

  void visit_parts(sluice::Parts& parts) { parts(bytes); }
  Scaled copy_to_device(Context& ctx) const { return {ctx.copy(bytes), scale}; }

  Bytes bytes;
  int scale = 0;
};

CASE(a_whole_value_is_copied_to_the_device) {
  Runtime runtime;
  const auto copy = runtime.enqueue([](Context& ctx) {
    std::map<int, Scaled> value;
    value[1] = {filled(ctx, 6), 2};
    auto copied = sluice::copy_to_device(ctx, value);
    EXPECT(copied[1].scale == 2 && copied[1].bytes.data() != value[1].bytes.data());
    return std::move(copied[1].bytes);
  });
  EXPECT(value_of(runtime, copy) == 6);
}

CASE(a_recording_repeats_its_work) {
  Runtime runtime;
  sluice::Buffer<int> values;
  runtime.enqueue([&](Context& ctx) { values = ctx.upload(six); }).get();
  int calls = 0;
  const auto shift = [&](Context& ctx) {
    ++calls;
    ctx.copy(ctx.copy(values.slice(1, 5)), values.slice(0, 5));
  };
  const sluice::Recording plain{runtime, shift};
  const sluice::Recording named{runtime, sluice::RecordingOptions{.name = "shift", .device = 0}, shift};
  EXPECT(values_of(runtime, [&](Context& ctx) {
           for (const sluice::Recording& each : {plain, named, plain}) each.replay(ctx);
           EXPECT(kind_of([&] { sluice::Recording{}.replay(ctx); }).has_value());
           return values.share();
         }) == Ints{3, 4, 5, 5, 5, 5});
  EXPECT(calls == 2);
}

struct Handle {
  explicit Handle(Context& /*ctx*/, int given = 0) : tag{given} {}

  void set_stream(cudaStream_t given) { stream = given; }
  [[nodiscard]] static std::size_t bytes() { return 100; }

  int tag;
  cudaStream_t stream = nullptr;
};

CASE(a_handle_pool_lends_handles_on_the_scopes_stream) {
  Runtime runtime;
  const sluice::HandlePool<Handle>::Maker tagged = [](Context& ctx) { return Handle{ctx, 7}; };
  sluice::HandlePool<Handle> pool{
      runtime, sluice::HandlePoolOptions{.name = "mine", .max_idle_handles = 2, .max_idle_bytes = 1000},
      tagged};
  sluice::HandlePool<Handle> plain{runtime};
  pool.warm_up(5);
  runtime.drain();
  EXPECT(pool.stats().name == "mine" && pool.stats().idle == 2 && pool.stats().bytes_idle == 200);
  runtime
      .enqueue([&](Context& ctx) {
        const sluice::HandleLease<Handle> lease = pool.lease(ctx);
        const sluice::HandleLease<Handle> other = plain.lease(ctx);
        EXPECT(lease->stream == ctx.stream() && (*lease).tag == 7 && other->tag == 0);
      })
      .get();
  runtime.drain();
  pool.trim();
  EXPECT(pool.stats().idle == 0);
}

CASE(an_algorithm_in_the_style_of_cub_gets_its_scratch) {
  Runtime runtime;
  const auto result = runtime.enqueue([](Context& ctx) {
    Bytes out = filled(ctx, 0);
    sluice::call_cub(ctx, [&](void* scratch, std::size_t& bytes, cudaStream_t stream) {
      bytes = length;
      if (scratch == nullptr) return cudaSuccess;
      set_bytes(ctx, scratch, 3);
      return cudaMemcpyAsync(out.data(), scratch, length, cudaMemcpyDefault, stream);
    });
    return out;
  });
  EXPECT(value_of(runtime, result) == 3);
}

}  // namespace
}  // namespace released

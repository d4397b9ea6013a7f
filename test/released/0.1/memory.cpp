// Buffers, their lifetimes, allocators and nested values.
#include <algorithm>
#include <array>
#include <map>
#include <thread>
#include <tuple>
#include <variant>
#include <vector>

#include "harness.hpp"

namespace released {
namespace {

using sluice::Runtime;

static_assert(std::is_same_v<Bytes, sluice::BasicBuffer<unsigned char, sluice::Space::device>>);
static_assert(
    std::is_same_v<sluice::SharedHostBuffer<int>, sluice::BasicSharedBuffer<int, sluice::Space::host>>);
static_assert(std::is_same_v<Bytes::value_type, unsigned char> && HostBytes::space == sluice::Space::host);
static_assert(sluice::AnyBuffer<HostBytes> && !sluice::DeviceBuffer<HostBytes> && !sluice::AnyBuffer<int>);
static_assert(sluice::DeviceBuffer<sluice::SharedBuffer<int>> && !std::is_copy_constructible_v<Bytes>);

CASE(buffers_move_between_the_host_and_the_device) {
  Runtime runtime;
  EXPECT(Bytes{}.empty() && Bytes{}.data() == nullptr && Bytes{}.device() == -1);
  const auto result = runtime.enqueue([](Context& ctx) {
    sluice::HostBuffer<int> pinned = ctx.allocate_host<int>(2);
    std::fill(pinned.begin(), pinned.end(), 4);
    pinned[1] = 5;
    const int plain[] = {8, 9};
    const sluice::SharedBuffer<int> shared = ctx.upload(std::array{6, 7}).share();
    EXPECT(shared.size() == 2 && shared.size_bytes() == 2 * sizeof(int) && shared.device() == 0);
    return std::array{ctx.download(ctx.zeros<int>(2)), ctx.download(ctx.upload(std::vector{2, 3})),
                      ctx.download(ctx.upload(pinned)), ctx.download(ctx.copy(shared)),
                      ctx.download(ctx.upload(plain))};
  });
  std::vector<int> values;
  for (const auto& part : result.get()) values.insert(values.end(), part.begin(), part.end());
  EXPECT(values == std::vector{0, 0, 2, 3, 4, 5, 6, 7, 8, 9});

  sluice::SharedHostBuffer<int> last = result.get().back().share();
  EXPECT(last[1] == 9 && !last.released());
  last.release();
  EXPECT(last.released() && kind_of([&] { static_cast<void>(last.data()); }).has_value());
  EXPECT(result.get().back()[1] == 9);
}

CASE(a_pointer_is_good_until_the_scope_that_allocated_or_dropped_it_ends) {
  Runtime runtime;
  Bytes earlier;
  runtime.enqueue([&](Context& ctx) { earlier = filled(ctx, 1); }).get();
  runtime.drain();
  const auto result = runtime.enqueue([&](Context& ctx) {
    const unsigned char* dropped = earlier.data();
    earlier = {};
    const unsigned char* allocated = filled(ctx, 2).data();
    for (int i = 0; i < 8; ++i) filled(ctx, 3);
    std::thread{[&] { make(runtime, 4).get(); }}.join();
    std::array copies{ctx.allocate_host<unsigned char>(length), ctx.allocate_host<unsigned char>(length)};
    copy_bytes(ctx, dropped, copies[0].data());
    copy_bytes(ctx, allocated, copies[1].data());
    return copies;
  });
  EXPECT(value_of(result.get()[0]) == 1 && value_of(result.get()[1]) == 2);
}

// The first scope drops its buffers under queued work, so the second may be given the same memory.
CASE(a_buffer_allocated_in_one_scope_may_be_used_at_once_on_another_stream) {
  for (const bool shut : {false, true}) {
    Runtime runtime;
    if (shut) warm_up(runtime);
    const sluice::StreamLease first = runtime.lease_stream(0);
    const sluice::StreamLease second = runtime.lease_stream(0);
    Gate gate;
    const auto old_values = runtime.enqueue({.stream = first.handle()}, [&](Context& ctx) {
      if (shut) gate.shut(ctx.stream());
      std::array<HostBytes, 6> copies;
      for (HostBytes& copy : copies) copy = ctx.download(filled(ctx, 1));
      return copies;
    });
    std::array<Bytes, 6> fresh;
    runtime.enqueue({.stream = first.handle()}, [&](Context& ctx) {
      for (Bytes& buffer : fresh) buffer = ctx.allocate<unsigned char>(length);
    });
    const auto new_values = runtime.enqueue({.stream = second.handle()}, [&](Context& ctx) {
      std::array<HostBytes, 6> copies;
      for (std::size_t i = 0; i < fresh.size(); ++i) {
        ctx.use(fresh[i]);
        set_bytes(ctx, fresh[i].data(), 2);
        copies[i] = ctx.download(fresh[i]);
      }
      return copies;
    });
    if (shut) gate.open();
    for (const HostBytes& copy : new_values.get()) EXPECT(value_of(copy) == 2);
    for (const HostBytes& copy : old_values.get()) EXPECT(value_of(copy) == 1);
  }
}

CASE(dropping_never_disturbs_queued_work) {
  Runtime runtime;
  warm_up(runtime);
  Gate gate;
  Future<Bytes> product = make(runtime, 1);
  product.wait();
  HostBytes pinned = runtime.allocate_host<unsigned char>(length);
  std::fill(pinned.begin(), pinned.end(), 2);
  const auto read = runtime.enqueue([&](Context& ctx) {
    const Bytes& input = ctx.get(product);
    gate.shut(ctx.stream());
    return std::array{ctx.download(input), ctx.download(ctx.upload(pinned))};
  });
  product = {};
  pinned = {};
  std::vector<Future<Bytes>> others;
  others.reserve(8);
  for (int i = 0; i < 8; ++i) {
    others.push_back(
        runtime.enqueue([](Context& ctx) { return ctx.upload(std::vector<unsigned char>(length)); }));
  }
  gate.open();
  EXPECT(value_of(read.get()[0]) == 1 && value_of(read.get()[1]) == 2);
}

CASE(adopted_memory_is_given_back_once_its_work_has_ended) {
  std::atomic<int> deleted{0};
  Runtime runtime;
  warm_up(runtime);
  const OwnStream own;
  void* memory = nullptr;
  sluice::check(cudaMalloc(&memory, length), "an allocation");
  Gate gate;
  runtime.enqueue({.stream = own.handle}, [&](Context& ctx) {
    gate.shut(ctx.stream());
    Bytes adopted = ctx.adopt(static_cast<unsigned char*>(memory), length, [&](unsigned char* data) {
      cudaFree(data);
      ++deleted;
    });
    set_bytes(ctx, adopted.data(), 1);
  });
  std::this_thread::sleep_for(moment);
  EXPECT(deleted == 0);
  gate.open();
  runtime.drain();
  EXPECT(deleted == 1);
}

struct OwnAllocator : sluice::Allocator {
  explicit OwnAllocator(bool wants_cache) : with_cache{wants_cache} {}

  void* allocate(int /*device*/, std::size_t bytes, cudaStream_t /*stream*/) override {
    void* data = nullptr;
    sluice::check(cudaMalloc(&data, bytes), "an allocation");
    ++allocations;
    return data;
  }
  void deallocate(int /*device*/, void* data, std::size_t /*bytes*/) override {
    cudaFree(data);
    if (std::this_thread::get_id() == owner) ++frees_by_owner;
    ++frees;
  }
  void trim(int /*device*/) override { ++trims; }
  [[nodiscard]] bool cached() const noexcept override { return with_cache; }

  bool with_cache;
  std::thread::id owner = std::this_thread::get_id();
  std::atomic<int> allocations{0};
  std::atomic<int> frees{0};
  std::atomic<int> frees_by_owner{0};
  std::atomic<int> trims{0};
};

CASE(an_allocator_gets_memory_back_in_the_background_once_the_device_has_finished) {
  const auto allocator = std::make_shared<OwnAllocator>(false);
  Runtime runtime{{.allocator = allocator}};
  Gate gate;
  runtime.enqueue([&](Context& ctx) {
    Bytes bytes = filled(ctx, 0);
    gate.shut(ctx.stream());
    set_bytes(ctx, bytes.data(), 1);
  });
  std::this_thread::sleep_for(moment);
  EXPECT(allocator->allocations == 1 && allocator->frees == 0);
  gate.open();
  EXPECT(eventually([&] { return allocator->frees == 1; }));

  make(runtime, 2).wait();
  EXPECT(eventually([&] { return allocator->frees == 2; }));
  EXPECT(allocator->frees_by_owner == 0);
  runtime.trim();
  EXPECT(allocator->trims > 0);
}

CASE(a_cache_frees_on_the_callers_thread_only_when_asked) {
  const auto allocator = std::make_shared<OwnAllocator>(true);
  Runtime runtime{{.allocator = allocator}};
  for (const bool closing : {false, true}) {
    allocator->frees_by_owner = 0;
    for (std::size_t size = length; size <= 1 << 24; size *= 4) {
      runtime.enqueue([&](Context& ctx) { return ctx.allocate<char>(size); }).wait();
    }
    EXPECT(allocator->frees_by_owner == 0);
    runtime.drain();
    if (closing) {
      runtime.close();
    } else {
      runtime.trim();
    }
    EXPECT(allocator->allocations > 0 && allocator->frees == allocator->allocations);
  }
}

CASE(past_its_limit_a_runtime_reclaims_then_fails_and_goes_on) {
  constexpr std::size_t limit = 1 << 20;
  Runtime runtime{{.max_bytes = limit, .max_pinned_bytes = limit, .reclaim_wait = patience}};
  const auto allocate = [&](std::size_t size) {
    runtime.enqueue([&](Context& ctx) { return ctx.allocate<char>(size); }).get();
  };
  for (const std::size_t size : {limit / 2, 3 * limit / 4, limit / 8, limit}) allocate(size);
  EXPECT(kind_of([&] { allocate(2 * limit); }) == ErrorKind::out_of_memory);
  EXPECT(kind_of([&] { static_cast<void>(runtime.allocate_host<char>(2 * limit)); }) ==
         ErrorKind::out_of_memory);
  EXPECT(value_of(runtime, make(runtime, 1)) == 1);
}

std::uint64_t bytes_from_current_pool() {
  cudaMemPool_t pool = nullptr;
  std::uint64_t bytes = 0;
  sluice::check(cudaDeviceGetMemPool(&pool, 0), "the current pool");
  sluice::check(cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &bytes), "its size");
  return bytes;
}

CASE(an_allocator_is_chosen_by_option_or_by_sluice_allocator) {
  const std::map<std::string, std::shared_ptr<sluice::Allocator>> allocators{
      {"caching", sluice::caching_allocator()},
      {"async", sluice::async_allocator()},
      {"exact", sluice::exact_allocator()}};
  for (const auto& [name, allocator] : allocators) {
    for (const bool by_option : {false, true}) {
      const Variable variable{"SLUICE_ALLOCATOR", by_option ? "caching" : name.c_str()};
      Runtime runtime{{.allocator = by_option ? allocator : nullptr}};
      const std::size_t before = sluice_sim::active() ? sluice_sim::live().bytes : 0;
      const auto product = runtime.enqueue([](Context& ctx) { return ctx.zeros<unsigned char>(1001); });
      EXPECT(value_of(runtime, product) == 0);
      if (name == "async") EXPECT(bytes_from_current_pool() >= 1001);
      if (name == "exact" && sluice_sim::active()) EXPECT(sluice_sim::live().bytes == before + 1001);
    }
  }
  const Variable variable{"SLUICE_ALLOCATOR", "no such allocator"};
  EXPECT(kind_of([] { Runtime{}; }) == ErrorKind::invalid_argument);
}

CASE(held_memory_names_its_producer_and_may_outlive_the_runtime) {
  Future<Bytes> product;
  Runtime runtime;
  product = make(runtime, 1, {.name = "keeper"});
  runtime.drain();
  const sluice::HeldMemory held = runtime.held_memory().at(0);
  EXPECT(held.producer == "keeper" && held.device == 0 && held.buffers == 1 && held.bytes == length);
  EXPECT(runtime.close().at(0).producer == "keeper");
  EXPECT(product.get().size() == length);
}

struct Foreign {
  HostBytes pinned;
};

void visit_parts(Foreign& foreign, sluice::Parts& parts) { parts(foreign.pinned); }

struct Tree {
  void visit_parts(sluice::Parts& parts) { parts(own, children, mixed, foreign); }

  Bytes own;
  std::vector<std::shared_ptr<Tree>> children;
  std::tuple<std::optional<Bytes>, std::variant<int, sluice::SharedBuffer<unsigned char>>> mixed;
  Foreign foreign;
};

CASE(nested_values_are_measured_and_released_on_request) {
  Runtime runtime;
  const auto done = runtime.enqueue([](Context& ctx) {
    Tree tree;
    tree.own = filled(ctx, 1);
    tree.children.push_back(std::make_shared<Tree>());
    tree.children[0]->own = filled(ctx, 2);
    tree.mixed = {filled(ctx, 3), tree.own.share()};
    tree.foreign.pinned = ctx.allocate_host<unsigned char>(length);
    EXPECT(sluice::device_bytes(tree) == 3 * length && sluice::device_bytes(tree, 1) == 0);
    int on_device = 0;
    int on_host = 0;
    sluice::for_each_buffer(tree, [&](const sluice::SharedBuffer<std::byte>&) { ++on_device; });
    sluice::for_each_buffer(tree, [&](const sluice::SharedHostBuffer<std::byte>&) { ++on_host; });
    EXPECT(on_device == 3 && on_host == 1);

    const std::shared_ptr<Tree> child = tree.children[0];
    sluice::overwrite(tree.children, {});
    EXPECT(child->own.released() && sluice::device_bytes(tree) == 2 * length);
    sluice::release_buffers(tree);
    EXPECT(tree.own.released() && tree.foreign.pinned.released() && sluice::device_bytes(tree) == 0);
  });
  done.get();
}

}  // namespace
}  // namespace released

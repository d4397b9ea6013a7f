// The runtime, its scopes and their options.
#include <stdexcept>
#include <thread>
#include <vector>

#include "harness.hpp"

namespace released {
namespace {

using sluice::Runtime;

CASE(the_machine_and_the_runtime_list_their_devices) {
  const sluice::Machine machine = sluice::inspect_machine();
  EXPECT(machine.why_no_devices.empty() && machine.driver_version >= 12000 &&
         machine.runtime_version >= 12000);
  const sluice::DeviceInfo& first = machine.devices.at(0);
  EXPECT(first.id == 0 && !first.name.empty() && first.architecture >= 50 && first.memory_bytes > 0);

  const sluice::DeviceGuard guard{0};
  const Runtime runtime;
  EXPECT(runtime.devices() == std::vector{0} && runtime.why_no_devices().empty());
  EXPECT(runtime.executor() != nullptr);
  EXPECT(kind_of([] { Runtime{{.devices = {999}}}; }).has_value());
}

CASE(every_option_of_a_runtime_may_be_set) {
  for (const auto waiting : {sluice::Waiting::sleeping, sluice::Waiting::polling}) {
    const auto executor = std::make_shared<sluice::ThreadPool>(1);
    const sluice::RuntimeOptions options{
        .devices = {0},
        .max_streams = 2,
        .waiting = waiting,
        .executor = executor,
        .threads = 0,
        .allocator = sluice::caching_allocator(),
        .max_bytes = 1 << 20,
        .max_idle_bytes = 1 << 16,
        .max_pinned_bytes = 1 << 20,
        .max_idle_pinned_bytes = 1 << 16,
        .reclaim_wait = std::chrono::milliseconds{200},
        .observe = sluice::ObserveOptions{.profile = false, .trace = "", .nvtx = true, .synchronize = false}};
    Runtime runtime{options};
    EXPECT(runtime.executor() == executor);
    const std::vector products{make(runtime, 0), make(runtime, 1), make(runtime, 2), make(runtime, 3)};
    for (int i = 0; i < 4; ++i) EXPECT(value_of(runtime, products[i]) == i);
  }
}

CASE(the_first_consumer_takes_over_its_inputs_stream) {
  Runtime runtime{{.threads = 1}};
  warm_up(runtime);
  Gate gate;
  std::uint64_t made_on = 0;
  const auto product = runtime.enqueue({.name = "maker"}, [&](Context& ctx) {
    EXPECT(ctx.name() == "maker" && ctx.device() == 0);
    made_on = ctx.stream_id();
    gate.shut(ctx.stream());
    return filled(ctx, 5);
  });
  const auto read = [&](const sluice::ScopeOptions& options, bool inherits) {
    return runtime.enqueue(options, [&](Context& ctx) {
      const Bytes& input = ctx.get(product);
      EXPECT((ctx.stream_id() == made_on) == inherits);
      return ctx.download(input);
    });
  };
  const std::vector results{read({.inherit = false}, false),
                            read({.priority = sluice::Priority::high}, false),
                            read({.device = 0, .priority = sluice::Priority::normal}, true), read({}, false)};
  for (const auto& result : results) EXPECT(result.status().pending());
  gate.open();
  for (const auto& result : results) EXPECT(value_of(result.get()) == 5);
}

CASE(a_future_resolves_whatever_is_queued_behind_it) {
  Runtime runtime;
  warm_up(runtime);
  for (const bool committed : {false, true}) {
    Gate before;
    Gate behind;
    const auto work = [&](Context& ctx) {
      before.shut(ctx.stream());
      return filled(ctx, 1);
    };
    Future<Bytes> first;
    if (committed) {
      sluice::ScopedContext ctx{runtime};
      first = ctx.commit(work(ctx));
    } else {
      first = runtime.enqueue(work);
    }
    const Future<void> second = runtime.enqueue([&](Context& ctx) {
      ctx.get(first);
      behind.shut(ctx.stream());
    });
    before.open();
    EXPECT(first.wait_for(patience) && first.status().ready());
    EXPECT(second.status().pending());
    behind.open();
    second.get();
  }
}

CASE(a_failed_scope_fails_its_dependants_with_its_error_and_name) {
  Runtime runtime;
  const auto failed = runtime.enqueue({.name = "culprit"}, [](Context& ctx) -> Bytes {
    filled(ctx, 1);
    throw sluice::Error{ErrorKind::io, "no input"};
  });
  const auto dependant = runtime.enqueue([&](Context& ctx) { return ctx.copy(ctx.get(failed)); });
  EXPECT(kind_of([&] { dependant.get(); }) == ErrorKind::io);
  const sluice::Status status = dependant.status();
  EXPECT(status.producer() == "culprit" && status.error() == failed.status().error());
  EXPECT(value_of(runtime, make(runtime, 2)) == 2);
}

CASE(a_scoped_context_publishes_only_what_it_commits) {
  Runtime runtime;
  sluice::Status abandoned;
  {
    sluice::ScopedContext ctx{runtime, {.name = "abandoned"}};
    abandoned = ctx.status();
    filled(ctx, 1);
    EXPECT(abandoned.pending());
  }
  abandoned.wait();
  EXPECT(abandoned.failed());
  sluice::ScopedContext ctx{runtime};
  const Future<void> nothing = ctx.commit();
  EXPECT(nothing.wait_for(patience) && nothing.poll());
}

CASE(taking_a_product_follows_its_readers) {
  Runtime runtime;
  warm_up(runtime);
  Gate gate;
  Future<Bytes> product = make(runtime, 1);
  const auto read = runtime.enqueue([&](Context& ctx) {
    const Bytes& input = ctx.get(product);
    gate.shut(ctx.stream());
    return ctx.download(input);
  });
  const auto changed = runtime.enqueue([&](Context& ctx) {
    Bytes owned = std::move(ctx.take(product));
    set_bytes(ctx, owned.data(), 2);
    return owned;
  });
  gate.open();
  EXPECT(value_of(read.get()) == 1 && value_of(runtime, changed) == 2);
  EXPECT(kind_of([&] { value_of(runtime, product); }).has_value());
}

CASE(a_product_crosses_to_another_device_only_on_request) {
  const int other = sluice::inspect_machine().devices.size() > 1 ? 1 : 0;
  Runtime runtime{{.devices = other == 0 ? std::vector{0} : std::vector{0, 1}}};
  const Future<Bytes> product = make(runtime, 3, {.device = 0});
  const auto fetched = runtime.enqueue({.device = other}, [&](Context& ctx) { return ctx.fetch(product); });
  const auto copied =
      runtime.enqueue({.device = other}, [&](Context& ctx) { return ctx.copy(ctx.get_remote(product)); });
  EXPECT(fetched.get().device() == other && value_of(runtime, fetched) == 3 &&
         value_of(runtime, copied) == 3);
  if (other == 0) return;
  const auto refused = runtime.enqueue({.device = other}, [&](Context& ctx) { ctx.get(product); });
  EXPECT(kind_of([&] { refused.get(); }) == ErrorKind::wrong_device);
  int current = -1;
  EXPECT(cudaGetDevice(&current) == cudaSuccess && current == 0);
}

CASE(a_constant_is_made_once_and_can_be_replaced) {
  Runtime runtime;
  int made = 0;
  sluice::Constant<Bytes> constant{runtime, "table", [&](Context& ctx) { return filled(ctx, ++made); }};
  const auto read = [&] {
    return runtime.enqueue([&](Context& ctx) { return ctx.copy(ctx.get(constant)); });
  };
  const Future<Bytes> old = read();
  EXPECT(value_of(runtime, constant.on_device(0)) == 1 && made == 1);
  constant.replace([](Context& ctx) { return filled(ctx, 9); });
  EXPECT(value_of(runtime, read()) == 9 && value_of(runtime, old) == 1);
}

CASE(work_runs_on_a_leased_stream_or_the_applications_own) {
  Runtime runtime;
  EXPECT(!sluice::StreamLease{}.valid());
  const sluice::StreamLease lease = runtime.lease_stream(0, sluice::Priority::high);
  const OwnStream own;
  EXPECT(lease.valid());
  for (cudaStream_t stream : {lease.handle(), own.handle}) {
    const auto product = runtime.enqueue({.stream = stream}, [&](Context& ctx) {
      EXPECT(ctx.stream() == stream);
      return filled(ctx, 4);
    });
    EXPECT(value_of(runtime, product) == 4);
  }
  const auto refused = runtime.enqueue({.stream = cudaStream_t{}}, [](Context& ctx) { filled(ctx, 0); });
  EXPECT(kind_of([&] { refused.get(); }).has_value());
}

CASE(a_handoff_keeps_a_product_for_the_applications_stream) {
  Runtime runtime;
  warm_up(runtime);
  const OwnStream own;
  HostBytes result = runtime.allocate_host<unsigned char>(length);
  Gate gate;
  gate.shut(own.handle);
  {
    const sluice::Handoff lent{runtime, make(runtime, 6), own.handle};
    sluice::check(cudaMemcpyAsync(result.data(), lent->data(), (*lent).size(), cudaMemcpyDefault, own.handle),
                  "a copy");
  }
  const Future<Bytes> next = make(runtime, 7);
  gate.open();
  sluice::check(cudaStreamSynchronize(own.handle), "the copy");
  EXPECT(value_of(result) == 6 && value_of(runtime, next) == 7);
}

struct OwnCache : sluice::Resource {
  void collect(std::vector<sluice::PoolStats>& stats) const override {
    stats.push_back({.name = "own cache",
                     .device = 0,
                     .hits = 1,
                     .misses = 2,
                     .in_use = 3,
                     .idle = 4,
                     .bytes_in_use = 5,
                     .bytes_idle = 6});
  }
  void trim() override { ++trims; }
  void close() override { closed = true; }

  std::atomic<int> trims{0};
  std::atomic<bool> closed{false};
};

CASE(an_extension_takes_part_through_a_link) {
  struct Chore final : sluice::Task {
    void run() noexcept override { done = true; }
    std::atomic<bool> done{false};
  } chore;
  const auto cache = std::make_shared<OwnCache>();
  Runtime runtime;
  const sluice::RuntimeLink link{runtime};
  link.attach(cache);
  link.require_usable();
  EXPECT(!link.faulted() && link.devices() == runtime.devices() && link.executor() == runtime.executor());

  int listed = 0;
  for (const sluice::PoolStats& stats : runtime.pool_stats()) listed += stats.name == "own cache" ? 1 : 0;
  EXPECT(listed == 1);
  runtime.trim();
  EXPECT(cache->trims > 0);
  link.reclaim(0, length);
  link.defer(chore);
  runtime.drain();
  EXPECT(chore.done);
  EXPECT(value_of(runtime, link.enqueue({}, [](Context& ctx) { return filled(ctx, 8); })) == 8);

  EXPECT(runtime.close().empty() && cache->closed);
  EXPECT(kind_of([&] { link.require_usable(); }) == ErrorKind::closed);
  EXPECT(kind_of([&] { make(runtime, 0).get(); }) == ErrorKind::closed);
}

CASE(profiling_and_tracing_name_each_scope) {
  const Folder folder;
  Runtime runtime{{.observe = {.profile = true, .trace = folder.path + "/trace.json"}}};
  EXPECT(value_of(runtime, make(runtime, 1, {.name = "a maker"})) == 1);
  runtime.drain();
  const sluice::ProducerStats maker = runtime.producer_stats().at(0);
  EXPECT(maker.name == "a maker" && maker.calls == 1 && maker.failures == 0);
  EXPECT(maker.streams == 1 && maker.inherited == 0);
  EXPECT(maker.host_time.count() > 0 && maker.device_time.count() >= 0);
  EXPECT(maker.peak_bytes == length && maker.peak_pinned_bytes == 0);
  EXPECT(contains(runtime.summary(), "a maker"));
  runtime.close();
  EXPECT(contains(read_file(folder.path + "/trace.json"), "a maker"));
}

CASE(sluice_synchronize_makes_each_scope_wait_for_its_work) {
  for (const std::string value : {"0", "1"}) {
    const Variable variable{"SLUICE_SYNCHRONIZE", value.c_str()};
    Runtime runtime;
    warm_up(runtime);
    Gate gate;
    std::atomic<bool> returned{false};
    std::thread caller{[&] {
      runtime.enqueue([&](Context& ctx) { gate.shut(ctx.stream()); });
      returned = true;
    }};
    EXPECT(eventually([&] { return value == "0" ? returned.load() : gate.is_shut(); }));
    std::this_thread::sleep_for(moment);
    EXPECT(returned == (value == "0"));
    gate.open();
    caller.join();
  }
}

}  // namespace
}  // namespace released

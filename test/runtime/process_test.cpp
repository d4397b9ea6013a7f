#include <array>
#include <cstdio>
#include <cstdlib>
#include <thread>

#include <sys/wait.h>
#include <unistd.h>

#include "support/producers.hpp"

namespace {
int generation = 0;
}  // namespace

// LeakSanitizer cannot follow a fork of a process that has threads.
// NOLINTNEXTLINE(readability-identifier-naming): the name is its own
extern "C" int __lsan_is_turned_off() { return generation > 1 ? 1 : 0; }

namespace test {
namespace {

struct Ending {
  bool operator==(const Ending&) const = default;

  int status;
  std::string errors;
};

std::ostream& operator<<(std::ostream& out, const Ending& ending) {
  return out << "status " << ending.status << ", standard error '" << ending.errors << "'";
}

const Ending clean{0, ""};

/// Runs `program` as the `main` of a child with a watchdog. It ends by `exit`, as a return from `main` does.
Ending in_child(const std::function<bool()>& program) {
  std::array<int, 2> pipe_ends{};
  if (pipe(pipe_ends.data()) != 0) return {-1, "no pipe"};
  std::fflush(nullptr);
  const pid_t child = fork();
  if (child == 0) {
    ++generation;
    alarm(60);
    dup2(pipe_ends[1], STDERR_FILENO);
    bool passed = false;
    std::fputs(message_of([&] { passed = program(); }).c_str(), stderr);
    std::exit(passed ? 0 : 1);
  }
  close(pipe_ends[1]);
  std::string errors;
  for (char letter = 0; read(pipe_ends[0], &letter, 1) == 1;) errors += letter;
  close(pipe_ends[0]);
  int status = 0;
  waitpid(child, &status, 0);
  return {WIFEXITED(status) ? WEXITSTATUS(status) : -WTERMSIG(status), errors};
}

bool has_devices(std::size_t count) {
  return in_child([count] { return sluice::inspect_machine().devices.size() >= count; }) == clean;
}

}  // namespace

TEST_CASE("a child forked before first use works") {
  CHECK(in_child([] {
          Runtime runtime;
          return value_of(runtime, make(runtime, 1)) == 1;
        }) == clean);
}

TEST_CASE("SLUICE_ALLOCATOR chooses the allocator, and a misspelt one is refused") {
  CHECK(in_child([] {
          setenv("SLUICE_ALLOCATOR", "async", 1);
          Runtime runtime;
          const bool right = value_of(runtime, make(runtime, 1)) == 1;
          setenv("SLUICE_ALLOCATOR", "exakt", 1);
          return right && (!sluice_sim::active() || sluice_sim::calls("cudaMallocAsync") == 1) &&
                 contains(message_of([] { Runtime{}.drain(); }), "'exakt', but must be");
        }) == clean);
}

TEST_CASE("fetch works with peer access too") {
  if (!has_devices(2)) SKIP("needs two devices");
  CHECK(in_child([] {
          Runtime runtime{{.devices = {0, 1}}};
          int possible = 0;
          sluice::check(cudaDeviceCanAccessPeer(&possible, 0, 1), "asking for peers");
          if (possible != 0) sluice::check(cudaDeviceEnablePeerAccess(1, 0), "enabling peer access");
          const auto far = make(runtime, 5, {.device = 1});
          const auto near = runtime.enqueue([&](Context& ctx) { return ctx.fetch(far); });
          return near.get().device() == 0 && value_of(runtime, near) == 5;
        }) == clean);
}

TEST_CASE("a continuation may drop the last handle to its runtime") {
  for (const bool on_watcher : {false, true}) {
    CHECK(in_child([on_watcher] {
            auto runtime = std::make_shared<Runtime>();
            const sluice::RuntimeLink link{*runtime};
            Dam dam;
            const auto held = runtime->enqueue([&](Context& ctx) { dam.hold(ctx.stream()); });
            const auto executor = on_watcher ? sluice::inline_executor() : runtime->executor();
            const auto last =
                held.then(executor, [runtime = std::move(runtime)](const auto&) mutable { runtime.reset(); });
            dam.open();
            last.get();
            return eventually([&] { return kind_of([&] { link.require_usable(); }) == ErrorKind::closed; });
          }) == clean);
  }
}

TEST_CASE("a producer may call exit, even with a global runtime and pipeline") {
  CHECK(in_child([] {
          static Runtime runtime;
          IntGraph graph;
          graph.source("a");
          graph.node("quitter", {"a"}, [](ProduceContext&, const Wires&) -> Ints { std::exit(3); });
          static IntPipeline pipeline{runtime, std::move(graph)};
          pipeline.submit(1);
          pause();
          return false;
        }) == Ending{3, ""});
}

TEST_CASE("globals and thread-locals that outlive main end silently, with no CUDA call") {
  CHECK(in_child([] {
          static struct Witness {
            ~Witness() {
              if (sluice_sim::active() && sluice_sim::calls() != calls) std::_Exit(2);
            }
            std::uint64_t calls = 0;
          } witness;
          static sluice::SharedBuffer<int> buffer;
          static Future<Ints> future;
          thread_local Future<Ints> per_thread;
          per_thread = {};
          static Runtime runtime;
          buffer = make(runtime, 1).get().share();
          future = make(runtime, 2);
          per_thread = make(runtime, 3);
          runtime.drain();
          if (sluice_sim::active()) {
            sluice_sim::set_unloading();
            witness.calls = sluice_sim::calls();
          }
          return true;
        }) == clean);
}

TEST_CASE("a process may exit with work pending") {
  const Ending outcome = in_child([] {
    static Runtime runtime;
    static Future<Ints> last = make(runtime, 0);
    for (int i = 0; i < 20; ++i)
      last = runtime.enqueue([](Context& ctx) { return plus(ctx, ctx.get(last), 1); });
    return true;
  });
  CHECK(outcome == clean);
}

TEST_CASE("an exiting process lets the watcher leave the driver before it is torn down") {
  const Ending outcome = in_child([] {
    static struct Witness {
      ~Witness() {
        if (!hold->timed_out()) std::_Exit(2);
      }
      sluice_sim::Hold* hold = nullptr;
    } witness;
    static Runtime runtime;
    const auto held = runtime.enqueue([](Context& ctx) {
      witness.hold = new sluice_sim::Hold{ctx.stream(), std::chrono::milliseconds{500}};
    });
    return !held.wait_for(std::chrono::milliseconds{100});
  });
  CHECK(outcome == clean);
}

TEST_CASE("a child forked after first use gets a clear error and exits, and the parent is unharmed") {
  const Ending outcome = in_child([] {
    auto runtime = std::make_unique<Runtime>();
    IntGraph graph;
    graph.source("a");
    auto pipeline = std::make_unique<IntPipeline>(*runtime, std::move(graph));
    Future<Ints> product = make(*runtime, 1);
    // This thread is inside one pool's lock or another for most of the time.
    const std::jthread busy{[&](const std::stop_token& stop) {
      while (!stop.stop_requested()) static_cast<void>(runtime->pool_stats());
    }};
    for (int i = 0; i < 10; ++i) {
      const auto frame = pipeline->submit(i);
      const Ending ending = in_child([&] {
        const bool refused = contains(make(*runtime, 2).status().message(), "forked") &&
                             kind_of([&] { pipeline->submit(0); }) == ErrorKind::forked &&
                             kind_of([] { Runtime{}.drain(); }) == ErrorKind::forked;
        product = {};
        pipeline.reset();
        runtime.reset();
        return refused;
      });
      if (ending != clean) throw std::runtime_error{"the child: " + ending.errors};
      frame.get();
    }
    return value_of(*runtime, product) == 1;
  });
  CHECK(outcome == clean);
}

TEST_CASE("no device gets a context that the runtime was not asked to use") {
  if (!sluice_sim::active() || !has_devices(3)) SKIP("needs the simulator, with three devices");
  CHECK(in_child([] {
          sluice::Runtime runtime{{.devices = {1, 2}}};
          if (sluice_sim::has_context(1)) return false;
          IntGraph graph;
          graph.source("a");
          const auto result = graph.read_back("a");
          const bool right =
              IntPipeline{runtime, std::move(graph), {.lanes = 1}}.submit(4).get().get(result) == 4;
          cudaStream_t own = nullptr;
          std::jthread{[&] {
            cudaSetDevice(1);
            cudaStreamCreateWithFlags(&own, cudaStreamNonBlocking);
          }}.join();
          make(runtime, 1, {.stream = own}).get();
          runtime.close();
          return right && !sluice_sim::has_context(0) && !sluice_sim::has_context(2);
        }) == clean);
}

TEST_CASE("with no driver there are no devices, a reason, host work, and a typed error on device use") {
  if (!sluice_sim::active()) SKIP("needs the simulator's controls");
  CHECK(in_child([] {
          sluice_sim::set_driver_version(0);
          sluice::Runtime runtime;
          return runtime.devices().empty() && contains(runtime.why_no_devices(), "no NVIDIA driver") &&
                 runtime.enqueue([](Context&) { return 1; }).get() == 1 &&
                 kind_of(make(runtime, 1).status()) == ErrorKind::no_device;
        }) == clean);
}

}  // namespace test

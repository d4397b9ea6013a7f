#include "support/support.hpp"

#include <algorithm>
#include <chrono>
#include <cstdlib>
#include <list>
#include <stdexcept>
#include <thread>
#include <utility>

namespace test {

Ints filled(Context& ctx, int value) {
  Ints out = ctx.allocate<int>(length);
  fill(ctx.stream(), out.data(), length, value);
  return out;
}

Ints plus(Context& ctx, const Ints& in, int offset) {
  Ints out = ctx.allocate<int>(in.size());
  affine(ctx.stream(), in.data(), out.data(), in.size(), 1, offset);
  return out;
}

Ints sum(Context& ctx, const Ints& a, const Ints& b) {
  Ints out = ctx.allocate<int>(a.size());
  add(ctx.stream(), a.data(), b.data(), out.data(), a.size());
  return out;
}

Future<Ints> make(sluice::Runtime& runtime, int value, const sluice::ScopeOptions& options) {
  return runtime.enqueue(options, [value](Context& ctx) { return filled(ctx, value); });
}

int value_of(const sluice::HostBuffer<int>& values) {
  if (values.empty() || !std::ranges::all_of(values, [&](int value) { return value == values[0]; })) {
    throw std::runtime_error{"the elements differ"};
  }
  return values[0];
}

int value_of(sluice::Runtime& runtime, const Future<Ints>& product) {
  return value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(product)); }).get());
}

bool driver_may_wait() {
  const char* const options = std::getenv("SLUICE_SIM_OPTIONS");
  return !sluice_sim::active() || (options != nullptr && contains(options, "--hidden-sync"));
}

namespace {

void load_kernels(const sluice::Runtime& runtime) {
  for (const int device : runtime.devices()) {
    const sluice::DeviceGuard guard{device};
    const OwnStream stream;
    fill(stream.get(), nullptr, 0, 0);
    sluice_sim::Hold{stream.get()}.release();
    sluice::check(cudaStreamSynchronize(stream.get()), "loading the kernels");
  }
}

/// Warms each runtime that is alive at the same time as a dam, whichever of the two is made first.
class Warmer {
 public:
  void add(sluice::Runtime& runtime) {
    const std::scoped_lock lock{mutex_};
    cold_.push_back(&runtime);
    if (dams_ > 0) warm_all();
  }
  void remove(sluice::Runtime& runtime) {
    const std::scoped_lock lock{mutex_};
    std::erase(cold_, &runtime);
  }
  void add_dam() {
    const std::scoped_lock lock{mutex_};
    warm_all();
    ++dams_;
  }
  void remove_dam() {
    const std::scoped_lock lock{mutex_};
    --dams_;
  }

 private:
  void warm_all() {
    for (sluice::Runtime* runtime : std::exchange(cold_, {})) {
      // A runtime with a tight limit, or one that has closed, stays cold.
      kind_of([&] {
        runtime->warm_up(16);
        runtime->warm_up_buffers(sluice::Space::device, bytes, 64);
        runtime->warm_up_buffers(sluice::Space::host, bytes, 64);
      });
    }
  }

  std::mutex mutex_;
  std::list<sluice::Runtime*> cold_;  // Unlike a vector, it keeps no room that a test would take for a leak.
  int dams_ = 0;
} warmer;

}  // namespace

Runtime::Runtime(sluice::RuntimeOptions options) : sluice::Runtime{std::move(options)} {
  if (!driver_may_wait()) return;
  load_kernels(*this);
  warmer.add(*this);
}

Runtime::~Runtime() { warmer.remove(*this); }

sluice::PoolStats Runtime::pool(const std::string& name) const {
  for (sluice::PoolStats& stats : pool_stats()) {
    if (stats.name == name) return stats;
  }
  throw std::runtime_error{"no pool is named " + name};
}

std::size_t Runtime::held_bytes(sluice::Space space) const {
  std::size_t total = 0;
  for (const sluice::HeldMemory& held : held_memory()) {
    if (held.device.has_value() == (space == sluice::Space::device)) total += held.bytes;
  }
  return total;
}

Dam::Dam() { warmer.add_dam(); }

Dam::~Dam() { warmer.remove_dam(); }

cudaStream_t Dam::hold(cudaStream_t stream) {
  const std::scoped_lock lock{mutex_};
  holds_.push_back(std::make_unique<sluice_sim::Hold>(stream));
  return stream;
}

void Dam::open() {
  const std::scoped_lock lock{mutex_};
  const bool timed_out = std::ranges::any_of(holds_, [](const auto& hold) { return hold->timed_out(); });
  holds_.clear();
  if (timed_out) throw std::runtime_error{"something waited for a held stream"};
}

OwnStream::OwnStream() {
  sluice::check(cudaStreamCreateWithFlags(&stream_, cudaStreamNonBlocking), "a stream");
}

OwnStream::~OwnStream() { cudaStreamDestroy(stream_); }

struct Reports::Log {
  std::mutex mutex;
  std::string text;
};

Reports::Reports()
    : log_{std::make_shared<Log>()}, previous_{sluice::set_error_handler([log = log_](const auto& error) {
        const std::scoped_lock lock{log->mutex};
        log->text += sluice::describe(error) + '\n';
      })} {}

Reports::~Reports() { sluice::set_error_handler(previous_); }

std::string Reports::text() const {
  const std::scoped_lock lock{log_->mutex};
  return log_->text;
}

bool is_installed(const std::string& program) {
  // NOLINTNEXTLINE(bugprone-command-processor): the name is the test's own.
  return std::system(("command -v " + program + " >/dev/null").c_str()) == 0;
}

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + std::chrono::seconds{20};
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
  return true;
}

std::optional<ErrorKind> kind_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const sluice::Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

std::optional<ErrorKind> kind_of(const sluice::Status& status) {
  status.wait();
  return kind_of([&] {
    if (status.failed()) std::rethrow_exception(status.error());
  });
}

std::string message_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const std::exception& error) {
    return error.what();
  }
  return {};
}

}  // namespace test

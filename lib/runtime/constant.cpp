#include <atomic>
#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <sluice/runtime/constant.hpp>

#include "core/blocking.hpp"
#include "runtime/runtime_state.hpp"

namespace sluice::detail {
namespace {

using Maker = std::atomic<std::thread::id>;

/// Notes that this thread waits for another to make a constant. Makers that read each other's constants could
/// otherwise wait in a circle for ever.
class WaitForMaker {
 public:
  WaitForMaker(const Maker& maker, std::string_view name) : maker_{maker} {
    const std::scoped_lock lock{mutex};
    for (const WaitForMaker* wait = this; wait != nullptr; wait = wait_of(wait->maker_)) {
      if (wait->maker_ != thread_) continue;
      raise(ErrorKind::invalid_use, "the constant '{}' reads itself, directly or through other constants",
            name);
    }
    next_ = std::exchange(first, this);
  }
  ~WaitForMaker() {
    const std::scoped_lock lock{mutex};
    WaitForMaker** link = &first;
    while (*link != this) link = &(*link)->next_;
    *link = next_;
  }
  WaitForMaker(const WaitForMaker&) = delete;
  WaitForMaker& operator=(const WaitForMaker&) = delete;

 private:
  static const WaitForMaker* wait_of(std::thread::id thread) noexcept {
    const WaitForMaker* wait = first;
    while (wait != nullptr && wait->thread_ != thread) wait = wait->next_;
    return wait;
  }

  static inline constinit std::mutex mutex;
  static inline constinit WaitForMaker* first = nullptr;

  const Maker& maker_;
  std::thread::id thread_ = std::this_thread::get_id();
  WaitForMaker* next_ = nullptr;
};

}  // namespace

class ConstantBase::Copies final : public Resource {
 public:
  Copies(const Runtime& runtime, std::string_view name, Make make)
      : runtime_{runtime}, name_{name}, version_{std::make_shared<Version>(std::move(make))} {}
  ~Copies() override = default;

  FutureBase on(int device) {
    runtime_.require_usable();
    std::shared_ptr<Version> version;  // Outlives the lock: it may be the last owner of the user's closure.
    std::unique_lock lock{mutex_};
    version = version_;
    Copy& copy = version->copies[device];
    while (copy.maker != std::thread::id{}) wait_for(copy.maker, lock);
    if (copy.future.valid()) {
      ++hits_;
      return copy.future;
    }
    ++misses_;
    copy.maker = std::this_thread::get_id();
    lock.unlock();

    FutureBase future;
    const std::exception_ptr error =
        caught([&] { future = version->make(runtime_, {.name = name_, .device = device}); });
    const bool good = !error && state_of(future).published;
    // No reader takes over a constant's stream, so it keeps none.
    if (const Point end = good ? Product::of(state_of(future)).origin().point : Point{};
        end.stream != nullptr) {
      end.stream->claim.give_up(end.position);
    }

    lock.lock();
    if (good) copy.future = future;
    if (version != version_) supersede(copy);
    copy.maker = std::thread::id{};
    made_.notify_all();
    lock.unlock();
    if (error) std::rethrow_exception(error);
    return future;
  }

  void replace(Make make) {
    require_cuda_allowed();
    auto other = std::make_shared<Version>(std::move(make));
    const std::scoped_lock lock{mutex_};
    version_.swap(other);
    for (const auto& [device, copy] : other->copies) supersede(copy);
  }

  void collect(std::vector<PoolStats>& stats) const override {
    const std::scoped_lock lock{mutex_};
    PoolStats ours{.name = "constant " + name_, .hits = hits_, .misses = misses_};
    for (const auto& [device, copy] : version_->copies) ours.in_use += copy.future.valid() ? 1 : 0;
    stats.push_back(std::move(ours));
  }

  // Whether a copy is idle cannot be known, and it is made only once.
  void trim() override {}
  void close() override { replace({}); }

 private:
  struct Copy {
    FutureBase future;
    Maker maker;
  };

  struct Version {
    explicit Version(Make how) : make{std::move(how)} {}
    Make make;
    std::map<int, Copy> copies;
  };

  // Recordings that have read the copy see this.
  static void supersede(const Copy& copy) {
    if (copy.future.valid()) Product::of(state_of(copy.future)).superseded = true;
  }

  void wait_for(const Maker& maker, std::unique_lock<std::mutex>& lock) {
    const WaitForMaker waiting{maker, name_};
    const auto made = [&] { return maker == std::thread::id{}; };
    if (!this_thread.retiring) {
      blocking_wait(made_, lock, made);
    } else if (!made_.wait_for(lock, std::chrono::seconds{10}, made)) {
      // A frame on the inline executor can get here, and most makers need nothing of this thread.
      raise(
          ErrorKind::invalid_use,
          "cannot wait any longer for the constant '{}' on a thread that is completing work, which its maker "
          "might be waiting for",
          name_);
    }
  }

  RuntimeLink runtime_;
  std::string name_;
  mutable std::mutex mutex_;
  std::condition_variable made_;
  std::shared_ptr<Version> version_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

ConstantBase::ConstantBase(const Runtime& runtime, std::string_view name, Make make)
    : copies_{std::make_shared<Copies>(runtime, name, std::move(make))} {
  RuntimeLink{runtime}.attach(copies_);
}

FutureBase ConstantBase::copy_on(int device) const { return copies_->on(device); }

void ConstantBase::replace_all(Make make) { copies_->replace(std::move(make)); }

}  // namespace sluice::detail

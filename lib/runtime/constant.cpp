#include <condition_variable>
#include <map>
#include <mutex>
#include <string>
#include <thread>

#include <sluice/runtime/constant.hpp>

#include "async/cell.hpp"
#include "runtime/core.hpp"

namespace sluice::detail {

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
    if (copy.maker == std::this_thread::get_id())
      raise(ErrorKind::invalid_use, "the constant '{}' reads itself", name_);
    made_.wait(lock, [&] { return copy.maker == std::thread::id{}; });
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
    const bool good = !error && cell_of(future).published();
    // No reader takes over a constant's stream, so it keeps none.
    if (const Mark mark = good ? cell_of(future).origin().mark : Mark{}; mark.stream != nullptr) {
      mark.stream->claim.give_up(mark.position);
    }

    lock.lock();
    if (good) copy.future = future;
    copy.maker = {};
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
    std::thread::id maker;
  };

  struct Version {
    explicit Version(Make how) : make{std::move(how)} {}
    Make make;
    std::map<int, Copy> copies;
  };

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

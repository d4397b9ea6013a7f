#include <algorithm>
#include <utility>

#include <sluice/async/when_all.hpp>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

/// Follows one pending part at a time, and owns itself until the last has ended.
class Join final : private Listener, private Task {
 public:
  explicit Join(std::vector<Status> parts) : parts_{std::move(parts)} {}

  Future<void> start() noexcept {
    Future<void> result{passkey, FutureBase{resolver_.shared_state()}};
    run();
    return result;
  }

 private:
  ~Join() = default;

  // Through the executor, which keeps a long chain of joins off the stack.
  void notify() noexcept override { inline_executor()->post(*this); }

  void run() noexcept override {
    while (next_ < parts_.size()) {
      if (parts_[next_++].listen(passkey, *this)) return;
    }
    const auto failed = std::ranges::find_if(parts_, &Status::failed);
    if (failed == parts_.end()) {
      resolver_.succeed();
    } else {
      resolver_.fail(failed->error(), *failed);
    }
    delete this;
  }

  std::vector<Status> parts_;
  std::size_t next_ = 0;
  Resolver resolver_{value_type<void>};
};

}  // namespace

Future<void> join(std::vector<Status> statuses) {
  if (!std::ranges::all_of(statuses, &Status::valid))
    raise(ErrorKind::invalid_use, "when_all got an empty Status");
  return (new Join{std::move(statuses)})->start();
}

}  // namespace sluice::detail

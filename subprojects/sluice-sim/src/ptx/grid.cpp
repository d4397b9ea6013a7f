// Runs the blocks of a launch.
#include "grid.hpp"

#include <cfenv>
#include <deque>

#include "block.hpp"

namespace sluice::sim::ptx {
namespace {

// Enough for a kernel that sizes its grid to fill a device and then waits for all of it.
constexpr std::size_t max_resident_blocks = 2048;
constexpr std::uint64_t max_resident_threads = std::uint64_t{1} << 17;

// The host's rounding mode, flushing and traps must neither reach kernels nor be changed by them.
class DefaultFloatEnvironment {
 public:
  DefaultFloatEnvironment() {
    std::fegetenv(&saved_);
    std::fesetenv(FE_DFL_ENV);
  }
  DefaultFloatEnvironment(const DefaultFloatEnvironment&) = delete;
  DefaultFloatEnvironment& operator=(const DefaultFloatEnvironment&) = delete;
  ~DefaultFloatEnvironment() { std::fesetenv(&saved_); }

 private:
  std::fenv_t saved_{};
};

}  // namespace

Region GlobalMemory::find(std::uint64_t address) {
  for (const Region& region : recent_) {
    if (address - region.base < region.size) return region;
  }
  return recent_[misses_++ % recent_.size()] = memory_->resolve(address).value_or(Region{});
}

void GlobalMemory::close() {
  for (const Access access : {Access::read, Access::write, Access::atomic_read, Access::atomic_write}) {
    log(access).flush(*memory_, access);
  }
  recent_ = {};
}

/// Runs blocks one at a time, in order. A further block starts early only when all those that have
/// started are waiting, perhaps for it.
class Grid {
 public:
  Grid(const Executable& executable, LaunchConfig config) : state_{executable, std::move(config), {}, {}} {
    state_.config.parameters.resize(executable.parameter_bytes);
  }

  Progress run(Memory& memory, std::uint64_t budget) {
    if (faulted_) return Progress::faulted;
    const DefaultFloatEnvironment environment;
    state_.global.open(memory);
    Progress progress = Progress::faulted;
    try {
      progress = run_blocks(static_cast<std::int64_t>(std::clamp<std::uint64_t>(budget, 1, INT64_MAX)));
    } catch (const Faulted& faulted) {
      fault_ = faulted.fault;
      faulted_ = true;
    }
    state_.global.close();
    return progress;
  }

  [[nodiscard]] const Fault& fault() const { return fault_; }

 private:
  Progress run_blocks(std::int64_t budget) {
    while (budget > 0) {
      if (resident_.empty() && !admit()) return Progress::finished;
      const std::uint64_t effects = state_.effects;
      const Progress progress = resident_.front()->run(budget);
      waiting_ = progress == Progress::spinning && effects == state_.effects ? waiting_ + 1 : 0;
      if (progress == Progress::finished && start_next(*resident_.front())) continue;
      if (progress != Progress::finished) resident_.push_back(std::move(resident_.front()));
      resident_.pop_front();
      if (waiting_ != 0 && waiting_ >= resident_.size()) {
        waiting_ = 0;
        if (!admit()) return Progress::spinning;
      }
    }
    return resident_.empty() && started_ == volume(state_.config.grid) ? Progress::finished
                                                                       : Progress::yielded;
  }

  bool start_next(Block& block) {
    if (started_ == volume(state_.config.grid)) return false;
    block.start(position_in(state_.config.grid, started_++));
    return true;
  }

  // Doubles the resident blocks, so that filling the device takes few rounds of waiting.
  bool admit() {
    const std::size_t before = resident_.size();
    const std::size_t limit = std::min({std::max<std::size_t>(2 * before, 1), max_resident_blocks,
                                        max_resident_threads / volume(state_.config.block)});
    while (resident_.size() < limit && started_ < volume(state_.config.grid)) {
      start_next(*resident_.emplace_back(std::make_unique<Block>(state_)));
    }
    return resident_.size() > before;
  }

  GridState state_;
  std::deque<std::unique_ptr<Block>> resident_;
  std::uint64_t started_ = 0;
  std::size_t waiting_ = 0;  // Blocks in a row that did nothing but wait.
  Fault fault_;
  bool faulted_ = false;
};

// Every Kernel that a module hands out is an Executable.
Launch::Launch(const Module& /*module*/, const Kernel& kernel, LaunchConfig config)
    : grid_{std::make_unique<Grid>(static_cast<const Executable&>(kernel), std::move(config))} {}

Launch::~Launch() = default;

Progress Launch::run(Memory& memory, std::uint64_t budget) { return grid_->run(memory, budget); }

const Fault& Launch::fault() const { return grid_->fault(); }

}  // namespace sluice::sim::ptx

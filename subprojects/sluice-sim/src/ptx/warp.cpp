// Divergence, reconvergence and the loop that runs instructions.
#include "warp.hpp"

#include <utility>

namespace sluice::sim::ptx {
namespace {

// More than a compare-and-swap loop takes to serve every lane, so that one keeps its warp together.
constexpr unsigned polls_that_make_a_wait = 64;
// Instructions that one path may run while others stand still, even if it does not look idle.
constexpr std::int64_t longest_turn = 1 << 16;
// A shorter sleep has passed by the time that the next few instructions have been interpreted.
constexpr std::chrono::microseconds shortest_sleep{10};
constexpr std::chrono::milliseconds longest_sleep{1};

}  // namespace

Warp::Warp(GridState& grid, BlockState& block, unsigned index)
    : grid_{&grid}, block_{&block}, index_{index}, constants_{grid.executable.constants.data()} {
  for (unsigned lane = 0; lane < warp_size; ++lane) {
    const unsigned linear = (index * warp_size) + lane;
    if (linear >= volume(grid.config.block)) break;
    const Dim3 thread = position_in(grid.config.block, linear);
    thread_index_[0][lane] = thread.x;
    thread_index_[1][lane] = thread.y;
    thread_index_[2][lane] = thread.z;
    present_ |= 1U << lane;
  }
  root_ = std::make_shared<Frame>(Frame{grid.executable.functions[grid.executable.entry].get(), nullptr});
}

void Warp::start() {
  alive_ = present_;
  paths_.push_back({root_->function->code.data(), alive_, root_});
  idle_polls_ = 0;
  wake_.reset();
}

Progress Warp::run(std::int64_t& budget) {
  if (wake_ && Clock::now() < *wake_) return Progress::spinning;
  wake_.reset();
  if (registers_.empty()) borrow_registers();
  while (alive_ != 0) {
    if (arrival || budget <= 0) return Progress::yielded;
    if (!choose_path()) {
      if (arrival) continue;
      for (Path& path : paths_) path.deferred = false;
      return std::exchange(busy_, false) ? Progress::yielded : Progress::spinning;
    }
    const std::int64_t steps = run_path();
    budget -= steps;
    diverged_for_ = paths_.size() > 1 ? diverged_for_ + steps : 0;
    const bool idle = wake_ || idle_polls_ >= polls_that_make_a_wait;
    if (alive_ != 0 && (idle || diverged_for_ > longest_turn)) {
      paths_.back().deferred = true;
      busy_ = busy_ || !idle;
      diverged_for_ = idle_polls_ = 0;
    }
  }
  grid_->spare_registers.push_back(std::exchange(registers_, {}));
  return Progress::finished;
}

// Moves the path to run to the back. False if every path that could run is deferred.
bool Warp::choose_path() {
  meeting_point_ = nullptr;
  if (paths_.size() == 1 && !paths_[0].gathering) return !paths_[0].deferred;
  release_gathered();
  if (arrival) return false;

  const auto rank = [](const Path& path) {
    return std::tuple{path.gathering, path.deferred, ~path.frame->depth,
                      std::bit_cast<std::uintptr_t>(path.next)};
  };
  std::swap(*std::ranges::min_element(paths_, {}, rank), paths_.back());
  if (paths_.back().gathering) {
    fail(first_lane(paths_.back().mask), Fault::Kind::deadlock,
         "lanes of a warp wait at a barrier, shuffle or vote for lanes that never come to a matching one");
  }
  for (std::size_t i = paths_.size() - 1; i-- > 0;) {
    const Path& other = paths_[i];
    Path& chosen = paths_.back();
    if (other.gathering || other.frame != chosen.frame || other.next < chosen.next) continue;
    if (other.next == chosen.next) {
      chosen.mask |= other.mask;
      paths_.erase(paths_.begin() + static_cast<std::ptrdiff_t>(i));
    } else if (meeting_point_ == nullptr || other.next < meeting_point_) {
      meeting_point_ = other.next;
    }
  }
  return !paths_.back().deferred;
}

// Runs straight on to a change of flow or to where another path stands, and counts the steps.
std::int64_t Warp::run_path() {
  Path& path = paths_.back();
  enter(*path.frame);
  const Instruction* const first = path.next;
  const Mask lanes = path.mask;
  for (const Instruction* instruction = first; instruction != meeting_point_; ++instruction) {
    const Mask mask = instruction->guard.index == sink.index ? lanes : guarded(*instruction, lanes);
    if (mask == 0) continue;
    if (instruction->flow == Flow::next) {
      instruction->run(*this, *instruction, mask);
      continue;
    }
    path.next = instruction + 1;
    steer(*instruction, mask);
    return instruction + 1 - first;
  }
  path.next = meeting_point_;
  return meeting_point_ - first;
}

Mask Warp::guarded(const Instruction& instruction, Mask mask) const {
  const Row& guard = row(instruction.guard);
  static constexpr auto lane_bits = [] {
    std::array<Mask, warp_size> bits{};
    for (unsigned lane = 0; lane < warp_size; ++lane) bits[lane] = 1U << lane;
    return bits;
  }();
  Mask set = 0;
  for (unsigned lane = 0; lane < warp_size; ++lane)
    set |= (0 - static_cast<Mask>(guard[lane] & 1U)) & lane_bits[lane];
  return mask & (instruction.guard_negated ? ~set : set);
}

// Makes `mask`, a part of the running path, the running path.
Warp::Path& Warp::split(Mask mask) {
  if (paths_.back().mask != mask) {
    Path part = paths_.back();
    part.mask = mask;
    paths_.back().mask &= ~mask;
    paths_.push_back(std::move(part));
  }
  return paths_.back();
}

void Warp::steer(const Instruction& instruction, Mask mask) {
  Path& path = split(mask);
  if (instruction.flow == Flow::branch) {
    path.next = &frame_->function->code[instruction.immediate];
  } else if (instruction.flow == Flow::collective) {
    gather(instruction);
  } else if (instruction.flow == Flow::call) {
    call(instruction);
  } else if (instruction.flow == Flow::leave && frame_->caller) {
    leave();
  } else {
    alive_ &= ~mask;
    paths_.pop_back();
    ++grid_->effects;
  }
}

void Warp::gather(const Instruction& instruction) {
  Path& path = paths_.back();
  const Row& members = row(instruction.operands[1]);
  const Row& values = row(instruction.operands[2]);
  Mask needed = 0;
  if (path.mask == alive_) {
    exchange = values;
  } else {
    for_each_lane(path.mask, [&](unsigned lane) {
      exchange[lane] = values[lane];
      members_[lane] = static_cast<Mask>(members[lane]);
      needed |= members_[lane];
    });
  }
  path.gathering = (needed & alive_ & ~path.mask) != 0;
  if (!path.gathering) instruction.run(*this, instruction, path.mask);
}

// Lanes may meet at different instructions, provided that the kind and the mask are the same.
void Warp::release_gathered() {
  std::array<Handler, warp_size> kinds{};
  Mask gathering = 0;
  for (const Path& path : paths_) {
    if (!path.gathering) continue;
    gathering |= path.mask;
    for_each_lane(path.mask, [&](unsigned lane) { kinds[lane] = path.next[-1].run; });
  }
  Mask ready = 0;
  for_each_lane(gathering, [&](unsigned lane) {
    const Mask members = members_[lane] & alive_;
    if ((members & ~gathering) != 0) return;
    bool matched = true;
    for_each_lane(members, [&](unsigned other) {
      matched = matched && kinds[other] == kinds[lane] && (members_[other] & alive_) == members;
    });
    if (matched) ready |= 1U << lane;
  });
  for (std::size_t i = paths_.size(); ready != 0 && i-- > 0;) {
    const Mask mask = paths_[i].mask & ready;
    if (mask == 0) continue;
    std::swap(paths_[i], paths_.back());
    Path& path = split(mask);
    path.gathering = false;
    enter(*path.frame);
    path.next[-1].run(*this, path.next[-1], mask);
  }
}

void Warp::enter(const Frame& frame) {
  frame_ = &frame;
  window_ = &registers_[frame.register_base];
}

void Warp::write(Slot slot, Mask mask, const Row& values) {
  Row& row = target(slot);
  if (mask == all_lanes) {
    row = values;
    return;
  }
  for_each_lane(mask, [&](unsigned lane) { row[lane] = values[lane]; });
}

void Warp::broadcast(Slot slot, Mask mask, std::uint64_t value) {
  Row& row = target(slot);
  if (mask == all_lanes) return row.fill(value);
  for_each_lane(mask, [&](unsigned lane) { row[lane] = value; });
}

void Warp::note_poll(std::uint64_t address) {
  if (std::exchange(effects_seen_, grid_->effects) != grid_->effects) idle_polls_ = 0;
  if (std::ranges::find(polled_, address) != polled_.end()) {
    ++idle_polls_;
  } else {
    polled_[polled_count_++ % polled_.size()] = address;
    idle_polls_ = 0;
  }
}

void Warp::sleep(std::chrono::nanoseconds duration) {
  if (duration < shortest_sleep) return note_poll(0);
  wake_ = Clock::now() + std::min<std::chrono::nanoseconds>(duration, longest_sleep);
}

void Warp::fail(unsigned lane, Fault fault) const {
  fault.block = block_->index;
  const auto along = [&](unsigned axis) { return static_cast<unsigned>(thread_index_[axis][lane]); };
  fault.thread = {along(0), along(1), along(2)};
  throw Faulted{std::move(fault)};
}

void Warp::fail(unsigned lane, Fault::Kind kind, std::string message) const {
  Fault fault;
  fault.kind = kind;
  fault.message = std::move(message);
  fail(lane, std::move(fault));
}

}  // namespace sluice::sim::ptx

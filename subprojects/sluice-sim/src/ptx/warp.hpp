#pragma once

#include <optional>

#include "grid.hpp"

namespace sluice::sim::ptx {

inline constexpr unsigned barrier_count = 16;

/// Thrown to end a launch.
struct Faulted : std::exception {
  explicit Faulted(Fault cause) : fault{std::move(cause)} {}
  Fault fault;
};

/// One call of a function by some lanes. The frames of other lanes may use the same rows.
struct Frame {
  const Function* function = nullptr;
  std::shared_ptr<const Frame> caller;
  const Instruction* call = nullptr;
  std::size_t register_base = 0;
  std::size_t local_base = 0;
  unsigned depth = 0;
};

/// How the threads at a barrier voted.
struct Tally {
  unsigned yes = 0;
  unsigned no = 0;
};

struct Arrival {
  unsigned barrier = 0;
  unsigned warps = 0;  ///< 0 for the whole block.
  bool waits = true;
  Tally tally;
};

constexpr std::uint64_t window_of(Space space) {
  if (space == Space::shared) return shared_window;
  return space == Space::local ? local_window : 0;
}

/// Thirty-two threads. Lanes that branch apart become separate paths; the one furthest behind runs
/// first, so that they meet again, unless it seems to be waiting for the others.
class Warp {
 public:
  Warp(GridState& grid, BlockState& block, unsigned index);

  void start();
  /// Runs until the warp ends, waits, sets `arrival` or has used `budget`. Throws Faulted.
  Progress run(std::int64_t& budget);

  [[nodiscard]] GridState& grid() const { return *grid_; }
  [[nodiscard]] BlockState& block() const { return *block_; }
  [[nodiscard]] unsigned index() const { return index_; }
  [[nodiscard]] const Row& thread_index(unsigned axis) const { return thread_index_[axis]; }
  [[nodiscard]] Mask alive() const { return alive_; }
  [[nodiscard]] const Frame& frame() const { return *frame_; }
  /// The stack of one lane, up to the end of the running frame.
  std::span<std::byte> stack(unsigned lane) {
    return {stacks_[lane].data(), frame_->local_base + frame_->function->frame_bytes};
  }

  [[nodiscard]] const Row& row(Slot slot) const {
    return (slot.constant != 0 ? constants_ : window_)[slot.index];
  }
  Row& target(Slot slot) { return window_[slot.index]; }
  void write(Slot slot, Mask mask, const Row& values);
  void broadcast(Slot slot, Mask mask, std::uint64_t value);

  /// Notes a read of something that only others can change. Many of the same make a wait.
  void note_poll(std::uint64_t address);
  void sleep(std::chrono::nanoseconds duration);

  [[noreturn]] void fail(unsigned lane, Fault fault) const;
  [[noreturn]] void fail(unsigned lane, Fault::Kind kind, std::string message) const;

  Row exchange{};                  ///< What each lane brought to its collective instruction.
  std::optional<Arrival> arrival;  ///< Set while the warp is at a barrier.
  Tally tally;                     ///< Of the last barrier it passed.

 private:
  struct Path {
    const Instruction* next = nullptr;
    Mask mask = 0;
    std::shared_ptr<const Frame> frame;
    bool gathering = false;  ///< Waits at a collective instruction for other lanes.
    bool deferred = false;   ///< Lets the other paths run first.
  };

  // warp.cpp
  bool choose_path();
  std::int64_t run_path();
  void steer(const Instruction& instruction, Mask mask);
  void gather(const Instruction& instruction);
  void release_gathered();
  void enter(const Frame& frame);
  [[nodiscard]] Mask guarded(const Instruction& instruction, Mask mask) const;
  Path& split(Mask mask);

  // calls.cpp
  void borrow_registers();
  void call(const Instruction& instruction);
  void leave();
  void make_room(const Frame& frame, Mask mask);
  void copy_values(Mask mask, const std::vector<Parameter>& from, std::size_t from_base,
                   const std::vector<Parameter>& to, std::size_t to_base);

  std::array<Row, 3> thread_index_{};
  GridState* grid_;
  BlockState* block_;
  unsigned index_;
  Mask present_ = 0;
  Mask alive_ = 0;
  std::array<Mask, warp_size> members_{};  // Whom each gathering lane waits for.
  std::vector<Row> registers_;
  std::array<std::vector<std::byte>, warp_size> stacks_;
  std::shared_ptr<const Frame> root_;
  std::vector<Path> paths_;  // The last is the one running.
  const Instruction* meeting_point_ = nullptr;
  const Frame* frame_ = nullptr;
  Row* window_ = nullptr;
  const Row* constants_;

  std::array<std::uint64_t, 8> polled_{};
  std::size_t polled_count_ = 0;
  std::uint64_t effects_seen_ = 0;
  unsigned idle_polls_ = 0;
  std::int64_t diverged_for_ = 0;
  bool busy_ = false;  // A path was deferred for running long, not for waiting.
  std::optional<Clock::time_point> wake_;
};

}  // namespace sluice::sim::ptx

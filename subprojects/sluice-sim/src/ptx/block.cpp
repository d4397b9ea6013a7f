#include "block.hpp"

namespace sluice::sim::ptx {

Block::Block(GridState& grid) {
  state_.shared.resize(grid.config.dynamic_shared_bytes == 0
                           ? grid.executable.static_shared_bytes
                           : grid.executable.dynamic_shared_offset + grid.config.dynamic_shared_bytes);
  const auto count = static_cast<unsigned>(align_up(volume(grid.config.block), warp_size) / warp_size);
  warps_.reserve(count);
  for (unsigned index = 0; index < count; ++index) warps_.emplace_back(grid, state_, index);
}

void Block::start(const Dim3& index) {
  state_.index = index;
  std::ranges::fill(state_.shared, poison);
  for (Warp& warp : warps_) warp.start();
  barriers_ = {};
  live_ = static_cast<unsigned>(warps_.size());
  turn_ = 0;
}

Progress Block::run(std::int64_t& budget) {
  bool spinning = false;
  for (std::size_t stalled = 0; stalled < warps_.size();) {
    ++stalled;
    if (budget <= 0) return Progress::yielded;
    Warp& warp = warps_[turn_];
    if (++turn_ == warps_.size()) turn_ = 0;
    if (warp.alive() == 0 || warp.arrival) continue;

    const Progress progress = warp.run(budget);
    if (progress == Progress::spinning) {
      spinning = true;
      continue;
    }
    if (warp.arrival) arrive(warp);
    if (warp.alive() == 0) {
      if (--live_ == 0) return Progress::finished;
      for (unsigned id = 0; id < barrier_count; ++id) {
        if (barriers_[id].arrived != 0) open_if_full(id);
      }
    }
    spinning = false;
    stalled = 0;
  }
  if (spinning) return Progress::spinning;
  const Warp& stuck = *std::ranges::find_if(warps_, [](const Warp& warp) { return warp.alive() != 0; });
  stuck.fail(first_lane(stuck.alive()), Fault::Kind::deadlock,
             "the threads of a block wait at barriers that too few of them can reach");
}

void Block::arrive(Warp& warp) {
  const Arrival arrival = warp.arrival.value_or(Arrival{});
  Barrier& barrier = barriers_.at(arrival.barrier);
  barrier.expected = arrival.warps;
  ++barrier.arrived;
  barrier.tally.yes += arrival.tally.yes;
  barrier.tally.no += arrival.tally.no;
  if (!arrival.waits) warp.arrival.reset();
  open_if_full(arrival.barrier);
}

void Block::open_if_full(unsigned id) {
  Barrier& barrier = barriers_[id];
  if (barrier.arrived < (barrier.expected == 0 ? live_ : barrier.expected)) return;
  for (Warp& warp : warps_) {
    if (!warp.arrival || warp.arrival->barrier != id) continue;
    warp.arrival.reset();
    warp.tally = barrier.tally;
  }
  barrier = {};
}

}  // namespace sluice::sim::ptx

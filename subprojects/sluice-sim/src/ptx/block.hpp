#pragma once

#include "warp.hpp"

namespace sluice::sim::ptx {

/// The warps of one block and the barriers between them. It is reused for block after block.
class Block {
 public:
  explicit Block(GridState& grid);
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;
  ~Block() = default;

  void start(const Dim3& index);
  /// Takes what it runs out of `budget`. Throws Faulted.
  Progress run(std::int64_t& budget);

 private:
  struct Barrier {
    unsigned expected = 0;  ///< Warps; 0 for all that have not exited.
    unsigned arrived = 0;
    Tally tally;
  };

  void arrive(Warp& warp);
  void open_if_full(unsigned id);

  BlockState state_;
  std::vector<Warp> warps_;
  std::array<Barrier, barrier_count> barriers_{};
  unsigned live_ = 0;
  std::size_t turn_ = 0;
};

}  // namespace sluice::sim::ptx

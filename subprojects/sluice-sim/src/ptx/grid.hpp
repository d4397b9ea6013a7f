#pragma once

#include <chrono>

#include "access_log.hpp"
#include "code.hpp"

namespace sluice::sim::ptx {

using Clock = std::chrono::steady_clock;

/// Fresh shared and local memory holds this, which reads as NaN or -1.
inline constexpr std::byte poison{0xff};

/// Global memory for the length of one Launch::run.
class GlobalMemory {
 public:
  void open(Memory& memory) { memory_ = &memory; }
  /// Reports what was touched and forgets the allocations, which may be freed before the next run.
  void close();

  /// The allocation that holds `address`, or an empty region.
  Region find(std::uint64_t address);
  AccessLog& log(Access access) { return logs_[static_cast<std::size_t>(access)]; }
  void print(std::string_view text) { memory_->print(text); }

 private:
  Memory* memory_ = nullptr;
  std::array<Region, 8> recent_{};
  std::size_t misses_ = 0;
  std::array<AccessLog, 4> logs_;
};

/// What all the threads of a launch share.
struct GridState {
  const Executable& executable;
  LaunchConfig config;
  GlobalMemory global;
  std::vector<std::vector<Row>> spare_registers;
  /// Counts the writes and exits that could end another thread's wait.
  std::uint64_t effects = 0;
};

/// What all the threads of a block share.
struct BlockState {
  Dim3 index;
  std::vector<std::byte> shared;
};

/// The place of item `linear` in a box, with x running fastest.
inline Dim3 position_in(const Dim3& box, std::uint64_t linear) {
  return {static_cast<unsigned>(linear % box.x), static_cast<unsigned>(linear / box.x % box.y),
          static_cast<unsigned>(linear / box.x / box.y)};
}

inline std::uint64_t volume(const Dim3& box) { return std::uint64_t{box.x} * box.y * box.z; }

}  // namespace sluice::sim::ptx

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <cufft.h>

#include "transfer.hpp"

namespace sluice::sim {

/// Where the elements of one side of a transform lie, counted in elements.
struct FftLayout {
  std::vector<std::int64_t> embedding;  ///< Empty for cuFFT's basic layout, which ignores the other two.
  std::int64_t stride = 1;
  std::int64_t distance = 0;
};

/// A batch of transforms, as given to a plan.
struct Transform {
  cufftType type = CUFFT_C2C;
  std::vector<std::int64_t> extents;
  std::int64_t batch = 1;
  FftLayout input{};
  FftLayout output{};

  /// The size of a real number; a complex one has twice that.
  [[nodiscard]] std::size_t real_bytes() const;
  [[nodiscard]] bool real_input() const { return type == CUFFT_R2C || type == CUFFT_D2Z; }
  [[nodiscard]] bool real_output() const { return type == CUFFT_C2R || type == CUFFT_Z2D; }
  /// Refuses what cuFFT would, and gives the size of the work area: never 0, unlike cuFFT's.
  [[nodiscard]] std::size_t checked_work_bytes() const;
};

struct Plan {
  int device = 0;
  bool allocates_work_area = true;
  cudaStream_t stream = nullptr;
  std::shared_ptr<const Transform> transform;  ///< Null until the plan is made.
  std::size_t work_bytes = 0;
  std::uint64_t work_area = 0;
  std::shared_ptr<Allocation> own_work_area;
  /// Every execution writes this, because nothing says that one plan can run on two streams at once.
  std::shared_ptr<Allocation> state;
  Uses uses;
  bool destroyed = false;
};

/// Checks the pointers of an execution, and queues it under the name of the current call. Throws Refusal.
void queue_transform(Simulator& sim, const std::shared_ptr<Plan>& owner, std::uint64_t input,
                     std::uint64_t output, int direction);

inline void require_fft(bool condition, cufftResult result) {
  if (!condition) throw Refusal{cudaErrorInvalidValue, result};
}

}  // namespace sluice::sim

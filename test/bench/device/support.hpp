#pragma once

// What the hand-written versions need, in place of Sluice, and how all versions are compared.

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>
#include <vector>

#include <cufft.h>

#include <sluice/core/error.hpp>

namespace bench {

using sluice::check;

void check(cufftResult result, std::string_view what);

/// Throws unless `right`.
void require(bool right, std::string_view what);

/// Makes CUDA's own objects, and destroys them all when it dies.
class Owner {
 public:
  template <class T>
  T* device(std::size_t count) {
    return static_cast<T*>(allocate(count * sizeof(T)));
  }
  template <class T>
  T* pinned(std::size_t count) {
    return static_cast<T*>(allocate_pinned(count * sizeof(T)));
  }
  cudaStream_t stream();
  cudaEvent_t event(unsigned flags = cudaEventDisableTiming);
  cufftHandle plan(cudaStream_t stream, cufftType type, std::size_t length, std::size_t batch);

 private:
  void* allocate(std::size_t bytes);
  void* allocate_pinned(std::size_t bytes);

  std::vector<std::shared_ptr<void>> owned_;
};

/// One way of doing a job.
struct Version {
  std::string_view name;
  /// What one run gets done, in the table's unit.
  double amount;
  /// Checks its own results, and gives the seconds that the work took.
  std::function<double()> run;
};

/// Warms the versions up and runs them in turn, several times. Prints each one's median rate, and its ratio
/// to the first's.
void compare(std::string_view title, std::string_view unit, const std::vector<Version>& versions, bool small);

}  // namespace bench

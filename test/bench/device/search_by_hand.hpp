#pragma once

#include <memory>
#include <vector>

#include <sluice/jit/kernel_cache.hpp>

#include "search/samples.hpp"

namespace bench {

/// The matched filter's own kernels and transforms, on one stream, with buffers and plans made beforehand.
/// One thread at a time.
class SearchByHand {
 public:
  /// `plain` means the default stream and pageable memory. The cache only supplies the one run-time kernel.
  SearchByHand(const std::vector<matched_filter::Template>& templates, double rate,
               sluice::KernelCache& cache, bool plain);
  ~SearchByHand();

  /// Blocks until the signal has been searched.
  std::vector<matched_filter::Match> search(const matched_filter::Signal& signal);

 private:
  struct State;

  std::unique_ptr<State> state_;
};

}  // namespace bench

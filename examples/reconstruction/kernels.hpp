#pragma once

#include <cstddef>

#include <cuda_runtime_api.h>

// Each of these queues one kernel on `stream`.
namespace reconstruction {

/// A cell above this is a hit, and any other shows the baseline.
constexpr int threshold = 100;

struct Hit {
  int cell;
  int charge;

  bool operator==(const Hit&) const = default;
};

struct Baseline {
  int sum;
  int cells;
};

/// Adds the number of hits to `count`. Unless `hits` is null, it also lists them there, in no set order.
void find_hits(cudaStream_t stream, const int* cells, std::size_t size, int* count, Hit* hits);
/// Adds the cells that are not hits to `baseline`.
void measure_baseline(cudaStream_t stream, const int* cells, std::size_t size, Baseline* baseline);
/// Takes the baseline's mean off each hit's charge.
void subtract_baseline(cudaStream_t stream, Hit* hits, std::size_t size, const Baseline* baseline);

}  // namespace reconstruction

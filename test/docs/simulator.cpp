#include <cassert>
#include <cstddef>

#include <sluice_sim/hold.hpp>

namespace docs {

void hold_a_stream(cudaStream_t stream, void* data, std::size_t bytes) {
  sluice_sim::Hold hold{stream};
  cudaMemsetAsync(data, 0, bytes, stream);
  assert(cudaStreamQuery(stream) == cudaErrorNotReady);
  hold.release();
}

}  // namespace docs

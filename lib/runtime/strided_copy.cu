#include <algorithm>
#include <cstdint>
#include <cstring>

#include <sluice/runtime/detail/transfers.hpp>

#include "strided_copy.hpp"

namespace sluice::detail {
namespace {

template <class Word>
__device__ void move_word(const std::byte* from, std::byte* to) {
  *reinterpret_cast<Word*>(to) = *reinterpret_cast<const Word*>(from);
}

// Axis 0 counts words here. With no source, the words come from `pattern`. One kernel serves every size of
// word, so that there is only one to load.
__global__ void copy_words(StridedCopy copy, std::size_t words, uint4 pattern) {
  const std::byte* const source = copy.from != nullptr ? copy.from : reinterpret_cast<std::byte*>(&pattern);
  const std::size_t threads = std::size_t{gridDim.x} * blockDim.x;
  for (std::size_t index = std::size_t{blockIdx.x} * blockDim.x + threadIdx.x; index < words;
       index += threads) {
    const std::byte* from = source;
    std::byte* to = copy.to;
    std::size_t rest = index;
#pragma unroll
    for (int i = 0; i < StridedCopy::max_axes; ++i) {
      if (i >= copy.axes) break;
      const StridedCopy::Axis axis = copy.axis[i];
      if (axis.count == 1) continue;
      const std::size_t outer = i + 1 == copy.axes ? 0 : rest / axis.count;
      const std::size_t at = rest - outer * axis.count;
      from += at * axis.from_step;
      to += at * axis.to_step;
      rest = outer;
    }
    switch (copy.axis[0].to_step) {
      case sizeof(uint4):
        move_word<uint4>(from, to);
        break;
      case sizeof(std::uint64_t):
        move_word<std::uint64_t>(from, to);
        break;
      case sizeof(std::uint32_t):
        move_word<std::uint32_t>(from, to);
        break;
      case sizeof(std::uint16_t):
        move_word<std::uint16_t>(from, to);
        break;
      default:
        *to = *from;
    }
  }
}

// The largest power of two, up to 16, that divides the run's length, both addresses and every step.
std::size_t word_size(const StridedCopy& copy) {
  std::size_t bits = sizeof(uint4) | copy.axis[0].count | reinterpret_cast<std::uintptr_t>(copy.from) |
                     reinterpret_cast<std::uintptr_t>(copy.to);
  for (int i = 1; i < copy.axes; ++i) bits |= copy.axis[i].from_step | copy.axis[i].to_step;
  return bits & -bits;
}

void launch_words(cudaStream_t stream, StridedCopy copy, uint4 pattern) {
  constexpr unsigned block_size = 256;
  constexpr std::size_t max_blocks = 4096;
  const std::size_t word = word_size(copy);
  copy.axis[0] = {copy.axis[0].count / word, word, word};
  std::size_t words = 1;
  for (int i = 0; i < copy.axes; ++i) words *= copy.axis[i].count;
  const auto blocks = static_cast<unsigned>(std::min((words + block_size - 1) / block_size, max_blocks));
  copy_words<<<blocks, block_size, 0, stream>>>(copy, words, pattern);
}

}  // namespace

void launch_copy(cudaStream_t stream, const StridedCopy& copy) { launch_words(stream, copy, {}); }

void launch_fill(cudaStream_t stream, const StridedCopy& target, const void* value) {
  static_assert(sizeof(uint4) == max_pattern_bytes);
  uint4 pattern{};
  std::memcpy(&pattern, value, target.axis[0].count);
  launch_words(stream, target, pattern);
}

cudaError_t load_copy_kernel() noexcept {
  cudaFuncAttributes unused{};
  return cudaFuncGetAttributes(&unused, copy_words);
}

}  // namespace sluice::detail

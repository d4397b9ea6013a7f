#pragma once

#include <algorithm>
#include <array>
#include <map>

#include "ptx.hpp"

namespace sluice::sim::ptx {

/// A set of bytes, one bit each, so that strided and scattered accesses stay exact and still merge
/// into few ranges whatever their order.
class AccessLog {
 public:
  void add(std::uint64_t address, std::uint64_t size) {
    while (size != 0) {
      const std::uint64_t bit = address % word_bits;
      const std::uint64_t count = std::min(size, word_bits - bit);
      page(address / page_bytes)[address % page_bytes / word_bits] |= ~std::uint64_t{0} >> (word_bits - count)
                                                                                               << bit;
      address += count;
      size -= count;
    }
  }

  /// Tells `memory` the ranges in ascending order, and forgets them.
  void flush(Memory& memory, Access access);

 private:
  static constexpr std::uint64_t word_bits = 64;
  static constexpr std::uint64_t page_bytes = 4096;
  using Page = std::array<std::uint64_t, page_bytes / word_bits>;

  struct Recent {
    std::uint64_t number = 0;
    Page* page = nullptr;
  };

  Page& page(std::uint64_t number) {
    Recent& recent = recent_[(number * 0x9e3779b97f4a7c15) >> 58U];
    if (recent.page == nullptr || recent.number != number) recent = {number, &pages_[number]};
    return *recent.page;
  }

  std::map<std::uint64_t, Page> pages_;
  std::array<Recent, 64> recent_{};  // Hashed, since arrays often lie a power of two apart.
};

}  // namespace sluice::sim::ptx

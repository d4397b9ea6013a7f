#include "access_log.hpp"

#include <bit>

namespace sluice::sim::ptx {

void AccessLog::flush(Memory& memory, Access access) {
  if (pages_.empty()) return;
  std::uint64_t begin = 0;
  std::uint64_t end = 0;
  for (const auto& [number, words] : pages_) {
    std::uint64_t address = number * page_bytes;
    for (std::uint64_t word : words) {
      while (word != 0) {
        const int first = std::countr_zero(word);
        if (address + first != end) {
          if (begin != end) memory.touched(access, begin, end - begin);
          begin = address + first;
        }
        end = address + first + std::countr_one(word >> first);
        word &= word + (std::uint64_t{1} << first);  // Clears the lowest run of ones.
      }
      address += word_bits;
    }
  }
  memory.touched(access, begin, end - begin);
  pages_.clear();
  recent_ = {};
}

}  // namespace sluice::sim::ptx

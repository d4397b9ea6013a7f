// From a thread's address to the host's bytes: checked, and logged if it is global memory.
#pragma once

#include "warp.hpp"

namespace sluice::sim::ptx {

struct Request {
  Space space = Space::generic;
  Access access = Access::read;
  std::uint64_t size = 1;
  std::uint64_t alignment = 1;
};

/// Throws Faulted.
std::byte* locate(Warp& warp, unsigned lane, std::uint64_t address, const Request& request);

using Places = std::array<std::byte*, warp_size>;

/// The same for each lane of a load, store or atomic of `size` bytes, whose address is operand 0
/// plus the immediate. If the whole warp reaches consecutive items, it sets only the first place
/// and returns true.
bool locate_lanes(Warp& warp, const Instruction& instruction, Mask mask, std::uint64_t size, Places& places);

/// Which memory a generic address is in.
inline Space space_of(std::uint64_t address) {
  if (address >> 32U == shared_window >> 32U) return Space::shared;
  return address >> 32U == local_window >> 32U ? Space::local : Space::global;
}

}  // namespace sluice::sim::ptx

#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sluice {

/// The live buffers on one device, or in pinned memory, that were allocated by one producer or by the scopes
/// of one name.
struct HeldMemory {
  std::string producer;
  std::optional<int> device;  ///< Empty for pinned memory.
  std::size_t buffers = 0;
  std::size_t bytes = 0;  ///< The sizes that were asked for, before any rounding.
};

}  // namespace sluice

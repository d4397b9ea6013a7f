#pragma once

#include <cstddef>
#include <optional>
#include <string>

namespace sluice {

/// The live buffers that one producer, or one name of scope, made in one place.
struct HeldMemory {
  std::string producer;
  std::optional<int> device;  ///< Empty for pinned memory.
  std::size_t buffers = 0;
  std::size_t bytes = 0;  ///< As asked for, before any rounding.
};

}  // namespace sluice

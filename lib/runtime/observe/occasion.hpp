#pragma once

#include <cstdint>
#include <optional>

namespace sluice::detail {

struct Origin;

/// A synchronizing producer's call has two scopes.
enum class Part : std::uint8_t { whole, acquire, produce };

/// What an observer must know of a scope, besides its name.
struct Occasion {
  const Origin* result = nullptr;  ///< Where its readers will find its origin, which identifies it to them.
  std::optional<std::uint64_t> frame{};
  Part part = Part::whole;
};

}  // namespace sluice::detail

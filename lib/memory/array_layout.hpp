#pragma once

#include <string>

#include <sluice/memory/detail/array_layout.hpp>

namespace sluice::detail {

/// A shape, a position or strides as a user would write them: "{480, 640}". A number that was negative
/// before its conversion to std::size_t is shown so.
[[nodiscard]] std::string in_braces(ArrayLayout::Numbers numbers);

}  // namespace sluice::detail

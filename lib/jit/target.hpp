#pragma once

#include <bit>
#include <cstdint>
#include <optional>
#include <string>
#include <string_view>

namespace sluice::jit {

/// What NVRTC is asked to produce.
struct alignas(std::uint32_t) Target {
  std::uint16_t number = 0;  ///< 90 for compute capability 9.0.
  char suffix = '\0';        ///< 'a' or 'f', for code bound to one architecture or family.
  bool is_ptx = false;

  [[nodiscard]] std::string name() const;
  bool operator==(const Target& other) const noexcept {
    return std::bit_cast<std::uint32_t>(*this) == std::bit_cast<std::uint32_t>(other);
  }
};

/// Reads "sm_90", "sm_90a", "compute_90", "90" or "9.0". Throws Error for anything else.
Target parse_target(std::string_view text);

/// `wanted` if NVRTC knows it, and otherwise PTX for the nearest older architecture, if there is one.
std::optional<Target> nearest_target(Target wanted);

/// The same, but throws Error if there is none; `subject`, such as "device 0", says who wanted it.
Target supported_target(Target wanted, std::string_view subject);

}  // namespace sluice::jit

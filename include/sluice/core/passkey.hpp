#pragma once

namespace sluice::detail {

/// A member that takes a Passkey is for Sluice's own use, and may change in any release. It is public only
/// because several parts of Sluice call it. The constructor is explicit so that `{}` cannot stand for one.
struct Passkey {
  explicit Passkey() = default;
};

inline constexpr Passkey passkey{};

}  // namespace sluice::detail

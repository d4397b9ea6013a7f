#pragma once

#include <array>
#include <cstdint>
#include <string>
#include <string_view>

#include <nettle/sha2.h>

namespace sluice::jit {

using Digest = std::array<std::uint8_t, SHA256_DIGEST_SIZE>;

/// SHA-256 over a sequence of fields. Each is preceded by its length, so that moving a boundary between two
/// of them changes the digest.
class FieldHasher {
 public:
  FieldHasher() noexcept { sha256_init(&state_); }

  void add(std::string_view field) noexcept;
  void add(std::uint64_t number) noexcept;
  Digest finish() noexcept;

 private:
  sha256_ctx state_{};
};

Digest sha256(std::string_view bytes) noexcept;

std::string to_hex(std::string_view bytes);

inline std::string_view as_text(const Digest& digest) noexcept {
  return {reinterpret_cast<const char*>(digest.data()), digest.size()};
}

}  // namespace sluice::jit

#include "sha256.hpp"

#include <nettle/version.h>

namespace sluice::jit {
namespace {

void update(sha256_ctx& state, std::string_view bytes) noexcept {
  if (!bytes.empty())
    sha256_update(&state, bytes.size(), reinterpret_cast<const std::uint8_t*>(bytes.data()));
}

Digest digest_of(sha256_ctx& state) noexcept {
  Digest digest{};
#if NETTLE_VERSION_MAJOR >= 4
  sha256_digest(&state, digest.data());
#else
  sha256_digest(&state, digest.size(), digest.data());
#endif
  return digest;
}

}  // namespace

void FieldHasher::add(std::string_view field) noexcept {
  add(field.size());
  update(state_, field);
}

void FieldHasher::add(std::uint64_t number) noexcept {
  std::array<std::uint8_t, sizeof number> little_endian{};
  for (auto& byte : little_endian) {
    byte = static_cast<std::uint8_t>(number);
    number >>= 8U;
  }
  sha256_update(&state_, little_endian.size(), little_endian.data());
}

Digest FieldHasher::finish() noexcept { return digest_of(state_); }

Digest sha256(std::string_view bytes) noexcept {
  sha256_ctx state{};
  sha256_init(&state);
  update(state, bytes);
  return digest_of(state);
}

std::string to_hex(std::string_view bytes) {
  constexpr std::string_view digits = "0123456789abcdef";
  std::string hex;
  hex.reserve(2 * bytes.size());
  for (const char c : bytes) {
    const auto byte = static_cast<unsigned char>(c);
    hex += digits[byte / 16U];
    hex += digits[byte % 16U];
  }
  return hex;
}

}  // namespace sluice::jit

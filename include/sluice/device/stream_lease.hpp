#pragma once

#include <cstdint>
#include <utility>

#include <cuda_runtime_api.h>

#include <sluice/core/export.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {
namespace detail {
class Stream;
}  // namespace detail

/// A hint to the device about whose kernels to start first.
enum class Priority : std::uint8_t { normal, high };

/// Keeps one of the runtime's streams out of its pool, so that you have a fixed stream to name in
/// ScopeOptions. The stream is shared with others only if the pool is at its bound and every stream in it is
/// leased or in an open scope. Dropping the lease never blocks, and work that scopes have queued on the
/// stream goes on. Only one thread at a time may use a lease.
class SLUICE_API StreamLease {
 public:
  StreamLease() = default;
  /// Takes over one opening of `stream`.
  StreamLease(detail::Passkey key, detail::Stream& stream) noexcept;
  StreamLease(StreamLease&& other) noexcept : stream_{std::exchange(other.stream_, nullptr)} {}
  StreamLease& operator=(StreamLease other) noexcept {
    std::swap(stream_, other.stream_);
    return *this;
  }
  ~StreamLease();

  [[nodiscard]] bool valid() const noexcept { return stream_ != nullptr; }
  /// The stream, valid until the lease ends or the runtime closes. Throws if the lease is empty.
  [[nodiscard]] cudaStream_t handle() const&;
  /// The handle of a temporary would outlive its lease.
  cudaStream_t handle() const&& = delete;

 private:
  friend class detail::Stream;

  detail::Stream* stream_ = nullptr;
};

}  // namespace sluice

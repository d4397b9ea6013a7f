#pragma once

#include <utility>

#include <cufft.h>

#include <sluice/core/export.hpp>

namespace sluice {
namespace fft {
class PlanUse;
}  // namespace fft

/// Sole use of a plan, which is bound to its scope's stream and has a work area. Execute it only while that
/// scope is open, and leave its stream and work area as they are. Dropping the lease never blocks; the plan
/// goes to another stream only once the scope's work has ended. It stays on the scope's thread.
class SLUICE_API FftLease {
 public:
  /// For the library: takes over one reference to `use`.
  FftLease(fft::PlanUse& use, cufftHandle handle) noexcept : use_{&use}, handle_{handle} {}
  ~FftLease();
  FftLease(FftLease&& other) noexcept : use_{std::exchange(other.use_, nullptr)}, handle_{other.handle_} {}
  FftLease& operator=(FftLease other) noexcept {
    std::swap(use_, other.use_);
    std::swap(handle_, other.handle_);
    return *this;
  }

  [[nodiscard]] cufftHandle handle() const& noexcept { return handle_; }
  /// The handle of a temporary would outlive its lease.
  cufftHandle handle() const&& = delete;

 private:
  fft::PlanUse* use_;
  cufftHandle handle_;
};

}  // namespace sluice

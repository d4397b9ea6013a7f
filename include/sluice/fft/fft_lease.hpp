#pragma once

#include <utility>

#include <cufft.h>

#include <sluice/runtime/detail/handle_rack.hpp>

namespace sluice {

/// Sole use of a plan, which is bound to its scope's stream and has a work area. Execute it only while that
/// scope is open, and leave its stream and work area as they are. Dropping the lease never blocks; the plan
/// goes to another stream only once the scope's work has ended. It stays on the scope's thread.
class FftLease {
 public:
  [[nodiscard]] cufftHandle handle() const& noexcept { return handle_; }
  /// The handle of a temporary would outlive its lease.
  cufftHandle handle() const&& = delete;

 private:
  friend class FftPlanPool;

  FftLease(detail::RackLease lease, cufftHandle handle) noexcept
      : lease_{std::move(lease)}, handle_{handle} {}

  detail::RackLease lease_;
  cufftHandle handle_;
};

}  // namespace sluice

#pragma once

#include <memory>
#include <vector>

#include "device/stream.hpp"
#include "memory/ledger.hpp"
#include "observe/observer.hpp"

namespace sluice::detail {

/// The timing events around one scope's work. The scope holds it like a buffer, so it is let go of, and
/// reads its times, just when that work has ended. If CUDA fails it, the work goes untimed.
class DeviceSpan final : public Counted {
 public:
  /// `span` is null without a trace.
  DeviceSpan(Observer& observer, Account& account, const Stream& stream, std::shared_ptr<const Span> span);

  /// Begins a stretch of work, or ends the current one.
  void stamp() noexcept;
  [[nodiscard]] std::size_t stretch() const noexcept { return stamps_.size() / 2; }

 private:
  ~DeviceSpan() override = default;
  void unreferenced() noexcept override;

  void read();

  Observer& observer_;
  Account& account_;
  DeviceClock& clock_;
  cudaStream_t stream_;
  Track track_;
  std::shared_ptr<const Span> span_;
  std::vector<DeviceClock::Stamp> stamps_;
  bool intact_ = true;
};

}  // namespace sluice::detail

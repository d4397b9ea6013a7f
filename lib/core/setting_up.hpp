#pragma once

#include <sluice/core/export.hpp>

namespace sluice::detail {

/// Brackets the making of a kernel or an FFT plan. That can take many seconds, but it is sure to end, so a
/// frame that waits for it must not be taken for one that is stuck. Nothing inside may allocate a buffer.
class SLUICE_API SettingUp {
 public:
  SettingUp() noexcept;
  ~SettingUp();
  SettingUp(const SettingUp&) = delete;
  SettingUp& operator=(const SettingUp&) = delete;
};

/// Whether any thread of the process is inside a SettingUp.
[[nodiscard]] bool is_setting_up() noexcept;

}  // namespace sluice::detail

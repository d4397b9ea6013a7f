#pragma once

#include <cstddef>
#include <mutex>
#include <span>
#include <string_view>
#include <vector>

#include "runtime/hooks.hpp"

namespace sluice::detail {

/// The checking mode of one runtime.
class Checker final : public CheckHooks {
 public:
  void download_queued(Bytes target, Point end) override;
  [[nodiscard]] bool has_arrived(Bytes bytes) noexcept override;
  void taking(const Storage& buffer, std::string_view taker) override;

 private:
  struct Download {
    Bytes target;
    Point end;
  };

  std::mutex mutex_;
  std::vector<Download> downloads_;  // Those that have ended are dropped when another is added.
};

}  // namespace sluice::detail

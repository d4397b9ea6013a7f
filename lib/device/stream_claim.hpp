#pragma once

#include <cstdint>
#include <mutex>

namespace sluice::detail {

/// Who may queue on a stream: how many scopes and leases have it open, and which product has reserved it for
/// its first consumer. A product is named by the position at which its scope ended. Any threads may call.
class StreamClaim {
 public:
  /// Whether the stream has no handle.
  [[nodiscard]] bool vacant() const noexcept {
    const std::scoped_lock lock{mutex_};
    return vacant_;
  }
  [[nodiscard]] bool open() const noexcept {
    const std::scoped_lock lock{mutex_};
    return openings_ > 0;
  }
  [[nodiscard]] bool free() const noexcept {
    const std::scoped_lock lock{mutex_};
    return is_free();
  }
  /// How many scopes have inherited the stream.
  [[nodiscard]] std::uint64_t heirs() const noexcept {
    const std::scoped_lock lock{mutex_};
    return heirs_;
  }

  /// Opens a stream that nobody has open or reserved, provided that `fits()`.
  template <class Condition>
  bool open_if_free(Condition fits) noexcept {
    const std::scoped_lock lock{mutex_};
    if (!is_free() || !fits()) return false;
    openings_ = 1;
    return true;
  }

  /// Opens it as the one heir of the scope that ended at `position`.
  bool inherit(std::uint64_t position) noexcept {
    const std::scoped_lock lock{mutex_};
    if (reserved_at_ != position) return false;
    reserved_at_ = 0;
    ++openings_;
    ++heirs_;
    return true;
  }

  /// Opens it whoever has it, and ends any reservation.
  void share() noexcept {
    const std::scoped_lock lock{mutex_};
    vacant_ = false;
    reserved_at_ = 0;
    ++openings_;
  }

  /// Ends one opening. A position other than 0 reserves the stream for that product's first consumer.
  void close(std::uint64_t reserve_at = 0) noexcept {
    const std::scoped_lock lock{mutex_};
    --openings_;
    if (reserve_at != 0) reserved_at_ = reserve_at;
  }

  /// Ends the reservation, if it is still that of `position`.
  void give_up(std::uint64_t position) noexcept {
    const std::scoped_lock lock{mutex_};
    if (reserved_at_ == position) reserved_at_ = 0;
  }

  /// Shuts everybody out of a free stream, provided that `fits()`, so that its handle can change.
  template <class Condition>
  bool vacate_if_free(Condition fits) noexcept {
    const std::scoped_lock lock{mutex_};
    if (!is_free() || !fits()) return false;
    vacant_ = true;
    return true;
  }

 private:
  [[nodiscard]] bool is_free() const noexcept { return !vacant_ && openings_ == 0 && reserved_at_ == 0; }

  mutable std::mutex mutex_;
  bool vacant_ = true;
  std::size_t openings_ = 0;
  std::uint64_t reserved_at_ = 0;
  std::uint64_t heirs_ = 0;
};

}  // namespace sluice::detail

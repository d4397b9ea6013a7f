#pragma once

#include <atomic>
#include <cstdint>

namespace sluice::detail {

/// Who may queue on a stream. Any threads may call at once, and none ever waits.
///
/// Each scope or lease that has the stream holds one *opening*. A scope that ends may leave its opening
/// behind as a *reservation*, named by the position at which it ended, for the first consumer of its product.
/// A stream with no handle is *vacant*, and its pool then holds the only opening.
class StreamClaim {
 public:
  [[nodiscard]] bool vacant() const noexcept { return vacant_; }
  [[nodiscard]] bool free() const noexcept { return openings_ == 0; }
  /// Whether a scope or a lease has it. The answer may be out of date at once.
  [[nodiscard]] bool open() const noexcept { return openings_ > (reserved_at_ != 0 || vacant_ ? 1 : 0); }
  /// How many scopes have inherited the stream.
  [[nodiscard]] std::uint64_t heirs() const noexcept { return heirs_; }

  /// Opens a stream that nobody has open or reserved, provided that `fits()` once nobody else can take it.
  template <class Condition>
  bool open_if_free(Condition fits) noexcept {
    std::size_t none = 0;
    if (!openings_.compare_exchange_strong(none, 1)) return false;
    if (fits()) return true;
    close();
    return false;
  }

  /// Opens it as the one heir of the scope that ended at `position`.
  bool inherit(std::uint64_t position) noexcept {
    if (!reserved_at_.compare_exchange_strong(position, 0)) return false;
    heirs_.fetch_add(1, std::memory_order_relaxed);
    return true;
  }

  /// Opens it whoever has it, and ends any reservation. The caller holds an opening, or its pool's lock.
  void share() noexcept {
    if (reserved_at_.exchange(0) == 0) ++openings_;
  }

  /// Ends one opening. A position other than 0 turns it into a reservation, in place of any other.
  void close(std::uint64_t reserve_at = 0) noexcept {
    if (reserve_at == 0 || reserved_at_.exchange(reserve_at) != 0) --openings_;
  }

  /// Ends the reservation, if it is still that of `position`.
  void give_up(std::uint64_t position) noexcept {
    if (position != 0 && reserved_at_.compare_exchange_strong(position, 0)) close();
  }

  /// These two are for the pool, under its lock. The first follows `open_if_free`, and the second passes that
  /// opening on to the caller.
  void vacate() noexcept { vacant_ = true; }
  void occupy() noexcept { vacant_ = false; }

 private:
  std::atomic<bool> vacant_{true};
  std::atomic<std::size_t> openings_{1};
  std::atomic<std::uint64_t> reserved_at_{0};
  std::atomic<std::uint64_t> heirs_{0};
};

}  // namespace sluice::detail

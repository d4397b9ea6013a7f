#pragma once

#include <atomic>
#include <cstdint>

namespace sluice::detail {

/// Who may queue on a stream, in one word, so that dropping a product never takes a lock: how many scopes
/// and leases have it open, and the position of the product that reserves it for its first consumer.
class StreamClaim {
 public:
  [[nodiscard]] bool vacant() const noexcept { return load() == vacant_word; }
  [[nodiscard]] bool free() const noexcept { return load() == 0; }
  [[nodiscard]] bool open() const noexcept { return (load() & open_mask) != 0; }

  /// Opens a stream that nobody has open or reserved.
  bool open_free() noexcept { return replace(0, 1); }

  /// Opens it as the one heir of the scope that ended at `position`.
  bool inherit(std::uint64_t position) noexcept { return end_reservation(position, 1); }

  /// The same, unless another scope shares it.
  bool inherit_alone(std::uint64_t position) noexcept { return replace(position << open_bits, 1); }

  /// Opens it whoever has it, and ends any reservation. Not while it could become vacant.
  void share() noexcept {
    std::uint64_t word = load();
    while (!word_.compare_exchange_weak(word, (word & open_mask) + 1, std::memory_order_acq_rel)) {
    }
  }

  void close() noexcept { word_.fetch_sub(1, std::memory_order_release); }

  void close_and_reserve(std::uint64_t position) noexcept {
    std::uint64_t word = 1;  // Nearly always.
    while (!word_.compare_exchange_weak(word, (position << open_bits) | ((word & open_mask) - 1),
                                        std::memory_order_acq_rel)) {
    }
  }

  /// Ends the reservation, if it is still that of `position`.
  void give_up(std::uint64_t position) noexcept { end_reservation(position, 0); }

  /// Shuts everybody out of a free stream, so that its handle can change.
  bool vacate() noexcept { return replace(0, vacant_word); }
  void reopen() noexcept { word_.store(1, std::memory_order_release); }

 private:
  static constexpr unsigned open_bits = 20;
  static constexpr std::uint64_t open_mask = (std::uint64_t{1} << open_bits) - 1;
  static constexpr std::uint64_t vacant_word = ~std::uint64_t{0};

  [[nodiscard]] std::uint64_t load() const noexcept { return word_.load(std::memory_order_acquire); }

  bool replace(std::uint64_t from, std::uint64_t to) noexcept {
    return word_.compare_exchange_strong(from, to, std::memory_order_acq_rel);
  }

  bool end_reservation(std::uint64_t position, std::uint64_t openings) noexcept {
    std::uint64_t word = load();
    while ((word & ~open_mask) == position << open_bits) {
      if (word_.compare_exchange_weak(word, (word & open_mask) + openings, std::memory_order_acq_rel)) {
        return true;
      }
    }
    return false;
  }

  std::atomic<std::uint64_t> word_{vacant_word};
};

}  // namespace sluice::detail

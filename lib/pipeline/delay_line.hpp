#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

#include <sluice/core/resource.hpp>

#include "runtime/product.hpp"

namespace sluice::detail {

class Step;

/// A product that later frames read. It outlives its lane's frame, so it is kept as a future's value is.
class CarriedValue final : public FutureState {
 public:
  Product product{*this};
  std::uint64_t frame = 0;
  std::uint64_t series = 0;

 private:
  ~CarriedValue() override = default;
};

/// Hands a product from each frame to one port of the frame that is `delay` turns later. Every frame that has
/// a lane both sends and receives, even one that skips the producers. Any threads may call at once.
class DelayLine final : public Resource {
 public:
  DelayLine(std::size_t delay, std::size_t lanes);
  ~DelayLine() override = default;

  [[nodiscard]] std::size_t delay() const noexcept { return delay_; }

  /// `value` is null if the frame did not make the product. Gives the step that is waiting for it, if any.
  Step* send(std::uint64_t turn, Ref<CarriedValue> value) noexcept;
  /// Gives nothing if the earlier frame has yet to send, in which case `send` will return `step`.
  std::optional<Ref<CarriedValue>> receive(std::uint64_t turn, Step& step) noexcept;
  /// A flush ends with `turn`, so later frames can read nothing that was made up to then.
  void cut_after(std::uint64_t turn) noexcept;

  void collect(std::vector<PoolStats>& /*stats*/) const override {}
  void trim() override {}
  void close() override;

 private:
  struct Entry {
    std::uint64_t turn;  // The receiver's.
    Ref<CarriedValue> value;
    Step* waiting;
  };

  [[nodiscard]] bool crosses_cut(std::uint64_t receiver) const noexcept;
  template <class Predicate>
  void drop_values(Predicate is_unreadable) noexcept;

  std::size_t delay_;
  std::mutex mutex_;
  std::uint64_t series_begins_ = 0;  // The first turn after the latest flush.
  // At most one for each frame that has a lane, and for each of the next `delay` frames.
  std::vector<Entry> entries_;
};

}  // namespace sluice::detail

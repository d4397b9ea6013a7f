#pragma once

#include <cstddef>
#include <cstdint>
#include <mutex>
#include <optional>
#include <vector>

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
class DelayLine {
 public:
  DelayLine(std::size_t delay, std::size_t lanes);

  [[nodiscard]] std::size_t delay() const noexcept { return delay_; }

  /// `value` is null if the frame did not make the product. Gives the step that is waiting for it, if any.
  Step* send(std::uint64_t turn, Ref<CarriedValue> value) noexcept;
  /// Gives nothing if the earlier frame has yet to send, in which case `send` will return `step`.
  std::optional<Ref<CarriedValue>> receive(std::uint64_t turn, Step& step) noexcept;

 private:
  struct Entry {
    std::uint64_t turn;  // The receiver's.
    Ref<CarriedValue> value;
    Step* waiting;
  };

  std::size_t delay_;
  std::mutex mutex_;
  // At most one for each frame that has a lane, and for each of the next `delay` frames.
  std::vector<Entry> entries_;
};

}  // namespace sluice::detail

#pragma once

#include <cstddef>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "pipeline/slot.hpp"
#include "runtime/recorded_work.hpp"

namespace sluice::detail {

/// Room on the heap for a product that replay can carry. It may be empty.
class ProductCopy {
 public:
  ProductCopy() = default;
  /// Device memory gets `storage` in place of its own.
  ProductCopy(const ProductType& type, const void* from, Storage storage);

  [[nodiscard]] void* get() const noexcept { return value_.get(); }
  /// Whether the slot has the same value or shape, or both are empty.
  [[nodiscard]] bool matches(const Slot& slot) const;

 private:
  std::shared_ptr<void> value_;
};

/// The device memory in a product, or null if there is no product or it is a plain value.
inline Storage* storage_in(const ProductType& type, void* value) {
  return value != nullptr && type.replay->storage != nullptr ? &type.replay->storage(value) : nullptr;
}
inline Storage* storage_in(const Slot& slot) {
  return slot.state == Slot::State::present ? storage_in(*slot.type, slot.value) : nullptr;
}

/// What a stretch did for one key. It does not change once it has been made.
struct Replay {
  /// A block that the work allocated, and that some of the outputs lie in.
  struct Result {
    Storage whole;
    /// Whether each frame gets a copy. Otherwise it is lent the block itself.
    bool copied;
    /// The block's references while no frame has it.
    std::uint32_t idle_references;
  };

  Ref<RecordedWork> work;
  std::vector<void*> staged_inputs;  ///< Where the work expects a copy of each input that is device memory.
  std::vector<ProductCopy> outputs;
  std::vector<bool> made_on_device;  ///< For each output, whether its maker settled on a device.
  std::vector<Result> results;
  std::vector<std::vector<std::string>> signatures;  ///< Of each producer's nodes, in the checking mode.
};

/// The last few keys that one lane has seen for one stretch, and their recordings. Only `clear` and `size`
/// may be called off the lane.
class ReplayCache {
 public:
  struct Found {
    std::shared_ptr<const Replay> replay;
    /// Why the key should not be recorded yet, or nothing if it should. It lasts until the next call.
    std::string_view objection;
  };

  /// Notes the key that `inputs` make on `device`, which becomes the current one.
  Found find(int device, std::span<Slot* const> inputs);
  /// Gives the current key a recording, unless the cache has been cleared meanwhile.
  void store(std::shared_ptr<const Replay> replay) noexcept;
  /// The current key could not be recorded, or its recording is of no more use.
  void discard(std::string_view reason) noexcept;
  /// Drops the recordings.
  void clear() noexcept;
  /// How many recordings it has.
  [[nodiscard]] std::size_t size() const noexcept;

 private:
  /// It holds no device memory, only its size.
  struct Key {
    Key() = default;
    Key(int on_device, std::span<Slot* const> inputs);
    [[nodiscard]] bool matches(int on_device, std::span<Slot* const> inputs) const;

    int device = 0;
    std::vector<ProductCopy> values;
    std::vector<int> origins;  ///< The device that each input was made on.
  };

  struct Entry {
    Key key;
    std::size_t sightings = 0;
    std::size_t replays = 0;
    std::shared_ptr<const Replay> replay;
  };

  static constexpr std::size_t most_keys = 4;
  static constexpr std::size_t least_patience = 2;
  static constexpr std::size_t most_patience = 1024;
  /// About as many replays as make up for the time that recording takes.
  static constexpr std::size_t replays_that_pay = 32;

  void back_off(const Entry& entry) noexcept;

  std::string setback_;  // Why the last recording failed or was dropped, unless another key pushed it out.
  // Only the lane adds and moves entries, so it compares their keys, which is the user's code, with no lock.
  mutable std::mutex mutex_;
  std::vector<Entry> entries_;       // The latest comes first.
  bool dropped_recordings_ = false;  // Whether `clear` has, since the last `find`.
  // How often a key is seen before it is recorded. It doubles with each recording that did not pay.
  std::size_t patience_ = least_patience;
};

}  // namespace sluice::detail

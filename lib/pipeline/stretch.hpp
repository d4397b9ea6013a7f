#pragma once

#include <deque>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "pipeline/stretch_capture.hpp"

namespace sluice::detail {

class Engine;

/// One stretch on one lane. When its first member is ready, it either replays the work of them all, or leaves
/// them to run eagerly. Only `finish` runs off the lane.
class Stretch final : public QueuedWork {
 public:
  /// One for each of the engine's stretches that may be replayed.
  static std::vector<std::unique_ptr<Stretch>> make_all(const Engine& engine, Lane& lane,
                                                        std::deque<Step>& steps, std::span<Slot> slots);

  Stretch(const Engine& engine, Lane& lane, StretchPlan& plan, std::deque<Step>& steps, std::span<Slot> slots,
          std::shared_ptr<Chain> chain);

  /// Whether this frame's replay has done the work of `step`, the member whose turn it is.
  bool stands_in_for(const Step& step, CudaSection& section) noexcept;
  /// Where the replay ends.
  [[nodiscard]] const Origin& origin() const noexcept { return scope_.origin(); }

  void finish() noexcept override;

 private:
  [[nodiscard]] Step& member(std::size_t place) const noexcept {
    return parts_.steps[parts_.plan.members[place].node];
  }

  // Each of these gives why the frame has to run eagerly, or nothing if it need not.
  std::string_view choose_device(int& device) const;
  std::string_view choose_replay(std::shared_ptr<const Replay>& replay, CudaSection& section);
  std::string_view verify(const Replay& replay, CudaSection& section);
  [[nodiscard]] bool has_room_for_copies(const Replay& replay) const;
  /// Drops the current key's recording, and gives `reason` back.
  std::string_view discard(std::string_view reason) noexcept;

  bool try_replay(CudaSection& section) noexcept;
  void give_up(const std::exception_ptr& error) noexcept;
  void prepare(const Replay& replay);
  void queue(const Replay& replay);
  void put_outputs(const Replay& replay);
  void set_products(Slot::State state) noexcept;

  Lane& lane_;
  StretchParts parts_;
  ReplayCache& cache_;
  std::optional<int> wanted_device_;
  std::deque<Slot> parameters_;  // The lane's slots for them have no type.
  std::vector<Slot*> products_;  // All that the members make.
  Origin nowhere_;               // Of the products that are made on no device.
  Ending ending_{};
  Scope scope_;

  bool copies_outputs_ = false;  // It is set for good once a lent output has outlasted its frame.
  bool replaying_ = false;
  std::vector<Storage> results_;  // What this frame gets for each of the replay's.
};

}  // namespace sluice::detail

#pragma once

#include <memory>
#include <span>
#include <vector>

#include "pipeline/slot.hpp"
#include "pipeline/turnstile.hpp"
#include "pipeline/wiring.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

class Lane;

/// What all lanes share for one producer.
struct Stage {
  Node* node = nullptr;
  Account* account = nullptr;
  std::unique_ptr<Turnstile> turnstile;
  std::vector<StreamLease> fixed_streams;  ///< By device id.
};

/// One producer on one lane. It is the Work of that producer's scope, frame after frame, so running it
/// allocates nothing. Only `finish` runs off the lane.
class Step final : public Work {
 public:
  Step() = default;
  virtual ~Step() = default;

  /// `acquired` is the storage for what a synchronizing producer hands on.
  void set_up(Lane& lane, const Stage& stage, void* acquired);
  void connect(const Wiring& wiring, std::size_t index, std::span<Step> steps, std::span<Slot> slots);

  [[nodiscard]] Lane& lane() const noexcept { return *lane_; }
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }
  [[nodiscard]] std::span<Step* const> successors() const noexcept { return successors_; }

  /// Counts off one predecessor, and says whether it was the last.
  bool unblock() noexcept {
    if (--waiting_ > 0) return false;
    waiting_ = predecessors_;
    return true;
  }

  /// Runs, or skips, the producer. False if it must first wait, for its turn or for the device; it then
  /// wakes the lane when it can go on.
  bool advance(CudaSection& section) noexcept;

  void* read(Scope& scope, PortId port, Access access);
  void put(PortId port, void* value);

  void finish(const std::exception_ptr& fault) noexcept override;

  Step* next_ready = nullptr;

 private:
  enum class Phase : std::uint8_t { idle, has_turn, acquiring };

  struct Binding {
    Slot* slot;
    bool required;
  };

  Slot& slot_of(PortId port) const;
  [[nodiscard]] Slot::State state_of_inputs() const noexcept;
  bool acquire(CudaSection& section) noexcept;
  void produce(CudaSection& section) noexcept;
  void skip(Slot::State outputs, CudaSection& section) noexcept;
  void fail(Scope& scope, std::exception_ptr error, CudaSection& section) noexcept;
  void hand_over(CudaSection& section) noexcept;
  void release() noexcept;

  Lane* lane_ = nullptr;
  Core* core_ = nullptr;
  const Node* node_ = nullptr;
  Producer* producer_ = nullptr;
  Turnstile* turnstile_ = nullptr;
  Mark* previous_ = nullptr;  // Of a stateful producer.
  Placement placement_;
  Origin origin_;
  std::uint32_t id_ = 0;
  Phase phase_ = Phase::idle;
  bool synchronizing_ = false;
  bool has_acquired_ = false;
  bool has_readers_ = false;
  std::size_t predecessors_ = 0;
  std::size_t waiting_ = 0;

  std::vector<Slot*> ports_;
  std::vector<Binding> inputs_;
  std::vector<Binding> outputs_;
  std::vector<Slot*> counted_;
  std::vector<Step*> successors_;
  std::vector<std::pair<const Slot*, const Step*>> earlier_readers_;  // Of what it takes.

  void* acquired_ = nullptr;
  Stream* kept_stream_ = nullptr;  // From `acquire` to `produce`.
  Mark own_previous_;
  std::unique_ptr<Producer> own_producer_;
};

}  // namespace sluice::detail

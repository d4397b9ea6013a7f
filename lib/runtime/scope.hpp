#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string_view>

#include <sluice/runtime/context.hpp>

#include "async/pending_inputs.hpp"
#include "device/cuda_section.hpp"
#include "runtime/runtime_state.hpp"

namespace sluice::detail {

class Capture;

/// What decides a scope's device and stream, besides its first input.
struct Placement {
  int device = Origin::no_device;
  int default_device = Origin::no_device;
  std::optional<Priority> priority{};
  bool inherit = true;
  const std::vector<StreamLease>* fixed = nullptr;  ///< By device id.
  const Point* after = nullptr;                     ///< The end of a serial producer's previous scope.
};

/// How a scope that succeeds leaves its stream.
struct Ending {
  bool reserve;  ///< Whether to keep the stream for the first consumer.
  bool record;   ///< Whether the caller needs an event. The scope may have its own reasons to record one.
};

/// The one mechanism behind every Context. It chooses the stream, orders it after what is read, and gathers
/// what the work needs. At its end it leaves that work on the stream, and can then be opened again.
///
/// It ends with `commit`, or with `abort` if that or the user's code has thrown. If its origin then has no
/// stream, nothing was queued and the caller finishes the work. Otherwise another thread may do so at any
/// moment.
class Scope final : private Keeper {
 public:
  /// Whom the scope works for.
  struct Owner {
    QueuedWork& work;
    PendingInputs& inputs;
    std::string_view name;
    Account* account = nullptr;   ///< If it is null, it is looked up by name when needed.
    MemoryUser* frame = nullptr;  ///< It is null outside a pipeline.
  };

  Scope(RuntimeState& state, const Owner& owner, const Placement& placement) noexcept
      : state_{state}, owner_{owner}, placement_{placement} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;
  ~Scope() = default;

  [[nodiscard]] RuntimeState& state() const noexcept { return state_; }
  [[nodiscard]] std::string_view name() const noexcept override { return owner_.name; }
  [[nodiscard]] bool ended() const noexcept { return section_ == nullptr; }
  [[nodiscard]] bool innermost() const noexcept { return this_thread.keeper == this; }
  /// Where it last ended.
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }
  void require_open() const;

  // Beginning and ending, in scope.cpp.

  void open(CudaSection& section, const ScopeInfo& info) noexcept;
  /// Checks for a launch error, and gives the work a position.
  void commit(Ending ending);
  void abort() noexcept;
  /// Ends without having been opened: as a host-only scope would, or where a replay of its work ends.
  void skip(const Origin& origin = {}) noexcept { origin_ = origin; }
  /// Whom to name for `error`, which the user's code threw. That is an input's producer if it came from
  /// there.
  [[nodiscard]] Failure blame(std::exception_ptr error) const noexcept;

  // The device, the stream and their order, in scope_order.cpp. One of the first three follows `open`.

  /// Makes the device current if the placement names one.
  void start();
  /// Runs on the caller's stream.
  void start_on(cudaStream_t handle);
  /// Goes on where an earlier scope left off. The caller keeps `stream` open, and the scope queues on it only
  /// if it is asked to.
  void resume_on(Stream& stream);
  /// Takes one more opening of the scope's stream, if it has one, for a later scope to resume on.
  Stream* share_stream() noexcept;

  [[nodiscard]] bool settled() const noexcept { return device_ != Origin::no_device; }
  int device();
  /// Whether it has settled on a device other than `device`.
  [[nodiscard]] bool is_away_from(int device) const noexcept {
    return device != Origin::no_device && device_ != Origin::no_device && device_ != device;
  }
  Stream& stream();
  /// Settles on the device that `what` is on, or refuses it.
  void follow(int device, std::string_view what);
  /// Orders the scope after a product of the scope named `from`.
  void read(const Origin& origin, Access access, std::string_view from);
  void* read(FutureState& future, Access access);
  /// Orders the scope after `point`, and takes a stream for that unless the point has passed.
  void wait_for(Point point);

  // Memory, and whatever else must outlive the work, in scope_memory.cpp.

  Storage allocate(Space space, std::size_t bytes);
  Storage adopt(Space space, void* data, std::size_t bytes, std::function<void()> deleter);
  /// Counts the scope's work among the block's uses, and orders it after those of the block's earlier owners.
  void use(Block& block);
  /// Lets the scope reuse what it has dropped, or only the block `only`.
  void recycle(const Counted* only = nullptr);
  /// If `promptly`, the object is released as soon as this scope's work ends, and not with later work.
  void hold(Counted& object, bool promptly);
  /// The scope that is open on this thread in `state`, as one who may have to wait for memory.
  static Requester requester_here(const RuntimeState& state) noexcept;

  // Recording, in scope_capture.cpp. The capture then takes the scope's work, memory and holds.

  /// These two stand in for `open` and for the ending. They leave the scope's origin as it was.
  void open_in(Capture& capture, CudaSection& section) noexcept;
  void leave_capture() noexcept;
  /// The device that its origin would have if it committed now.
  int final_device();
  /// Whether the innermost scope on this thread is being recorded.
  static bool capturing_here() noexcept;
  /// Throws if this one is.
  void refuse_in_capture(std::string_view what) const;

 private:
  void* read_in_capture(FutureState& future, Access access);
  Account& account();
  void settle(int device);
  void take(Stream& stream);
  void order_after(const Origin& origin, Access access, std::string_view from);
  /// Waits for `point` now if the scope has a stream, and otherwise once it has.
  void wait_on_any_stream(Point point);
  [[noreturn]] void refuse(FutureState& future);

  void keep(Counted& object) noexcept override;
  bool has_arrived(const void* first, std::size_t bytes) noexcept override;
  MemoryUser& memory_user() noexcept;
  Requester requester() noexcept;
  Storage hand_out(Block& block, std::size_t bytes, int device);

  Point end_on_fixed_stream() noexcept;
  void end(Point point, bool reserve, bool failed) noexcept;

  RuntimeState& state_;
  Owner owner_;
  Placement placement_;
  Origin origin_;

  // All of these last for one opening.
  CudaSection* section_ = nullptr;
  Keeper* outer_ = nullptr;
  Capture* capture_ = nullptr;
  std::unique_ptr<ScopeHooks> hooks_;
  int device_ = Origin::no_device;
  Stream* stream_ = nullptr;
  Stream* resumed_ = nullptr;
  bool fixed_ = false;  // Whether the stream is in someone else's hands too, and so cannot be asked later.
  bool needs_event_ = false;
  bool needs_stream_ = false;
  PointSet waits_;                     // Those that must not decide the stream, until it has one.
  SmallVector<Product*, 4> products_;  // Each with a handle to its future.
  FutureState* failed_input_ = nullptr;
  UsedBlocks blocks_;
  std::optional<MemoryUser> own_user_;
};

}  // namespace sluice::detail

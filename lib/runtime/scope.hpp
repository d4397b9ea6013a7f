#pragma once

#include <optional>
#include <string_view>

#include <sluice/device/device_guard.hpp>
#include <sluice/runtime/context.hpp>

#include "async/cell.hpp"
#include "core/small_list.hpp"
#include "runtime/core.hpp"

namespace sluice::detail {

class Probe;
struct Occasion;

/// What decides a scope's device and stream, besides its first input.
struct Placement {
  std::string_view name;
  Account* account = nullptr;  ///< Null to look it up by name when needed.
  int device = Origin::no_device;
  int default_device = Origin::no_device;
  std::optional<Priority> priority;
  bool inherit = true;
  const std::vector<StreamLease>* fixed = nullptr;  ///< By device id.
  const Mark* after = nullptr;                      ///< A stateful producer's previous scope.
};

/// The one mechanism behind every Context. It chooses the stream, orders it after what is read, gathers what
/// the work needs in `work`, and at the end hands that to the stream.
///
/// It ends with `commit`, or with `abort` if that or the user's code has thrown. If the origin that either
/// gives has no stream, nothing was queued and the caller finishes the work; otherwise another thread may
/// finish it at any moment.
class Scope {
 public:
  Scope(Core& core, CudaSection& section, Work& work, const Placement& placement) noexcept
      : core_{core},
        section_{section},
        work_{work},
        placement_{placement},
        outer_{std::exchange(this_thread.open_scope, &work.holds)} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  [[nodiscard]] Core& core() const noexcept { return core_; }
  [[nodiscard]] std::string_view name() const noexcept { return placement_.name; }
  [[nodiscard]] bool ended() const noexcept { return ended_; }
  [[nodiscard]] bool innermost() const noexcept { return this_thread.open_scope == &work_.holds; }
  [[nodiscard]] Account& account();

  [[nodiscard]] HoldList& holds() {
    require_open();
    return work_.holds;
  }

  int device() {
    if (device_ == Origin::no_device) settle_default_device();
    return device_;
  }

  Stream& stream() {
    if (stream_ == nullptr) take_pooled_stream();
    return *stream_;
  }

  /// At once, if the core has an observer: has it follow this scope to its end.
  void observe(const Occasion& occasion) noexcept;

  /// Before anything else: go on where an earlier scope left off. The caller keeps `stream` open, and the
  /// scope queues on it only if asked to.
  void resume_on(Stream& stream) {
    reserved_ = &stream;
    settle(stream.device());
  }
  /// Before anything else: run on the caller's stream.
  void run_on(cudaStream_t handle);
  /// Takes one more opening of the scope's stream, if it has one, for a later scope to resume on.
  Stream* share_stream() noexcept;

  /// Settles on the device that `what` is on, or refuses it.
  void follow(int device, std::string_view what);
  /// Orders the scope after a product of the scope named `from`.
  void read(const Origin& origin, Access access, std::string_view from);
  void* read(Cell& product, Access access);
  void wait_for(const Mark& mark) {
    if (mark.stream != nullptr && mark.stream->passed() < mark.position) stream().wait_for(mark);
  }

  /// Checks for a launch error and records the event. `reserve` keeps the stream for the first consumer.
  Origin commit(bool reserve);
  Origin abort() noexcept;
  /// Whom to name for `error`, which the user's code threw: an input's producer if it came from there.
  [[nodiscard]] Failure blame(std::exception_ptr error) const noexcept;

 private:
  void require_open() const {
    if (ended_) refuse_ended();
  }
  [[noreturn]] void refuse_ended() const;
  void settle(int device);
  void settle_default_device();
  void take_pooled_stream();
  bool inherit(const Mark& mark);
  void take(Stream& stream, bool fixed);
  void end() noexcept;
  Origin commit_observed(bool reserve);
  Origin abort_observed() noexcept;
  void read_observed(const Origin& origin, Access access, std::string_view from);

  Core& core_;
  CudaSection& section_;
  Work& work_;
  const Placement& placement_;
  HoldList* outer_;
  Account* account_ = nullptr;
  StreamPool* pool_ = nullptr;
  Stream* stream_ = nullptr;
  Stream* reserved_ = nullptr;
  Cell* failed_input_ = nullptr;
  Probe* probe_ = nullptr;  // Owned until the scope ends; a smart pointer would cost every scope a check.
  int device_ = Origin::no_device;
  bool fixed_ = false;
  bool ended_ = false;
  SmallList<Cell> reading_;
};

}  // namespace sluice::detail

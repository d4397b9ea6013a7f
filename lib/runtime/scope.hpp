#pragma once

#include <optional>
#include <string_view>

#include <sluice/runtime/context.hpp>

#include "async/cell.hpp"
#include "core/small_list.hpp"
#include "device/cuda_section.hpp"
#include "runtime/core.hpp"

namespace sluice::detail {

class Probe;
struct Occasion;

/// What decides a scope's device and stream, besides its first input.
struct Placement {
  /// Whether the first input alone decides, and nothing else must be waited for.
  [[nodiscard]] bool plain() const noexcept {
    return device == Origin::no_device && !priority && inherit && fixed == nullptr && after == nullptr;
  }

  int device = Origin::no_device;
  int default_device = Origin::no_device;
  std::optional<Priority> priority{};
  bool inherit = true;
  const std::vector<StreamLease>* fixed = nullptr;  ///< By device id.
  const Mark* after = nullptr;                      ///< A stateful producer's previous scope.
};

/// The one mechanism behind every Context. It chooses the stream, orders it after what is read, gathers what
/// the work needs in `work`, and at the end hands that to the stream. It can then be opened again.
///
/// It ends with `commit`, or with `abort` if that or the user's code has thrown. If its origin then has no
/// stream, nothing was queued and the caller finishes the work; otherwise another thread may finish it at any
/// moment. What nearly every scope does is inline here, and the rest is in scope.cpp.
class Scope {
 public:
  /// With no `account`, it is looked up by name when needed.
  Scope(Core& core, Work& work, std::string_view name, const Placement& placement, Account* account) noexcept
      : core_{core},
        devices_{core.devices()},
        work_{work},
        name_{name},
        placement_{placement},
        account_{account},
        opening_stage_{placement.plain() ? Stage::fresh : Stage::open} {}
  Scope(const Scope&) = delete;
  Scope& operator=(const Scope&) = delete;

  void open(CudaSection& section) noexcept {
    section_ = &section;
    outer_ = std::exchange(this_thread.open_scope, &work_.holds);
    stage_ = opening_stage_;
  }

  [[nodiscard]] Core& core() const noexcept { return core_; }
  [[nodiscard]] std::string_view name() const noexcept { return name_; }
  [[nodiscard]] bool ended() const noexcept { return stage_ == Stage::ended; }
  [[nodiscard]] bool innermost() const noexcept { return this_thread.open_scope == &work_.holds; }
  /// Where it last ended.
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }
  /// Ends as a host-only scope would, without having been opened.
  void skip() noexcept { origin_ = {}; }

  [[nodiscard]] Account& account() {
    if (account_ == nullptr) account_ = &core_.services().ledger.open_bounded(name_);
    return *account_;
  }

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

  /// Right after `open`, if the core has an observer: has it follow this scope to its end.
  void observe(const Occasion& occasion) noexcept;
  /// Before anything else: go on where an earlier scope left off. The caller keeps `stream` open, and the
  /// scope queues on it only if asked to.
  void resume_on(Stream& stream);
  /// Before anything else: run on the caller's stream.
  void run_on(cudaStream_t handle);
  /// Takes one more opening of the scope's stream, if it has one, for a later scope to resume on.
  Stream* share_stream() noexcept;

  /// Settles on the device that `what` is on, or refuses it.
  void follow(int device, std::string_view what);

  /// Orders the scope after a product of the scope named `from`. `origin` lasts until the scope ends.
  void read(const Origin& origin, Access access, std::string_view from);

  /// The commonest case of a `read`, for a product of this runtime: false if it is not that case.
  [[gnu::always_inline]] bool try_inherit(const Mark& mark) {
    Stream* const stream = mark.stream;
    if (stage_ != Stage::fresh || stream == nullptr || !stream->claim.inherit_alone(mark.position))
      return false;
    stream->count_heir();
    if (const cudaError_t error = cudaSetDevice(stream->device()); error != cudaSuccess) {
      refuse_device(*stream, error);
    }
    settled(stream->device());
    begin_on(*stream);
    return true;
  }

  [[gnu::always_inline]] void* read(Cell& product, Access access) {
    holds().hold(product);
    if (!product.published() || product.state() == Status::State::failed) refuse(product);
    const Mark& mark = product.origin().mark;
    if (access == Access::remote || mark.stream == nullptr || !devices_.owns(*mark.stream) ||
        !try_inherit(mark)) {
      read_slowly(product, access);
    }
    if (access == Access::in_place) return take_value(product);
    reading_.reserve_one();
    product.begin_read();
    product.follow();
    reading_.push(product);
    return product.value();
  }

  void wait_for(const Mark& mark) {
    if (mark.stream != nullptr && mark.stream->passed() < mark.position) stream().wait_for(mark);
  }

  /// Checks for a launch error and records the event. `reserve` keeps the stream for the first consumer.
  [[gnu::always_inline]] void commit(bool reserve) {
    if (involved_) [[unlikely]] {
      return commit_involved(reserve);
    }
    record(reserve);
  }
  void abort() noexcept;
  /// Whom to name for `error`, which the user's code threw: an input's producer if it came from there.
  [[nodiscard]] Failure blame(std::exception_ptr error) const noexcept;

 private:
  enum class Stage : std::uint8_t {
    ended,
    fresh,  ///< Open, and free to take over its first input's stream with no more ado.
    open,
  };

  void require_open() const {
    if (ended()) refuse_ended();
  }

  /// Leaves the short ways for the rest of this opening.
  void involve() noexcept {
    stage_ = Stage::open;
    involved_ = true;
  }

  void settled(int device) noexcept {
    this_thread.has_context = true;
    stage_ = Stage::open;
    device_ = device;
  }

  // The stream is open. It becomes the scope's only once its work is sure to be tracked, so that user code
  // which catches an error cannot queue on it.
  [[gnu::always_inline]] void begin_on(Stream& stream) {
    if (!work_.event.is_from(stream.events())) {
      try {
        work_.event.drop();
        stream.events().lend(work_.event);
      } catch (...) {
        stream.claim.close();
        throw;
      }
    }
    stream_ = &stream;
  }

  [[gnu::always_inline]] void record(bool reserve) {
    devices_.health().require_usable();
    if (const cudaError_t error = section_->take_error(); error != cudaSuccess) refuse_launch(error);
    if (Stream* const stream = stream_) {
      const std::uint64_t position = stream->submit(work_);
      origin_.mark = {stream, position, &work_};
      if (reserve) {
        stream->claim.close_and_reserve(position);
      } else {
        stream->claim.close();
      }
    } else {
      origin_.mark = {};
    }
    end();
  }

  [[gnu::always_inline]] void end() noexcept {
    this_thread.open_scope = outer_;
    origin_.device = std::exchange(device_, Origin::no_device);
    stage_ = Stage::ended;
    stream_ = nullptr;
    // Reads end only now that the work is on its stream, where a scope that takes the product will find it.
    while (!reading_.empty()) {
      Cell& product = reading_.pop();
      product.end_read();
      product.unfollow();
    }
  }

  [[noreturn]] void refuse_ended() const;
  [[noreturn]] void refuse(Cell& product);
  [[noreturn]] void refuse_launch(cudaError_t error) const;
  [[noreturn]] static void refuse_device(Stream& stream, cudaError_t error);
  void settle(const StreamPool& pool);
  void settle_default_device();
  void take_pooled_stream();
  void take(Stream& stream);
  bool may_inherit(const Stream& stream) const noexcept;
  void read_slowly(Cell& product, Access access);
  void* take_value(Cell& product);
  void commit_involved(bool reserve);
  void forget_involvement() noexcept;

  void read_observed(const Origin& origin, Access access, std::string_view from);
  void commit_observed(bool reserve);
  void abort_observed() noexcept;

  Core& core_;
  DeviceSet& devices_;
  Work& work_;
  std::string_view name_;
  Placement placement_;
  Account* account_;
  Origin origin_;

  CudaSection* section_ = nullptr;
  HoldList* outer_ = nullptr;
  Stream* stream_ = nullptr;
  int device_ = Origin::no_device;
  Stage opening_stage_;
  Stage stage_ = Stage::ended;
  SmallList<Cell> reading_;

  // These are set only while `involved_` is.
  bool involved_ = false;
  bool fixed_ = false;
  Stream* resumed_ = nullptr;
  Cell* failed_input_ = nullptr;
  Probe* probe_ = nullptr;             // Owned; a smart pointer would cost every scope a check.
  SmallList<const Mark, 2> deferred_;  // Waits that must not decide the stream.
};

}  // namespace sluice::detail

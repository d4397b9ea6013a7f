#pragma once

#include <atomic>
#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

#include <sluice/async/future.hpp>
#include <sluice/core/value_type.hpp>

#include "async/cell_cache.hpp"
#include "device/stream.hpp"

namespace sluice::detail {

/// Where a product was made.
struct Origin {
  static constexpr int no_device = -1;

  Mark mark;
  int device = no_device;
};

/// An error, and the producer in which it began.
struct Failure {
  Failure() = default;
  /// Never throws: out of memory, it does without the name.
  Failure(std::exception_ptr what, std::string_view where) noexcept;

  std::exception_ptr error;
  std::string producer;
};

/// The state behind a Future, in one block with a small value. It has two counts: Counted's keeps the value,
/// and the followers keep only the outcome.
class Cell : public Counted {
 public:
  /// Makes a `Derived`, whose first base is Cell, with storage for one value of `type`. A large value gets an
  /// allocation of its own, which a Status does not keep.
  template <class Derived>
  [[gnu::always_inline]] static Ref<Derived> make(const ValueType& type, CellCache* cache) {
    constexpr std::size_t alignment = alignof(std::max_align_t);
    constexpr std::size_t offset = (sizeof(Derived) + alignment - 1) / alignment * alignment;
    static_assert(offset + 64 <= CellCache::block_size, "a few buffers should fit");
    const bool inside = type.size <= CellCache::block_size - offset && type.alignment <= alignment;
    void* const block = cache != nullptr ? cache->take() : ::operator new(offset + (inside ? type.size : 0));
    auto* const cell = ::new (block) Derived;
    cell->set_references(1);
    cell->cache_ = cache;
    cell->value_ = static_cast<std::byte*>(block) + offset;
    cell->destroy_ = type.destroy;
    auto ref = Ref<Derived>::adopt(cell);
    if (!inside) cell->allocate_value(type);
    return ref;
  }

  Cell() noexcept {}  // NOLINT(modernize-use-equals-default): the union deletes the default one

  /// Gives the value storage of its own.
  void allocate_value(const ValueType& type);
  [[nodiscard]] void* value() const noexcept { return value_; }
  void value_constructed() noexcept { has_value_ = true; }
  void destroy_value() noexcept {
    if (std::exchange(has_value_, false) && destroy_ != nullptr) destroy_(value_);
  }

  /// Lets other scopes read the value, which may be before it is ready.
  void publish(const Origin& origin) noexcept {
    origin_ = origin;
    if (origin.mark.stream != nullptr) origin.mark.stream->retain();
    published_.store(true, std::memory_order_release);
  }
  [[nodiscard]] bool published() const noexcept { return published_.load(std::memory_order_acquire); }
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }

  /// Once only. The caller keeps the cell alive by either count.
  void succeed() noexcept { resolve(Status::State::ready); }
  void fail(Failure failure) noexcept;
  /// The same, in the name of its own scope.
  [[gnu::noinline]] void fail_by_name(const std::exception_ptr& error) noexcept { fail({error, name}); }

  [[nodiscard]] Status::State state() const noexcept {
    return static_cast<Status::State>(state_.load(std::memory_order_acquire) & outcome_mask);
  }
  /// As `state`, for somebody who wants the work to end: the watcher then loses no time over it.
  Status::State ask() noexcept {
    const Status::State now = state();
    if (now == Status::State::pending && published() && origin_.mark.stream != nullptr) {
      origin_.mark.stream->hurry();
    }
    return now;
  }
  /// Only once failed. Looking at it spares the error handler a report.
  [[nodiscard]] const Failure& failure() noexcept {
    observed_.store(true, std::memory_order_relaxed);
    return outcome_.failure;
  }
  bool wait_until(Deadline deadline);
  bool listen(Listener& listener) noexcept;

  void follow() noexcept { followers_.fetch_add(1, std::memory_order_relaxed); }
  void unfollow() noexcept {
    if (followers_.fetch_sub(1, std::memory_order_acq_rel) == 1) dispose();
  }

  /// An open scope is on no stream's queue yet, so a scope that takes the value could not wait for it.
  void begin_read() {
    if (readers_.fetch_add(1, std::memory_order_acq_rel) < 0) refuse_taken();
  }
  void end_read() noexcept { readers_.fetch_sub(1, std::memory_order_release); }
  void take();
  void require_not_taken() {
    if (readers_.load(std::memory_order_acquire) < 0) refuse_taken();
  }

  /// Of the scope that makes the value. The derived class owns the characters.
  std::string_view name;
  /// Such a reader is on streams that a scope which takes the value could not find.
  std::atomic<bool> read_by_another_runtime{false};

 protected:
  ~Cell() override = default;

 private:
  static constexpr std::uint32_t outcome_mask = 3;
  static constexpr std::uint32_t has_sleepers = 4;
  static constexpr std::uint32_t has_listeners = 8;
  static constexpr int taken = -(1 << 30);

  /// Constructed only by `fail`, so that a success pays nothing for it.
  union Outcome {
    Outcome() noexcept {}  // NOLINT(modernize-use-equals-default)
    ~Outcome() {}          // NOLINT(modernize-use-equals-default)
    Failure failure;
  };

  void unreferenced() noexcept final;
  void dispose() noexcept;
  void drop_failure() noexcept;
  void resolve(Status::State outcome) noexcept {
    const std::uint32_t before =
        state_.exchange(static_cast<std::uint32_t>(outcome), std::memory_order_acq_rel);
    if (before != 0) announce(before);
  }
  void announce(std::uint32_t interest) noexcept;
  [[noreturn]] void refuse_taken();

  std::atomic<std::uint32_t> followers_{1};
  std::atomic<std::uint32_t> state_{0};
  std::atomic<int> readers_{0};
  std::atomic<Listener*> listeners_{nullptr};
  std::atomic<bool> published_{false};
  std::atomic<bool> observed_{false};
  bool has_value_ = false;
  std::uint32_t own_alignment_ = 0;  // Of the value's own allocation, if it has one.
  CellCache* cache_ = nullptr;
  void* value_ = nullptr;
  void (*destroy_)(void*) noexcept = nullptr;
  Origin origin_;  // Keeps the Stream object, though not its handle.
  Outcome outcome_;
};

/// Throws if the future is empty.
inline Cell& cell_of(const FutureBase& future) {
  if (!future.cell_) FutureBase::refuse_empty();
  return static_cast<Cell&>(*future.cell_);
}

}  // namespace sluice::detail

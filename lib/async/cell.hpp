#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <exception>
#include <string>
#include <string_view>

#include <sluice/async/future.hpp>
#include <sluice/core/value_type.hpp>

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

/// The state behind a Future, in one allocation with a small value. It has two counts: Counted's keeps the
/// value, and the followers keep only the outcome.
class Cell : public Counted {
 public:
  /// Spare bytes to allocate behind the object.
  struct Room {
    std::size_t bytes;
  };
  static void* operator new(std::size_t size, Room room) { return ::operator new(size + room.bytes); }
  static void operator delete(void* cell, Room /*room*/) noexcept { ::operator delete(cell); }
  static void* operator new(std::size_t size) { return ::operator new(size); }
  static void operator delete(void* cell) noexcept { ::operator delete(cell); }

  /// A large value gets an allocation of its own, which a Status does not keep.
  static bool fits_inside(const ValueType& type) noexcept {
    return type.size <= 512 && type.alignment <= alignof(std::max_align_t);
  }

  /// Makes a `Derived` with storage for one value of `type`.
  template <class Derived>
  static Ref<Derived> make(const ValueType& type) {
    const bool inside = fits_inside(type);
    constexpr std::size_t padding = -sizeof(Derived) % alignof(std::max_align_t);
    Ref<Derived> cell{new (Room{inside ? padding + type.size : 0}) Derived};
    if (inside) {
      cell->value_ = reinterpret_cast<std::byte*>(cell.get() + 1) + padding;
      cell->destroy_ = type.destroy;
    } else {
      cell->allocate_value(type);
    }
    return cell;
  }

  Cell() = default;

  /// Gives the value storage of its own.
  void allocate_value(const ValueType& type);
  [[nodiscard]] void* value() const noexcept { return value_; }
  void value_constructed() noexcept { has_value_ = true; }
  void destroy_value() noexcept;

  /// Lets other scopes read the value, which may be before it is ready.
  void publish(const Origin& origin) noexcept {
    origin_ = origin;
    stream_ = Ref{origin.mark.stream};
    published_.store(true, std::memory_order_release);
  }
  [[nodiscard]] bool published() const noexcept { return published_.load(std::memory_order_acquire); }
  [[nodiscard]] const Origin& origin() const noexcept { return origin_; }

  /// Once only. The caller keeps the cell alive by either count.
  void succeed() noexcept { resolve(Status::State::ready); }
  void fail(Failure failure) noexcept;

  [[nodiscard]] Status::State state() const noexcept {
    return static_cast<Status::State>(state_.load(std::memory_order_acquire) & ~sleeper_bit);
  }
  /// Only once failed. Looking at it spares the error handler a report.
  [[nodiscard]] const Failure& failure() noexcept {
    observed_.store(true, std::memory_order_relaxed);
    return failure_;
  }
  bool wait_until(std::chrono::steady_clock::time_point deadline);
  bool listen(Listener& listener) noexcept;

  void follow() noexcept { followers_.fetch_add(1, std::memory_order_relaxed); }
  void unfollow() noexcept {
    if (followers_.fetch_sub(1, std::memory_order_acq_rel) == 1) delete this;
  }

  /// An open scope is on no stream's queue yet, so a scope that takes the value could not wait for it.
  void begin_read();
  void end_read() noexcept { readers_.fetch_sub(1, std::memory_order_release); }
  void take();
  void require_not_taken() const;

  /// Of the scope that makes the value. The derived class owns the characters.
  std::string_view name;

 protected:
  ~Cell() override;

 private:
  static constexpr std::uint32_t sleeper_bit = 4;
  static constexpr int taken = -(1 << 30);

  void unreferenced() noexcept override;
  void resolve(Status::State outcome) noexcept;

  std::atomic<std::uint32_t> followers_{1};
  std::atomic<std::uint32_t> state_{0};
  std::atomic<int> readers_{0};
  std::atomic<Listener*> listeners_{nullptr};
  std::atomic<bool> published_{false};
  std::atomic<bool> observed_{false};
  bool has_value_ = false;
  std::uint32_t own_alignment_ = 0;  // Of the value's own allocation, if it has one.
  void* value_ = nullptr;
  void (*destroy_)(void*) noexcept = nullptr;
  Origin origin_;
  Ref<Stream> stream_;
  Failure failure_;
};

}  // namespace sluice::detail

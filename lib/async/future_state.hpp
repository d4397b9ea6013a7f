#pragma once

#include <atomic>
#include <cstddef>
#include <string_view>

#include <sluice/async/future.hpp>

#include "async/outcome.hpp"
#include "async/state_cache.hpp"
#include "async/stored_value.hpp"

namespace sluice::detail {

/// What a Future shares with its copies. Its job is to keep an outcome and a value for as long as each is
/// needed, which takes three counts:
///
/// - Counted's is of the *handles*, through which host code can still reach the value.
/// - The *value hold* keeps the value. Queued work holds it, and so do the handles, together.
/// - The *followers* keep only the outcome. Each Status is one, and so is the value.
class FutureState : public Counted {
 public:
  /// What a higher layer keeps about the value.
  class Attachment {
   public:
    /// No host code can reach the value any more, though queued work may still hold it.
    virtual void handles_gone() noexcept = 0;
    /// The value has been destroyed. This is the last call.
    virtual void value_gone() noexcept = 0;

   protected:
    ~Attachment() = default;
  };

  /// Makes a `Derived`, whose first base is FutureState, with room for one value of `type`. A large value
  /// gets an allocation of its own, which a Status does not keep.
  template <class Derived>
  static Ref<Derived> make(const ValueType& type, StateCache* cache) {
    constexpr std::size_t alignment = alignof(std::max_align_t);
    constexpr std::size_t offset = (sizeof(Derived) + alignment - 1) / alignment * alignment;
    static_assert(offset + 128 <= StateCache::block_size, "a few buffers should fit");
    const bool inside = type.size <= StateCache::block_size - offset && type.alignment <= alignment;
    void* const block = cache != nullptr ? cache->take() : ::operator new(offset + (inside ? type.size : 0));
    Ref<Derived> state{::new (block) Derived};
    state->cache_ = cache;
    if (inside) {
      state->value.place(static_cast<std::byte*>(block) + offset, type);
    } else {
      state->value.allocate(type);
    }
    return state;
  }

  FutureState() noexcept = default;

  /// The state of the outcome, for somebody who wants the work to end. Pending work is hurried.
  Status::State ask() noexcept {
    if (outcome.pending()) hurry();
    return outcome.state();
  }
  /// Hurries the work, and waits for it as Outcome::wait_until does.
  bool wait_until(Deadline deadline) {
    return ask() != Status::State::pending || outcome.wait_until(deadline);
  }

  [[nodiscard]] Counted& value_hold() noexcept { return value_hold_; }

  void follow() noexcept { followers_.fetch_add(1, std::memory_order_relaxed); }
  void unfollow() noexcept;

  /// Throws if a scope has taken the value.
  void require_not_taken() const;

  Outcome outcome;
  StoredValue value;
  /// The name of whatever makes the value. A derived class owns the characters, unless they are a literal.
  std::string_view name;
  /// Whether scopes may read the value, which may be before it is ready.
  std::atomic<bool> published{false};
  std::atomic<bool> taken{false};
  /// It is set at most once.
  std::atomic<Attachment*> attachment{nullptr};

 protected:
  ~FutureState() override = default;

 private:
  class ValueHold final : public Counted {
   public:
    explicit ValueHold(FutureState& state) noexcept : state_{state} { set_references(1); }
    ~ValueHold() override = default;

   private:
    void unreferenced() noexcept override;

    FutureState& state_;
  };

  /// Asks for the end of the work to be noticed without delay.
  virtual void hurry() noexcept {}
  void unreferenced() noexcept final;

  ValueHold value_hold_{*this};
  std::atomic<std::uint32_t> followers_{1};
  StateCache* cache_ = nullptr;
};

/// Throws if the future is empty.
inline FutureState& state_of(const FutureBase& future) {
  if (!future.state_) FutureBase::refuse_empty();
  return static_cast<FutureState&>(*future.state_);
}

}  // namespace sluice::detail

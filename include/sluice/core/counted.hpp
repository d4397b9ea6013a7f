#pragma once

#include <atomic>
#include <cstdint>
#include <utility>

#include <sluice/core/export.hpp>

namespace sluice {

/// Something that queued work can keep alive, through Context::hold, with no heap allocation. It starts
/// with no references. Any thread may retain and release.
class SLUICE_API Counted {
 public:
  Counted(const Counted&) = delete;
  Counted& operator=(const Counted&) = delete;

  void retain() noexcept { references_.fetch_add(1, std::memory_order_relaxed); }
  void release() noexcept {
    if (references_.fetch_sub(1, std::memory_order_acq_rel) == 1) unreferenced();
  }
  [[nodiscard]] std::uint32_t references() const noexcept {
    return references_.load(std::memory_order_acquire);
  }

 protected:
  Counted() = default;
  virtual ~Counted() = default;

  /// Sets the count of an object that no other thread can reach.
  void set_references(std::uint32_t count) noexcept { references_.store(count, std::memory_order_relaxed); }

 private:
  /// Runs on whichever thread released last, the completion watcher included, so it must not block.
  virtual void unreferenced() noexcept = 0;

  std::atomic<std::uint32_t> references_{0};
};

/// Owns one reference to a Counted object.
template <class T>
class Ref {
 public:
  Ref() = default;
  explicit Ref(T* object) noexcept : object_{object} {
    if (object_ != nullptr) object_->retain();
  }
  Ref(const Ref& other) noexcept : Ref{other.object_} {}
  Ref(Ref&& other) noexcept : object_{std::exchange(other.object_, nullptr)} {}
  template <class Derived>
  Ref(Ref<Derived>&& other) noexcept : object_{std::exchange(other.object_, nullptr)} {}
  Ref& operator=(Ref other) noexcept {
    std::swap(object_, other.object_);
    return *this;
  }
  ~Ref() {
    if (object_ != nullptr) object_->release();
  }

  /// Takes over a reference that is already counted.
  [[nodiscard]] static Ref adopt(T* object) noexcept {
    Ref ref;
    ref.object_ = object;
    return ref;
  }

  [[nodiscard]] T* get() const noexcept { return object_; }
  T* operator->() const noexcept { return object_; }
  T& operator*() const noexcept { return *object_; }
  explicit operator bool() const noexcept { return object_ != nullptr; }

 private:
  template <class>
  friend class Ref;

  T* object_ = nullptr;
};

}  // namespace sluice

#pragma once

#include <utility>

#include <sluice/runtime/runtime.hpp>

namespace sluice {
namespace detail {

class SLUICE_API HandoffBase {
 public:
  HandoffBase(HandoffBase&&) noexcept = default;
  HandoffBase& operator=(HandoffBase&&) = delete;

 protected:
  HandoffBase(const Runtime& runtime, FutureBase product, cudaStream_t stream);
  ~HandoffBase();

  [[nodiscard]] const void* value() const noexcept { return value_; }

 private:
  RuntimeLink runtime_;
  Future<void> product_;
  cudaStream_t stream_;
  const void* value_ = nullptr;
};

}  // namespace detail

/// Lends a product to your own stream, for code that has no Context. What you queue there while the hand-off
/// lives is ordered after the product's work, and the product is kept until all of that has ended. The stream
/// must outlive the hand-off, but need not outlive the work. It counts as an open reader, so the product
/// cannot be taken meanwhile. It may move between threads. Nothing here blocks, except that a hand-off which
/// ends after its runtime has closed waits for the stream.
template <class T>
class Handoff : private detail::HandoffBase {
 public:
  /// Rethrows the product's failure, and refuses what Context::get and ScopeOptions::stream would.
  [[nodiscard]] Handoff(Runtime& runtime, Future<T> product, cudaStream_t stream)
      : HandoffBase{runtime, std::move(product), stream} {}

  const T& operator*() const& noexcept { return *operator->(); }
  const T* operator->() const& noexcept { return static_cast<const T*>(value()); }
  /// A temporary would end before the work is queued.
  void operator*() const&& = delete;
  const T* operator->() const&& = delete;
};

}  // namespace sluice

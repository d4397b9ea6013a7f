#pragma once

#include <memory>
#include <mutex>
#include <utility>

namespace sluice {
namespace detail {

/// A parameter's latest value, whatever its type. Any threads may call at once.
class ParameterValue {
 public:
  [[nodiscard]] std::shared_ptr<const void> get() const noexcept {
    const std::scoped_lock lock{mutex_};
    return value_;
  }
  /// Gives the old value, so that it is destroyed under no lock.
  std::shared_ptr<const void> exchange(std::shared_ptr<const void> value) noexcept {
    const std::scoped_lock lock{mutex_};
    return std::exchange(value_, std::move(value));
  }

 private:
  mutable std::mutex mutex_;
  std::shared_ptr<const void> value_;
};

}  // namespace detail

/// Changes a product while frames run. It comes from Graph::parameter, and may outlive the pipeline. Its
/// copies set the same product, and any threads may call at once.
template <class T>
class Parameter {
 public:
  // These leave out moves, so that no handle is ever empty.
  Parameter(const Parameter&) = default;
  Parameter& operator=(const Parameter&) = default;
  ~Parameter() = default;

  /// Frames that are submitted from now on see `value`, and earlier ones keep theirs. It never waits. The old
  /// value is destroyed when the last of its frames ends, perhaps on the completion watcher.
  void set(T value) const { value_->exchange(std::make_shared<const T>(std::move(value))); }

 private:
  friend class Graph;

  Parameter() = default;

  std::shared_ptr<detail::ParameterValue> value_ = std::make_shared<detail::ParameterValue>();
};

}  // namespace sluice

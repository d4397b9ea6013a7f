#pragma once

#include <cstdint>
#include <memory>
#include <unordered_map>
#include <utility>
#include <vector>

namespace sluice::sim {

/// The live objects of one type, by handle. A handle's value comes back only when `add` is asked to reuse.
template <class T>
class Registry {
 public:
  Registry(std::uint64_t first, std::uint64_t step) : first_{first}, step_{step}, next_{first} {}

  std::uint64_t add(std::shared_ptr<T> object, bool reuse) {
    std::uint64_t handle = next_;
    if (reuse && !freed_.empty()) {
      handle = freed_.back();
      freed_.pop_back();
    } else {
      next_ += step_;
    }
    objects_.emplace(handle, std::move(object));
    return handle;
  }

  void remove(std::uint64_t handle) {
    objects_.erase(handle);
    if (freed_.size() == remembered) freed_.erase(freed_.begin(), freed_.begin() + remembered / 2);
    freed_.push_back(handle);
  }

  /// Null if there is none.
  [[nodiscard]] std::shared_ptr<T> find(std::uint64_t handle) const {
    const auto entry = objects_.find(handle);
    return entry == objects_.end() ? nullptr : entry->second;
  }

  [[nodiscard]] bool was_issued(std::uint64_t handle) const {
    return handle >= first_ && handle < next_ && (handle - first_) % step_ == 0;
  }

  [[nodiscard]] const auto& objects() const { return objects_; }

 private:
  static constexpr std::size_t remembered = 1024;

  std::uint64_t first_;
  std::uint64_t step_;
  std::uint64_t next_;
  std::unordered_map<std::uint64_t, std::shared_ptr<T>> objects_;
  std::vector<std::uint64_t> freed_;
};

}  // namespace sluice::sim

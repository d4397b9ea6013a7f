#pragma once

#include <cstddef>
#include <cstdint>

#include <sluice/core/export.hpp>
#include <sluice/core/passkey.hpp>

namespace sluice {
namespace detail {

/// One of a finished frame's outputs.
struct FrameEntry {
  std::uint32_t id;
  void* value;  ///< Null if it was filtered out.
  void (*destroy)(void* value) noexcept;
};

}  // namespace detail

/// Names one of a graph's outputs in its frames. A plain value, from Graph::output.
template <class T>
class Output {
  friend class Frame;
  friend class Graph;

  explicit Output(std::uint32_t id) noexcept : id_{id} {}

  std::uint32_t id_;
};

/// The outputs of one frame, all of whose work has ended. It lives in its future, and owns them. Any threads
/// may read it at once.
class SLUICE_API Frame {
 public:
  Frame(detail::Passkey /*key*/, std::uint64_t index, detail::FrameEntry* entries, std::size_t count) noexcept
      : index_{index}, entries_{entries}, count_{count} {}
  ~Frame();
  Frame(const Frame&) = delete;
  Frame& operator=(const Frame&) = delete;

  /// Frames count from 0 in the order they were submitted.
  [[nodiscard]] std::uint64_t index() const noexcept { return index_; }

  /// Throws if the product was filtered out of this frame, or `output` is another graph's.
  template <class T>
  [[nodiscard]] const T& get(Output<T> output) const {
    return *static_cast<const T*>(look_up(output.id_, true));
  }

  /// As `get`, but null if it was filtered out.
  template <class T>
  [[nodiscard]] const T* find(Output<T> output) const {
    return static_cast<const T*>(look_up(output.id_, false));
  }

 private:
  [[nodiscard]] const void* look_up(std::uint32_t id, bool required) const;

  std::uint64_t index_;
  detail::FrameEntry* entries_;
  std::size_t count_;
};

}  // namespace sluice

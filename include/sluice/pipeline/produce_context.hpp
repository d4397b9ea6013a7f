#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <new>
#include <type_traits>
#include <utility>

#include <sluice/core/passkey.hpp>
#include <sluice/pipeline/ports.hpp>
#include <sluice/runtime/context.hpp>
#include <sluice/runtime/copy_to_device.hpp>

namespace sluice {
namespace detail {
class Step;
}  // namespace detail

/// A Context in a pipeline, which can also read the frame's products. Each call that takes a port does what
/// the Context call of that name does with a Future, and throws if the port is another producer's.
class SLUICE_API AcquireContext : public Context {
 public:
  AcquireContext(detail::Passkey key, detail::Scope& scope, detail::Step& step) noexcept
      : Context{key, scope}, step_{step} {}

  using Context::fetch, Context::get, Context::get_remote, Context::take;

  /// Frames count from 0 in the order they were submitted. Throws in a replayable producer.
  [[nodiscard]] std::uint64_t frame() const;
  [[nodiscard]] std::size_t lane() const noexcept;
  /// The number of frames that a serial producer has missed since it last returned normally. A frame counts
  /// as missed if the producer was skipped or threw in it, or if it was cancelled. Throws in any other kind
  /// of producer.
  [[nodiscard]] std::uint64_t missed_frames() const;

  template <class T>
  const T& get(In<T> port) {
    return *static_cast<const T*>(read_port(port.id, detail::Access::read, detail::device_copier<T>()));
  }
  /// Null in a frame that does not have it.
  template <class T>
  const T* get(OptionalIn<T> port) {
    return static_cast<const T*>(read_port(port.id, detail::Access::read, detail::device_copier<T>()));
  }

  template <class T>
  const T& get_remote(In<T> port) {
    return *static_cast<const T*>(read_port(port.id, detail::Access::remote));
  }
  template <class T>
  const T* get_remote(OptionalIn<T> port) {
    return static_cast<const T*>(read_port(port.id, detail::Access::remote));
  }

  template <DeviceData B>
  [[nodiscard]] auto fetch(In<B> port) {
    return copy(get_remote(port));
  }

  template <class T>
  T& take(InPlace<T> port) {
    return taken<T>(read_port(port.id, detail::Access::in_place, detail::device_copier<T>()));
  }

 protected:
  /// The storage of an output, which counts as set from now on.
  void* claim_output(detail::PortId port);
  void move_output(detail::PortId port, void* value);

 private:
  void* read_port(detail::PortId port, detail::Access access, detail::DeviceCopier copier = nullptr);

  detail::Step& step_;
};

/// The context of `produce`, which can also add products to the frame.
class ProduceContext : public AcquireContext {
 public:
  using AcquireContext::AcquireContext;

  /// Sets an output, once. All of them become visible together, and only if `produce` returns.
  template <class T>
  void put(Out<T> port, std::type_identity_t<T>&& value) {
    if constexpr (std::is_nothrow_move_constructible_v<T>) {
      ::new (claim_output(port.id)) T(std::move(value));
    } else {
      move_output(port.id, std::addressof(value));
    }
  }
  template <class T>
  void put(Out<T> port, const std::type_identity_t<T>& value) {
    constexpr bool copyable = std::is_constructible_v<T, const T&>;
    static_assert(copyable, "this product cannot be copied: write ctx.put(port, std::move(value))");
    if constexpr (copyable) put(port, T(value));
  }
};

}  // namespace sluice

#pragma once

#include <cstddef>
#include <cstdint>
#include <optional>
#include <string_view>

#include <sluice/core/export.hpp>
#include <sluice/core/passkey.hpp>
#include <sluice/device/stream_lease.hpp>
#include <sluice/memory/parts.hpp>

namespace sluice {
namespace detail {

struct Node;

enum class PortKind : std::uint8_t { in, optional_in, in_place, out, optional_out, previous, on_host };

struct PortId {
  std::uint32_t node;  ///< Unique in the process, so that another producer's port is caught.
  std::uint32_t index;
};

template <class T, PortKind Kind>
struct Port {
  explicit Port(PortId port) noexcept : id{port} {}
  PortId id;
};

}  // namespace detail

/// A producer's handles to its products. They are small values that Ports gives out, and that only this
/// producer's context accepts.
template <class T>
using In = detail::Port<T, detail::PortKind::in>;
template <class T>
using OptionalIn = detail::Port<T, detail::PortKind::optional_in>;
template <class T>
using InPlace = detail::Port<T, detail::PortKind::in_place>;
template <class T>
using Out = detail::Port<T, detail::PortKind::out>;

/// Where a producer runs. By default it follows its first input, or else its lane.
struct ProducerOptions {
  /// Inputs on any other device are refused.
  std::optional<int> device{};
  /// An input's stream is taken over only if it has this priority.
  std::optional<Priority> priority{};
  /// False leaves an input's stream to the next consumer.
  bool inherit = true;
  /// If true, the producer has one stream on each device, which it uses in every frame and which no other
  /// producer takes over.
  bool fixed_stream = false;
  /// If true, Sluice may replay the producer's work as a CUDA graph instead of calling the producer. By
  /// setting it you make two promises. The producer has no effect on the host, other than to put its outputs.
  /// It also queues the same work whenever the same inputs are present, they have the same shapes and host
  /// values, and it reads the same constants.
  bool replayable = false;
};

/// A producer's constructor uses this to declare what it reads and what it makes, and may use it only during
/// that call. Products are wired by name, and are checked when a Pipeline is made.
class SLUICE_API Ports {
 public:
  Ports(detail::Passkey /*key*/, detail::Node& node) noexcept : node_{node} {}
  Ports(const Ports&) = delete;
  Ports& operator=(const Ports&) = delete;

  /// The producer runs only in frames that have this product.
  template <class T>
  [[nodiscard]] In<T> consumes(std::string_view product) {
    return In<T>{declare(detail::PortKind::in, product, detail::movable_product_type<T>)};
  }

  /// The producer also runs where this product was filtered out, and in a graph that does not make it.
  template <class T>
  [[nodiscard]] OptionalIn<T> may_consume(std::string_view product) {
    return OptionalIn<T>{declare(detail::PortKind::optional_in, product, detail::movable_product_type<T>)};
  }

  /// As `consumes`, but the producer is called only once the work that makes the product has ended, so it may
  /// read a download. No thread waits for that. Reading it takes no stream.
  template <class T>
  [[nodiscard]] In<T> consumes_on_host(std::string_view product) {
    return In<T>{declare(detail::PortKind::on_host, product, detail::movable_product_type<T>)};
  }

  /// Reads the product of the frame that was submitted `back` frames earlier. The product may be this
  /// producer's own output. It is null if that frame did not make it, or if a flush or a frame that never
  /// started lies between the two frames. Reading it does not affect which stream the producer gets. No
  /// producer may take a product that is read in this way. Throws unless `back` is from 1 to 4096.
  template <class T>
  [[nodiscard]] OptionalIn<T> consumes_previous(std::string_view product, std::size_t back = 1) {
    return OptionalIn<T>{declare(detail::PortKind::previous, product, detail::movable_product_type<T>, back)};
  }

  /// Declares a product that the producer changes in place or moves from. The producer runs after all the
  /// product's other readers, both on the host and on the device. Only one producer may take a product, and
  /// that product cannot be one of the graph's outputs.
  template <class T>
  [[nodiscard]] InPlace<T> takes(std::string_view product) {
    return InPlace<T>{declare(detail::PortKind::in_place, product, detail::movable_product_type<T>)};
  }

  /// Returning without putting this product is an error.
  template <class T>
  [[nodiscard]] Out<T> produces(std::string_view product) {
    return Out<T>{declare(detail::PortKind::out, product, detail::movable_product_type<T>)};
  }

  /// Makes the producer a filter. In a frame where it does not put this product, the producers that need the
  /// product are skipped.
  template <class T>
  [[nodiscard]] Out<T> may_produce(std::string_view product) {
    return Out<T>{declare(detail::PortKind::optional_out, product, detail::movable_product_type<T>)};
  }

  /// Replaces the producer's options. A device that the runtime lacks is refused when the Pipeline is made.
  void set_options(const ProducerOptions& options) noexcept;

 private:
  detail::PortId declare(detail::PortKind kind, std::string_view product, const detail::ProductType& type,
                         std::size_t back = 0);

  detail::Node& node_;
};

}  // namespace sluice

#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string>
#include <string_view>
#include <type_traits>
#include <utility>
#include <vector>

#include <sluice/core/passkey.hpp>
#include <sluice/pipeline/pipeline.hpp>

namespace sluice {

/// What a full channel does. Whatever it drops is counted, and its reader sees a gap there.
enum class WhenFull : std::uint8_t {
  /// The source pipeline counts as full, so its `submit` blocks. Frames that it has already accepted still
  /// deliver their items.
  wait,
  drop_oldest,
  drop_newest,
};

struct ChannelOptions {
  /// How many items may wait before the channel is full. A channel that gathers windows has room for
  /// `WindowOptions::size - 1` more.
  std::size_t capacity = 4;
  WhenFull when_full = WhenFull::wait;
  /// Gets each of the reader's frames, failed ones too. It is called in order, for one frame at a time, on
  /// the reader's executor. A slow sink slows the reader down. What it throws goes to the error handler.
  Sink sink{};
  /// This applies only to paired channels. If one source's `submit` is waiting for the other source, it
  /// throws once none of the joined pipelines has made progress for this long.
  std::chrono::milliseconds partner_wait{10'000};
};

/// How items are gathered into frames. Each window begins `size - overlap` items after the one before.
struct WindowOptions {
  std::size_t size = 1;
  std::size_t overlap = 0;
};

/// The input of a pipeline that reads windows, with the oldest item first. A window is shorter than
/// WindowOptions::size only when a flush has ended it.
template <class T>
using Window = std::vector<Future<T>>;

/// The input of a pipeline that reads two channels.
template <class A, class B>
using Pair = std::pair<Future<A>, Future<B>>;

/// A snapshot of one channel.
struct ChannelStats {
  std::uint64_t sent = 0;     ///< The items that the source has made.
  std::uint64_t dropped = 0;  ///< The items that no frame received, whatever the reason.
  std::size_t waiting = 0;    ///< The items and failures that the channel holds now.
};

namespace detail {

class Outlet;

/// Builds a reader's input from its items, and gives its address.
using InputBuilder = std::function<void*(std::span<FutureBase> items)>;

SLUICE_API std::vector<std::shared_ptr<Outlet>> open_outlets(PipelineBase& reader, std::size_t count,
                                                             WindowOptions windows,
                                                             const ChannelOptions& options,
                                                             InputBuilder build);
SLUICE_API ChannelStats stats_of(const Outlet& outlet);

/// The producer behind Graph::send.
class SLUICE_API Sender : public SerialProducer {
 public:
  [[nodiscard]] const std::shared_ptr<Outlet>& outlet() const noexcept { return outlet_; }

 protected:
  explicit Sender(std::shared_ptr<Outlet> outlet) noexcept : outlet_{std::move(outlet)} {}

  /// Moves from `value`. The item is sent only if the producer succeeds.
  void add_item(void* value, const ProductType& type);

 private:
  std::shared_ptr<Outlet> outlet_;
};

/// `Product` is a T, or a vector of them.
template <class T, class Product>
class Send final : public Sender {
 public:
  Send(Ports& ports, std::string_view product, std::shared_ptr<Outlet> outlet)
      : Sender{std::move(outlet)}, product_{ports.takes<Product>(product)} {}

 private:
  void produce(ProduceContext& ctx) override {
    if constexpr (std::is_same_v<T, Product>) {
      add(std::move(ctx.take(product_)));
    } else {
      for (auto&& item : ctx.take(product_)) add(std::move(item));
    }
  }
  void add(T&& item) { add_item(std::addressof(item), movable_product_type<T>); }

  InPlace<Product> product_;
};

}  // namespace detail

/// A bounded queue from one pipeline, its source, to another, its reader. `open_channel` makes one, and
/// Graph::send gives it its source. Each item reaches the reader as a Future, as soon as the item's work has
/// been queued.
///
/// A Channel is a handle. Its copies name the same channel, and the channel goes on working when all of them
/// are gone. Any threads may call at once.
template <class T>
class Channel {
 public:
  Channel(detail::Passkey /*key*/, std::shared_ptr<detail::Outlet> outlet) noexcept
      : outlet_{std::move(outlet)} {}
  // These leave out moves, so that no handle is ever empty.
  Channel(const Channel&) = default;
  Channel& operator=(const Channel&) = default;
  ~Channel() = default;

  [[nodiscard]] ChannelStats stats() const { return detail::stats_of(*outlet_); }

 private:
  friend class Graph;

  std::shared_ptr<detail::Outlet> outlet_;
};

/// Opens a channel to `reader`, in which each item becomes one frame. The reader then accepts frames from
/// nowhere else, so call this before any other use of it. Throws if the reader already has a channel or has
/// had a frame, or if an option is invalid.
template <class T>
[[nodiscard]] Channel<T> open_channel(Pipeline<Future<T>>& reader, const ChannelOptions& options = {}) {
  const auto build = [input = Future<T>{}](std::span<detail::FutureBase> items) mutable -> void* {
    input = Future<T>{detail::passkey, std::move(items[0])};
    return &input;
  };
  return Channel<T>{detail::passkey, detail::open_outlets(reader, 1, {}, options, build)[0]};
}

/// The same for a reader that gets several items in each frame.
template <class T>
[[nodiscard]] Channel<T> open_channel(Pipeline<Window<T>>& reader, WindowOptions windows,
                                      const ChannelOptions& options = {}) {
  const auto build = [input = Window<T>{}](std::span<detail::FutureBase> items) mutable -> void* {
    input.clear();
    input.reserve(items.size());
    for (detail::FutureBase& item : items) input.emplace_back(detail::passkey, std::move(item));
    return &input;
  };
  return Channel<T>{detail::passkey, detail::open_outlets(reader, 1, windows, options, build)[0]};
}

/// The same for a reader that gets the items of two channels, paired in order.
template <class A, class B>
[[nodiscard]] std::pair<Channel<A>, Channel<B>> open_channels(Pipeline<Pair<A, B>>& reader,
                                                              const ChannelOptions& options = {}) {
  const auto build = [input = Pair<A, B>{}](std::span<detail::FutureBase> items) mutable -> void* {
    input = Pair<A, B>{Future<A>{detail::passkey, std::move(items[0])},
                       Future<B>{detail::passkey, std::move(items[1])}};
    return &input;
  };
  const auto outlets = detail::open_outlets(reader, 2, {}, options, build);
  return {Channel<A>{detail::passkey, outlets[0]}, Channel<B>{detail::passkey, outlets[1]}};
}

template <class T>
void Graph::send(std::string_view product, const Channel<T>& channel) {
  add<detail::Send<T, T>>(std::string{"send "}.append(product), product, channel.outlet_);
}

template <class T>
void Graph::send_each(std::string_view product, const Channel<T>& channel) {
  add<detail::Send<T, std::vector<T>>>(std::string{"send "}.append(product), product, channel.outlet_);
}

}  // namespace sluice

#pragma once

#include <cstdint>
#include <new>

#include <sluice/pipeline/produce_context.hpp>

namespace sluice {

class Graph;

namespace detail {

enum class ProducerKind : std::uint8_t { global, lane, serial, synchronizing };

/// What a pipeline sees of any producer.
class SLUICE_API Producer {
 public:
  Producer() = default;
  virtual ~Producer() = default;
  Producer(const Producer&) = delete;
  Producer& operator=(const Producer&) = delete;

 private:
  friend class Step;
  friend class sluice::Graph;
  using Handed = void;

  /// `acquired` is where a synchronizing producer's first half leaves its result for the second.
  virtual void run_acquire(AcquireContext& /*ctx*/, void* /*acquired*/) {}
  virtual void run_produce(ProduceContext& ctx, void* acquired) = 0;
  virtual void run_flush(ProduceContext& /*ctx*/) {}
};

}  // namespace detail

/// A producer with one instance, whose `produce` runs for many frames at once.
///
/// These rules hold for every kind of producer. Its constructor takes Ports& first. Its functions run on the
/// pipeline's executor, and should queue work without waiting for it. An exception from one of them fails
/// that frame, and the producers that depend on this one are skipped.
class SLUICE_API GlobalProducer : public detail::Producer {
 private:
  friend class Graph;
  static constexpr detail::ProducerKind producer_kind = detail::ProducerKind::global;

  virtual void produce(ProduceContext& ctx) const = 0;
  void run_produce(ProduceContext& ctx, void* /*acquired*/) final { produce(ctx); }
};

/// A producer with one instance for each lane, so `produce` may keep state. Its work is ordered on the device
/// after that of its previous call, even if that call failed. If it keeps a buffer between calls, pass that
/// buffer to Context::use.
class SLUICE_API LaneProducer : public detail::Producer {
 private:
  friend class Graph;
  static constexpr detail::ProducerKind producer_kind = detail::ProducerKind::lane;

  virtual void produce(ProduceContext& ctx) = 0;
  void run_produce(ProduceContext& ctx, void* /*acquired*/) final { produce(ctx); }
};

/// A producer with one instance, whose `produce` sees the frames one at a time and in order, as an
/// accumulator needs. Its work is ordered on the device as a LaneProducer's is.
class SLUICE_API SerialProducer : public detail::Producer {
 private:
  friend class Graph;
  static constexpr detail::ProducerKind producer_kind = detail::ProducerKind::serial;

  virtual void produce(ProduceContext& ctx) = 0;
  /// Pipeline::flush calls this at the end of a series of frames. It may put any of the producer's outputs,
  /// or none. It can read parameters, but its frame has no other inputs, so getting a required input throws.
  virtual void on_flush(ProduceContext& /*ctx*/) {}

  void run_flush(ProduceContext& ctx) final { on_flush(ctx); }
  void run_produce(ProduceContext& ctx, void* /*acquired*/) final { produce(ctx); }
};

/// For a producer that needs a result of the device on the host. One instance serves many frames at once.
template <class Acquired>
class SynchronizingProducer : public detail::Producer {
 private:
  friend class Graph;
  static constexpr detail::ProducerKind producer_kind = detail::ProducerKind::synchronizing;
  using Handed = Acquired;

  /// Queues work, and returns what `produce` will need: most often a download.
  virtual Acquired acquire(AcquireContext& ctx) const = 0;
  /// Runs once the work of `acquire` has ended, and no thread waits in between. Any work that it queues goes
  /// to the same device and stream.
  virtual void produce(ProduceContext& ctx, Acquired& acquired) const = 0;

  void run_acquire(AcquireContext& ctx, void* acquired) final { ::new (acquired) Acquired(acquire(ctx)); }
  void run_produce(ProduceContext& ctx, void* acquired) final {
    produce(ctx, *static_cast<Acquired*>(acquired));
  }
};

}  // namespace sluice

#pragma once

#include <stdexcept>
#include <vector>

#include <sluice/sluice.hpp>

#include "kernels.hpp"

// readout -> Unpack -> cells -+-> FindHits        -> hits     -+-> Calibrate -> calibrated
//                             +-> MeasureBaseline -> baseline -+
namespace reconstruction {

constexpr std::size_t detector_cells = 256;

using Readout = std::vector<int>;
using Cells = sluice::Buffer<int>;
using Hits = sluice::Buffer<Hit>;
using HostHits = sluice::HostBuffer<Hit>;

struct TruncatedReadout : std::runtime_error {
  TruncatedReadout() : runtime_error{"the readout is truncated"} {}
};

/// One element on the device, all of whose bytes are 0.
template <class T>
sluice::Buffer<T> zeroed(sluice::Context& ctx) {
  auto buffer = ctx.allocate<T>(1);
  sluice::check(cudaMemsetAsync(buffer.data(), 0, sizeof(T), ctx.stream()), "cudaMemsetAsync");
  return buffer;
}

/// Throws for a bad frame. That fails the frame, skips the rest of its diamond, and touches no other.
class Unpack final : public sluice::GlobalProducer {
 public:
  explicit Unpack(sluice::Ports& ports)
      : readout_{ports.consumes<Readout>("readout")}, cells_{ports.produces<Cells>("cells")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Readout& readout = ctx.get(readout_);
    if (readout.size() != detector_cells) throw TruncatedReadout{};
    ctx.put(cells_, ctx.upload(readout));
  }

  sluice::In<Readout> readout_;
  sluice::Out<Cells> cells_;
};

/// Only the device knows how many hits there are. No thread waits for the count to arrive.
class FindHits final : public sluice::SynchronizingProducer<sluice::HostBuffer<int>> {
 public:
  explicit FindHits(sluice::Ports& ports)
      : cells_{ports.consumes<Cells>("cells")}, hits_{ports.produces<Hits>("hits")} {}

 private:
  sluice::HostBuffer<int> acquire(sluice::AcquireContext& ctx) const override {
    const Cells& cells = ctx.get(cells_);
    auto count = zeroed<int>(ctx);
    find_hits(ctx.stream(), cells.data(), cells.size(), count.data(), nullptr);
    return ctx.download(count);
  }

  void produce(sluice::ProduceContext& ctx, sluice::HostBuffer<int>& count) const override {
    const Cells& cells = ctx.get(cells_);
    Hits hits = ctx.allocate<Hit>(static_cast<std::size_t>(count[0]));
    auto listed = zeroed<int>(ctx);
    find_hits(ctx.stream(), cells.data(), cells.size(), listed.data(), hits.data());
    ctx.put(hits_, std::move(hits));
  }

  sluice::In<Cells> cells_;
  sluice::Out<Hits> hits_;
};

/// The second reader of the cells, so it gets another stream and runs beside FindHits.
class MeasureBaseline final : public sluice::GlobalProducer {
 public:
  explicit MeasureBaseline(sluice::Ports& ports)
      : cells_{ports.consumes<Cells>("cells")},
        baseline_{ports.produces<sluice::Buffer<Baseline>>("baseline")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Cells& cells = ctx.get(cells_);
    auto baseline = zeroed<Baseline>(ctx);
    measure_baseline(ctx.stream(), cells.data(), cells.size(), baseline.data());
    ctx.put(baseline_, std::move(baseline));
  }

  sluice::In<Cells> cells_;
  sluice::Out<sluice::Buffer<Baseline>> baseline_;
};

/// Joins the two branches, and corrects the hits in place.
class Calibrate final : public sluice::GlobalProducer {
 public:
  explicit Calibrate(sluice::Ports& ports)
      : hits_{ports.takes<Hits>("hits")},
        baseline_{ports.consumes<sluice::Buffer<Baseline>>("baseline")},
        calibrated_{ports.produces<HostHits>("calibrated")} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    Hits& hits = ctx.take(hits_);               // Takes over that branch's stream,
    const auto& baseline = ctx.get(baseline_);  // which now waits for the other's.
    subtract_baseline(ctx.stream(), hits.data(), hits.size(), baseline.data());
    ctx.put(calibrated_, ctx.download(hits));
  }

  sluice::InPlace<Hits> hits_;
  sluice::In<sluice::Buffer<Baseline>> baseline_;
  sluice::Out<HostHits> calibrated_;
};

}  // namespace reconstruction

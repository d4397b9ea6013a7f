#pragma once

#include <cmath>
#include <stdexcept>
#include <utility>
#include <vector>

#include <sluice/kernels/reduce.cuh>
#include <sluice/pipeline/producer.hpp>

#include "products.cuh"
#include "samples.hpp"

namespace matched_filter {

using HostPeaks = sluice::HostBuffer<kernels::Peak<double>>;

/// Finds each template's best match. It needs a result of the device on the host, so it has two halves.
class Peaks final : public sluice::SynchronizingProducer<HostPeaks> {
 public:
  Peaks(sluice::Ports& ports, std::size_t templates)
      : snr_{ports.consumes<Reals>("snr")},
        matches_{ports.produces<std::vector<Match>>("matches")},
        templates_{templates} {}

 private:
  HostPeaks acquire(sluice::AcquireContext& ctx) const override {
    return ctx.download(kernels::find_peaks(ctx, ctx.get(snr_), templates_));
  }

  // Called once the download has ended. No thread has waited for it.
  void produce(sluice::ProduceContext& ctx, HostPeaks& peaks) const override {
    std::vector<Match> matches;
    for (const auto& peak : peaks) {
      if (!std::isnormal(peak.value)) {
        throw std::invalid_argument{"it has no noise at some frequencies, so no ratio can be formed"};
      }
      matches.push_back({peak.index, peak.value});
    }
    ctx.put(matches_, std::move(matches));
  }

  sluice::In<Reals> snr_;
  sluice::Out<std::vector<Match>> matches_;
  std::size_t templates_;
};

}  // namespace matched_filter

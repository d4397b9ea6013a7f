#pragma once

#include <cstddef>

#include <sluice/fft.hpp>
#include <sluice/sluice.hpp>

// samples -> Channelize -> spectra -+-> Integrate -> integration
//                                   +-> Preview   -> preview => a channel to the monitor
namespace spectrometer {

struct Settings {
  std::size_t fft_length = 256;
  std::size_t ffts_per_block = 4;
  std::size_t blocks_per_integration = 100;
  std::size_t blocks_per_preview = 10;

  [[nodiscard]] std::size_t block_size() const { return fft_length * ffts_per_block; }
  [[nodiscard]] std::size_t channels() const { return (fft_length / 2) + 1; }
};

using Samples = sluice::SharedHostBuffer<float>;  ///< One block, pinned so that its upload needs no staging.
using Spectra = sluice::Buffer<float2>;           ///< A row of channels for each FFT of a block.
using Integration = sluice::HostBuffer<float>;    ///< The power in each channel, summed over many blocks.
using HostSpectra = sluice::HostBuffer<float2>;

/// Uploads a block and transforms it.
class Channelize final : public sluice::GlobalProducer {
 public:
  Channelize(sluice::Ports& ports, sluice::FftPlanPool& plans, const Settings& settings);

 private:
  void produce(sluice::ProduceContext& ctx) const override;

  sluice::In<Samples> samples_;
  sluice::Out<Spectra> spectra_;
  sluice::FftPlanPool& plans_;
  Settings settings_;
};

/// Keeps the running sum, and puts it out each time that an integration is full.
class Integrate final : public sluice::SerialProducer {
 public:
  Integrate(sluice::Ports& ports, const Settings& settings);

 private:
  void produce(sluice::ProduceContext& ctx) override;

  sluice::In<Spectra> spectra_;
  sluice::Out<Integration> integration_;
  Settings settings_;
  sluice::Buffer<float> sum_;
  std::size_t blocks_ = 0;
};

/// Now and then brings a block's spectra to the host, for a monitor.
class Preview final : public sluice::GlobalProducer {
 public:
  Preview(sluice::Ports& ports, const Settings& settings);

 private:
  void produce(sluice::ProduceContext& ctx) const override;

  sluice::In<Spectra> spectra_;
  sluice::Out<HostSpectra> preview_;
  Settings settings_;
};

}  // namespace spectrometer

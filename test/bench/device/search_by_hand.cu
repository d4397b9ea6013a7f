#include "search/correlate.cuh"
#include "search/noise.cuh"
#include "search/normalise.cuh"
#include "search_by_hand.hpp"
#include "support.hpp"

namespace bench {

namespace kernels = sluice::kernels;
using kernels::block_size;
using kernels::grid_for;
using matched_filter::Template;
using Peak = kernels::Peak<double>;

struct SearchByHand::State {
  std::size_t count;
  std::size_t length;
  std::size_t segment;
  bool plain;
  sluice::Kernel correlate;

  std::size_t segments = ((length - segment) / (segment / 2)) + 1;
  std::size_t segment_bins = (segment / 2) + 1;
  std::size_t bins = (length / 2) + 1;
  dim3 reduction_grid = grid_for(length / 16, count);
  double window_power = 0;

  Owner owner{};
  cudaStream_t stream = plain ? nullptr : owner.stream();
  cufftHandle segment_plan = owner.plan(stream, CUFFT_D2Z, segment, segments);
  cufftHandle signal_plan = owner.plan(stream, CUFFT_D2Z, length, 1);
  cufftHandle bank_plan = owner.plan(stream, CUFFT_Z2Z, length, count);

  std::vector<double> pageable = std::vector<double>(length);
  double* staging = plain ? pageable.data() : owner.pinned<double>(length);
  Peak* host_peaks = owner.pinned<Peak>(count);
  double* taper = owner.device<double>(length);
  double* window = owner.device<double>(segment);
  double2* bank = owner.device<double2>(count * length);
  double* samples = owner.device<double>(length);
  double* windowed = owner.device<double>(segments * segment);
  double2* segment_spectra = owner.device<double2>(segments * segment_bins);
  double* noise = owner.device<double>(segment_bins);
  double* weights = owner.device<double>(bins);
  double* tapered = owner.device<double>(length);
  double2* spectrum = owner.device<double2>(bins);
  double2* correlation = owner.device<double2>(count * length);
  double* variances = owner.device<double>(count);
  double* snr = owner.device<double>(count * length);
  Peak* partials = owner.device<Peak>(count * reduction_grid.x);
  Peak* peaks = owner.device<Peak>(count);

  template <class T>
  void copy(T* to, const T* from, std::size_t elements) const {
    check(cudaMemcpyAsync(to, from, elements * sizeof(T), cudaMemcpyDefault, stream), "a copy");
  }

  void wait() const {
    check(cudaGetLastError(), "a launch");
    check(cudaStreamSynchronize(stream), "waiting");
  }

  template <class T>
  void cut(const T* from, const double* shape, T* to, std::size_t rows, std::size_t columns,
           std::size_t step) const {
    kernels::detail::cut_segments<<<grid_for(columns, rows), block_size, 0, stream>>>(from, shape, to, rows,
                                                                                      columns, step);
  }

  template <class T, class Load, class Operation>
  void reduce(T* results, Load load, T identity, Operation combine) const {
    T* const by_block = reinterpret_cast<T*>(partials);
    kernels::detail::reduce_by_block<<<reduction_grid, block_size, 0, stream>>>(by_block, count, length, load,
                                                                                identity, combine);
    kernels::detail::reduce_by_block<<<dim3{1, reduction_grid.y}, block_size, 0, stream>>>(
        results, count, reduction_grid.x, kernels::detail::Cell<T>{by_block, reduction_grid.x}, identity,
        combine);
  }

  void make_constants(const std::vector<Template>& templates) {
    kernels::detail::sample_window<<<grid_for(length), block_size, 0, stream>>>(taper, length,
                                                                                kernels::Tukey{1.0 / 8});
    kernels::detail::sample_window<<<grid_for(segment), block_size, 0, stream>>>(window, segment,
                                                                                 kernels::Blackman{});
    for (std::size_t i = 0; i < segment; ++i) {
      window_power += kernels::power(kernels::window_sample(kernels::Blackman{}, i, segment));
    }
    std::vector<double2> rescaled(count * length);
    for (std::size_t row = 0; row < count; ++row) {
      matched_filter::copy_rescaled(matched_filter::parts_of(templates[row]), &rescaled[row * length].x);
    }
    copy(correlation, rescaled.data(), rescaled.size());
    cut(correlation, taper, bank, count, length, length);
    check(cufftExecZ2Z(bank_plan, bank, bank, CUFFT_FORWARD), "the bank's transform");
    wait();
  }

  void weigh_noise() const {
    cut(samples, window, windowed, segments, segment, segment / 2);
    check(cufftExecD2Z(segment_plan, windowed, segment_spectra), "the segments' transform");
    kernels::detail::average_power<<<grid_for(segment_bins), block_size, 0, stream>>>(segment_spectra, noise,
                                                                                      segments, segment_bins);
    const auto points = static_cast<double>(length);
    matched_filter::invert_noise<<<grid_for(bins), block_size, 0, stream>>>(
        noise, segment_bins, segment / points, window_power / points, weights, bins);
  }

  void find_peaks() {
    cut(samples, taper, tapered, 1, length, length);
    check(cufftExecD2Z(signal_plan, tapered, spectrum), "the signal's transform");
    void* arguments[] = {&spectrum, &weights, &bank, &correlation};
    check(cudaLaunchKernel(static_cast<const void*>(correlate.handle()), grid_for(length), block_size,
                           arguments, 0, stream),
          "correlate");
    check(cufftExecZ2Z(bank_plan, correlation, correlation, CUFFT_INVERSE), "the inverse transform");
    reduce(variances, matched_filter::WeightedPower{bank, weights, length}, 0.0, kernels::Sum{});
    matched_filter::divide_by_sigma<<<grid_for(length, count), block_size, 0, stream>>>(
        correlation, variances, snr, count, length);
    reduce(peaks, kernels::detail::Candidate<double>{{snr, length}}, Peak{-1, length}, kernels::HigherPeak{});
  }
};

SearchByHand::SearchByHand(const std::vector<Template>& templates, double rate, sluice::KernelCache& cache,
                           bool plain) {
  const std::size_t length = templates.front().size();
  const sluice::KernelSource source{
      matched_filter::correlate_source,
      {.flags = {"-DLENGTH=" + std::to_string(length), "-DTEMPLATES=" + std::to_string(templates.size())}}};
  state_ = std::make_unique<State>(State{templates.size(), length, matched_filter::segment_length(rate),
                                         plain, cache.get(0, source, "correlate")});
  state_->make_constants(templates);
}

SearchByHand::~SearchByHand() = default;

std::vector<matched_filter::Match> SearchByHand::search(const matched_filter::Signal& signal) {
  State& state = *state_;
  matched_filter::check_signal(signal, state.length);
  matched_filter::copy_rescaled(signal, state.staging);
  state.copy(state.samples, state.staging, state.length);
  state.weigh_noise();
  state.find_peaks();
  state.copy(state.host_peaks, state.peaks, state.count);
  state.wait();

  std::vector<matched_filter::Match> matches(state.count);
  for (std::size_t i = 0; i < state.count; ++i)
    matches[i] = {state.host_peaks[i].index, state.host_peaks[i].value};
  return matches;
}

}  // namespace bench

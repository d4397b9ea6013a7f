#include <sluice/kernels/reduce.cuh>
#include <sluice/kernels/window.cuh>

#include "kernels/instances.hpp"

namespace kernels_test {
namespace {

namespace kernels = sluice::kernels;
using sluice::Context;

template <class Body>
auto result_of(sluice::Runtime& runtime, Body body) {
  const auto future = runtime.enqueue([&](Context& ctx) { return ctx.download(body(ctx)); });
  return std::vector(future.get().begin(), future.get().end());
}

template <class T, class Real>
Values<T> windowed(sluice::Runtime& runtime, const Values<T>& signal, const Values<Real>& window,
                   std::size_t step) {
  return result_of(runtime, [&](Context& ctx) {
    return kernels::apply_window(ctx, ctx.upload(signal), ctx.upload(window), step);
  });
}

}  // namespace

Values<double> Device::window(Window kind, std::size_t length) {
  return result_of(runtime, [&](Context& ctx) {
    if (kind == Window::hann) return kernels::make_window<double>(ctx, kernels::Hann{}, length);
    if (kind == Window::blackman) return kernels::make_window<double>(ctx, kernels::Blackman{}, length);
    return kernels::make_window<double>(ctx, kernels::Tukey{kind == Window::tukey_half ? 0.5 : 0}, length);
  });
}

Values<float> Device::apply_window(const Values<float>& signal, const Values<float>& window,
                                   std::size_t step) {
  return windowed(runtime, signal, window, step);
}

Values<double2> Device::apply_window(const Values<double2>& signal, const Values<double>& window,
                                     std::size_t step) {
  return windowed(runtime, signal, window, step);
}

Values<long long> Device::sum_rows(const Values<long long>& table, std::size_t rows) {
  // A read-only slice, between elements that would spoil the sums.
  return result_of(runtime, [&](Context& ctx) {
    auto padded = ctx.allocate<long long>(table.size() + 2);
    ctx.fill(padded, 1000);
    ctx.upload(table, padded.slice(1, table.size()));
    return kernels::sum_rows(ctx, padded.share().slice(1, table.size()), rows);
  });
}

Values<std::pair<float, std::size_t>> Device::find_peaks(const Values<float>& table, std::size_t rows) {
  Values<std::pair<float, std::size_t>> pairs;
  const auto body = [&](Context& ctx) { return kernels::find_peaks(ctx, ctx.upload(table), rows); };
  for (const auto& peak : result_of(runtime, body)) pairs.emplace_back(peak.value, peak.index);
  return pairs;
}

Values<float> Device::mean_power(const Values<float2>& table, std::size_t rows) {
  return result_of(runtime, [&](Context& ctx) { return kernels::mean_power(ctx, ctx.upload(table), rows); });
}

}  // namespace kernels_test

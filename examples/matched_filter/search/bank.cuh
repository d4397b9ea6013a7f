#pragma once

#include <utility>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/kernels/window.cuh>
#include <sluice/runtime/constant.hpp>

#include "products.cuh"
#include "samples.hpp"

namespace matched_filter {

/// What all frames share. A Constant is made once on each device, when the first frame there asks for it.
struct Bank {
  std::size_t count;
  std::size_t length;
  sluice::Constant<Reals> taper;
  sluice::Constant<Complexes> spectra;  ///< Of the tapered templates, one after another.
};

inline Bank make_bank(sluice::Runtime& runtime, sluice::FftPlanPool& plans, std::vector<Template> templates) {
  const std::size_t count = templates.size();
  const std::size_t length = templates.front().size();

  const auto make_taper = [length](sluice::Context& ctx) {
    return kernels::make_window<double>(ctx, kernels::Tukey{1.0 / 8}, length);
  };
  const sluice::Constant<Reals> taper{runtime, "taper", make_taper};

  auto make_spectra = [&plans, taper, count, length, templates = std::move(templates)](sluice::Context& ctx) {
    auto pinned = ctx.allocate_host<double2>(count * length);
    for (std::size_t row = 0; row < count; ++row)
      copy_rescaled(parts_of(templates[row]), &pinned[row * length].x);
    const Complexes tapered = kernels::apply_window(ctx, ctx.upload(pinned), ctx.get(taper));
    return plans.forward(ctx, tapered, {.batch = count});
  };
  return {count, length, taper, {runtime, "template bank", std::move(make_spectra)}};
}

}  // namespace matched_filter

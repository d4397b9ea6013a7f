// The typed transforms: what is checked before one is queued, and what is queued around it.
#include <algorithm>
#include <cmath>
#include <cstdint>

#include <fmt/core.h>

#include <sluice/core/error.hpp>
#include <sluice/fft/fft_plan_pool.hpp>

#include "geometry.hpp"
#include "kernels.hpp"
#include "plan.hpp"

namespace sluice {
namespace fft {
namespace {

void check_elements(const FftShape& shape, const Operand& buffer, bool real, std::string_view name) {
  if (buffer.precision == shape.precision && buffer.real == real) return;
  refuse(shape, fmt::format("the {} holds {} {}-precision numbers", name, buffer.real ? "real" : "complex",
                            buffer.precision == FftPrecision::float32 ? "single" : "double"));
}

void check_room(const FftShape& shape, const Operand& buffer, const Side& side, std::string_view name) {
  static_cast<void>(buffer.data());  // Refuses a released buffer.
  if (buffer.storage.bytes() < side.bytes()) {
    refuse(shape, fmt::format("the {} needs {} bytes, but its buffer has {}", name, side.bytes(),
                              buffer.storage.bytes()));
  }
}

void check_in_place(const FftShape& shape, const Geometry& geometry, const Operand& data) {
  check_elements(shape, data, data.real && shape.type != FftType::c2c, "buffer");
  const Side& in = geometry.input;
  const Side& out = geometry.output;
  for (std::size_t axis = 0; axis < Side::axes; ++axis) {
    if (in.counts[axis] == 1 && out.counts[axis] == 1) continue;
    const bool real_row = axis == Side::axes - 1 && shape.type != FftType::c2c;
    if (real_row ? in.steps[axis] != out.steps[axis]
                 : in.steps[axis] * in.element_bytes != out.steps[axis] * out.element_bytes) {
      refuse(shape, "each row of the output must start where the input's does, with the same stride");
    }
  }
}

void check_apart(const FftShape& shape, const Geometry& geometry, const Operand& input,
                 const Operand& output) {
  check_elements(shape, input, geometry.input.real, "input");
  check_elements(shape, output, geometry.output.real, "output");
  const auto from = reinterpret_cast<std::uintptr_t>(input.storage.data());
  const auto to = reinterpret_cast<std::uintptr_t>(output.storage.data());
  if (from < to + geometry.output.bytes() && to < from + geometry.input.bytes()) {
    refuse(shape, "the input and the output overlap, but the shape is not in place");
  }
}

bool destroys_input(const FftShape& shape) noexcept {
  const bool strided = shape.input.stride != 1 || shape.output.stride != 1;
  return !shape.in_place && (shape.type == FftType::c2r || (shape.type == FftType::r2c && strided));
}

detail::View points_of(const detail::Storage& storage, const Side& side) noexcept {
  return {storage, side.layout(), side.element_bytes};
}

// A copy of the input with the same layout, in `bytes` of memory. The gaps may be another stream's to write,
// so they are left out wherever that can be done.
detail::Storage copy_of(detail::Transfers& transfers, const Operand& input, const Side& side,
                        std::size_t bytes) {
  detail::Storage copy = transfers.allocate(Space::device, bytes, 1);
  const detail::ArrayLayout all{.extents = {side.size}, .strides = {1}};
  const detail::ArrayLayout part = side.layout().is_nested() ? side.layout() : all;
  transfers.copy({input.storage, part, side.element_bytes}, {copy, part, side.element_bytes});
  return copy;
}

cufftResult execute(cufftHandle plan, const FftShape& shape, void* in, void* out, int direction) {
  const bool single = shape.precision == FftPrecision::float32;
  if (shape.type == FftType::r2c) {
    return single ? cufftExecR2C(plan, static_cast<float*>(in), static_cast<float2*>(out))
                  : cufftExecD2Z(plan, static_cast<double*>(in), static_cast<double2*>(out));
  }
  if (shape.type == FftType::c2r) {
    return single ? cufftExecC2R(plan, static_cast<float2*>(in), static_cast<float*>(out))
                  : cufftExecZ2D(plan, static_cast<double2*>(in), static_cast<double*>(out));
  }
  return single ? cufftExecC2C(plan, static_cast<float2*>(in), static_cast<float2*>(out), direction)
                : cufftExecZ2Z(plan, static_cast<double2*>(in), static_cast<double2*>(out), direction);
}

double factor_for(FftNorm norm, bool forward, double points) noexcept {
  if (norm == FftNorm::ortho) return 1 / std::sqrt(points);
  return (norm == FftNorm::forward) == forward ? 1 / points : 1;
}

}  // namespace
}  // namespace fft

detail::Storage FftPlanPool::run_packed(Context& ctx, Job job, FftType type, const fft::Operand& input,
                                        const FftOptions& options) {
  detail::Transfers transfers{ctx};
  transfers.use(input.storage);
  const std::size_t size = input.layout.count();
  FftShape shape{options.extents, options.batch, type, input.precision};
  if (shape.extents.rank() == 0) {
    // Any length serves for a batch of none.
    const std::size_t each = shape.batch == 0 ? 2 : size / shape.batch;
    shape.extents = type == FftType::c2r && each > 0 ? 2 * (each - 1) : each;
  }
  const fft::Geometry geometry{shape};
  if (size != geometry.input.size) {
    fft::refuse(shape, fmt::format("it takes {} elements, but the input has {}", geometry.input.size, size));
  }
  detail::Storage result = transfers.allocate(Space::device, geometry.output.bytes(), 1);
  const fft::Operand output{fft::points_of(result, geometry.output), shape.precision, geometry.output.real};
  run(ctx, job, shape, input, &output, options.norm);
  return result;
}

void FftPlanPool::run(Context& ctx, Job job, const FftShape& shape, const fft::Operand& input,
                      const fft::Operand* output, FftNorm norm) {
  const fft::Geometry geometry{shape};
  const bool forward = job == Job::forward;
  if (shape.type == (forward ? FftType::c2r : FftType::r2c)) {
    fft::refuse(shape, forward ? "it has no forward direction" : "it has no inverse direction");
  }
  if (shape.in_place != (output == nullptr)) {
    fft::refuse(shape, shape.in_place ? "it takes one buffer" : "it takes an input and an output");
  }
  const fft::Operand& target = shape.in_place ? input : *output;
  if (shape.in_place) {
    fft::check_in_place(shape, geometry, input);
  } else {
    fft::check_apart(shape, geometry, input, target);
  }
  fft::check_room(shape, input, geometry.input, "input");
  fft::check_room(shape, target, geometry.output, "output");
  if (!geometry.output.layout().is_nested()) fft::refuse(shape, "the output's transforms overlap");
  if ((fft::destroys_input(shape) || shape.type == FftType::c2r) && !geometry.input.layout().is_nested()) {
    fft::refuse(shape, "the input's transforms overlap, and cuFFT overwrites them");
  }

  detail::Transfers transfers{ctx};
  transfers.use(input.storage);
  transfers.use(target.storage);
  if (shape.batch == 0) return;
  const FftLease plan = lease(ctx, shape);
  const detail::OnScopeDevice current{ctx};

  detail::Storage input_copy;
  detail::Storage output_copy;
  if (shape.in_place && !input.aligned()) {
    output_copy = fft::copy_of(transfers, input, geometry.input,
                               std::max(geometry.input.bytes(), geometry.output.bytes()));
  } else if (!input.aligned() || (fft::destroys_input(shape) && job != Job::consume)) {
    input_copy = fft::copy_of(transfers, input, geometry.input, geometry.input.bytes());
  }
  if (!shape.in_place && !target.aligned())
    output_copy = transfers.allocate(Space::device, geometry.output.bytes(), 1);
  void* const to = output_copy.bytes() > 0 ? output_copy.data() : target.data();
  void* from = shape.in_place ? to : input.data();
  if (input_copy.bytes() > 0) from = input_copy.data();

  const int direction = forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  if (shape.type == FftType::c2r) fft::make_hermitian(ctx.stream(), from, geometry, shape.precision);
  fft::check(fft::execute(plan.handle(), shape, from, to, direction), "executing", shape, ctx);
  if (const double factor = fft::factor_for(norm, forward, geometry.points); factor != 1) {
    fft::scale(ctx.stream(), to, geometry.output, shape.precision, factor);
  }

  if (output_copy.bytes() > 0) {
    transfers.copy(fft::points_of(output_copy, geometry.output),
                   fft::points_of(target.storage, geometry.output));
  }
  transfers.recycle(std::move(input_copy));
  transfers.recycle(std::move(output_copy));
}

}  // namespace sluice

// The typed transforms: what is checked before one is queued, and what is queued around it.
#include <cmath>
#include <cstdint>
#include <optional>

#include <fmt/core.h>

#include <sluice/core/error.hpp>
#include <sluice/device/device_guard.hpp>
#include <sluice/fft/fft_plan_pool.hpp>

#include "geometry.hpp"
#include "kernels.hpp"
#include "plan.hpp"

namespace sluice {
namespace fft {
namespace {

using Bytes = SharedBuffer<std::byte>;

void check_elements(const FftShape& shape, const Operand& buffer, bool real, std::string_view name) {
  if (buffer.precision == shape.precision && buffer.real == real) return;
  refuse(shape, fmt::format("the {} holds {} {}-precision numbers", name, buffer.real ? "real" : "complex",
                            buffer.precision == FftPrecision::float32 ? "single" : "double"));
}

void check_room(const FftShape& shape, const Operand& buffer, const Side& side, std::string_view name) {
  const auto address = reinterpret_cast<std::uintptr_t>(buffer.storage.data());
  if (buffer.storage.bytes() < side.bytes()) {
    refuse(shape, fmt::format("the {} needs {} bytes, but its buffer has {}", name, side.bytes(),
                              buffer.storage.bytes()));
  }
  const std::size_t alignment = side.real ? 2 * side.element_bytes : side.element_bytes;
  if (address % alignment != 0) {
    refuse(shape, fmt::format("the {} is not aligned to a complex number's {} bytes", name, alignment));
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
  ctx.use(fft::Bytes{detail::Storage{input.storage}});
  FftShape shape{options.extents, options.batch, type, input.precision};
  if (shape.extents.rank() == 0 && shape.batch != 0) {
    const std::size_t each = input.size / shape.batch;
    shape.extents = type == FftType::c2r && each > 0 ? 2 * (each - 1) : each;
  }
  const fft::Geometry geometry{shape};
  if (input.size != geometry.input.size) {
    fft::refuse(shape,
                fmt::format("it takes {} elements, but the input has {}", geometry.input.size, input.size));
  }
  Buffer<std::byte> bytes = ctx.allocate<std::byte>(geometry.output.bytes());
  const fft::Operand output{detail::storage_of(bytes), geometry.output.size, shape.precision,
                            geometry.output.real};
  run(ctx, job, shape, input, &output, options.norm);
  return std::move(detail::storage_of(bytes));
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
  if (!geometry.output.disjoint()) fft::refuse(shape, "the output's transforms overlap");
  if ((fft::destroys_input(shape) || shape.type == FftType::c2r) && !geometry.input.disjoint()) {
    fft::refuse(shape, "the input's transforms overlap, and cuFFT overwrites them");
  }

  const fft::Bytes source{detail::Storage{input.storage}};
  ctx.use(source);
  ctx.use(fft::Bytes{detail::Storage{target.storage}});
  const FftLease plan = lease(ctx, shape);
  // The user's code, or a scope that is open inside this one, may have moved the thread to another device.
  std::optional<DeviceGuard> guard;
  int current = 0;
  check(cudaGetDevice(&current), "cudaGetDevice");
  if (current != ctx.device()) guard.emplace(ctx.device());
  // The scope keeps the copy.
  void* const from =
      fft::destroys_input(shape) && job != Job::consume ? ctx.copy(source).data() : input.storage.data();
  void* const to = target.storage.data();
  const int direction = forward ? CUFFT_FORWARD : CUFFT_INVERSE;
  if (shape.type == FftType::c2r) fft::make_hermitian(ctx.stream(), from, geometry, shape.precision);
  fft::check(fft::execute(plan.handle(), shape, from, to, direction), "executing", shape, ctx);
  if (const double factor = fft::factor_for(norm, forward, geometry.points); factor != 1) {
    fft::scale(ctx.stream(), to, geometry.output, shape.precision, factor);
  }
}

}  // namespace sluice

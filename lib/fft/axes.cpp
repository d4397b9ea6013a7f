// Transforms of arrays: from NumPy's axes and any strides to the shapes that cuFFT takes.
#include <algorithm>
#include <optional>

#include <sluice/fft/fft_plan_pool.hpp>

#include "core/raise.hpp"

namespace sluice {
namespace fft {
namespace {

using detail::ArrayLayout;
using detail::raise;

/// Distinct axes of an array, each counted from 0.
struct AxisList {
  [[nodiscard]] ArrayLayout::Numbers all() const noexcept { return {axes.data(), size}; }
  [[nodiscard]] std::size_t last() const noexcept { return axes[size - 1]; }
  [[nodiscard]] bool contains(std::size_t axis) const noexcept { return std::ranges::count(all(), axis) > 0; }
  void add(std::size_t axis) noexcept { axes[size++] = axis; }

  std::array<std::size_t, ArrayLayout::max_rank> axes{};
  std::size_t size = 0;
};

// Only the last axis of a real transform is special, so the others are put in the order that packed memory
// has.
AxisList axes_to_transform(FftType type, const FftAxes& named, std::size_t rank) {
  AxisList listed;
  for (std::size_t i = 0; i < (named.size() == 0 ? rank : named.size()); ++i) {
    const std::size_t axis =
        named.size() == 0 ? i : static_cast<std::size_t>(named[i]) + (named[i] < 0 ? rank : 0);
    if (axis >= rank)
      raise(ErrorKind::invalid_argument, "an array of {} axes has no axis {}", rank, named[i]);
    if (listed.contains(axis)) raise(ErrorKind::invalid_argument, "the FFT names axis {} twice", axis);
    listed.add(axis);
  }
  AxisList sorted;
  for (std::size_t axis = 0; axis < rank; ++axis) {
    if (listed.contains(axis) && (type == FftType::c2c || axis != listed.last())) sorted.add(axis);
  }
  if (type != FftType::c2c) sorted.add(listed.last());
  return sorted;
}

// The view with its batch axes first, and then `axes` in their order.
Operand with_batch_first(Operand view, ArrayLayout::Numbers axes) {
  AxisList order;
  for (std::size_t axis = 0; axis < view.layout.rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) order.add(axis);
  }
  for (const std::size_t axis : axes) order.add(axis);
  view.layout = view.layout.permuted(order.all());
  return view;
}

// How cuFFT would describe a view whose first `batch_rank` axes are the batch, if it can.
std::optional<FftLayout> cufft_layout(const Operand& view, std::size_t batch_rank) {
  if (!view.aligned()) return std::nullopt;
  if (view.layout.is_packed()) return FftLayout{};
  const auto& [rank, extents, given_strides] = view.layout;
  // The stride of an axis of length 1 means nothing, so it gets one that suits.
  auto strides = given_strides;
  for (std::size_t axis = rank; axis-- > 0;) {
    if (extents[axis] == 1) strides[axis] = axis + 1 == rank ? 1 : strides[axis + 1] * extents[axis + 1];
    if (strides[axis] == 0) return std::nullopt;
  }

  FftLayout layout{.stride = strides[rank - 1]};
  std::array<std::int64_t, FftExtents::max_rank> embedding{static_cast<std::int64_t>(extents[batch_rank])};
  for (std::size_t axis = batch_rank + 1; axis < rank; ++axis) {
    const std::size_t room = strides[axis - 1] / strides[axis];
    if (strides[axis - 1] % strides[axis] != 0 || room < extents[axis]) return std::nullopt;
    embedding[axis - batch_rank] = static_cast<std::int64_t>(room);
  }
  layout.embedding = FftExtents{std::span{embedding}.first(rank - batch_rank)};

  std::size_t transforms = 1;
  for (std::size_t axis = batch_rank; axis-- > 0;) {
    if (extents[axis] == 1) continue;
    if (transforms == 1) layout.distance = strides[axis];
    if (strides[axis] != transforms * layout.distance) return std::nullopt;
    transforms *= extents[axis];
  }
  return layout;
}

// `points` is the real side of a real transform, with its batch axes first.
FftShape packed_shape(FftType type, const Operand& points, std::size_t batch_rank) {
  FftShape shape{.type = type, .precision = points.precision};
  for (const std::size_t length : points.layout.shape().first(batch_rank)) shape.batch *= length;
  std::array<std::int64_t, FftExtents::max_rank> extents{};
  std::ranges::copy(points.layout.shape().subspan(batch_rank), extents.begin());
  shape.extents = FftExtents{std::span{extents}.first(points.layout.rank - batch_rank)};
  return shape;
}

Operand packed_like(const Operand& view, const detail::Storage& storage) {
  return {{storage, ArrayLayout::packed(view.layout.shape()), view.element_bytes}, view.precision, view.real};
}

bool spans_meet(const Operand& a, const Operand& b) {
  return a.data() < b.data() + b.layout.span() * b.element_bytes &&
         b.data() < a.data() + a.layout.span() * a.element_bytes;
}

void check_output(FftType type, const Operand& input, const Operand& output, const ArrayLayout& wanted) {
  if (output.precision != input.precision || output.real != (type == FftType::c2r)) {
    raise(ErrorKind::invalid_argument, "the FFT's output must hold {} numbers of the input's precision",
          type == FftType::c2r ? "real" : "complex");
  }
  if (!std::ranges::equal(output.layout.shape(), wanted.shape())) {
    raise(ErrorKind::invalid_argument,
          "the FFT of an array of {} gives one of {}, but its output is one of {}",
          detail::in_braces(input.layout.shape()), detail::in_braces(wanted.shape()),
          detail::in_braces(output.layout.shape()));
  }
  output.layout.require_nested();
}

}  // namespace
}  // namespace fft

detail::ArrayLayout FftPlanPool::result_layout(FftType type, const fft::Operand& input,
                                               const FftArrayOptions& options) {
  const fft::AxisList axes = fft::axes_to_transform(type, options.axes, input.layout.rank);
  detail::ArrayLayout result = input.layout;
  for (const std::size_t axis : axes.all()) {
    if (result.extents[axis] > 0) continue;
    detail::raise(ErrorKind::invalid_argument, "an array of {} has nothing to transform along axis {}",
                  detail::in_braces(result.shape()), axis);
  }
  if (options.length != 0 && type != FftType::c2r) {
    detail::raise(ErrorKind::invalid_argument,
                  "only inverse_real takes a length: crop with a region, or pad with a copy");
  }
  std::size_t& last = result.extents[axes.last()];
  if (type == FftType::r2c) last = last / 2 + 1;
  if (type == FftType::c2r) {
    const std::size_t length = options.length != 0 ? options.length : 2 * (last - 1);
    if (length == 0 || length / 2 + 1 != last) {
      detail::raise(ErrorKind::invalid_argument,
                    "{} bins along axis {} are not the spectrum of {} real points: set the length", last,
                    axes.last(), length);
    }
    last = length;
  }
  return detail::ArrayLayout::packed(result.shape());
}

void FftPlanPool::run_array(Context& ctx, Job job, FftType type, const fft::Operand& input,
                            const fft::Operand& output, const FftArrayOptions& options) {
  const fft::AxisList list = fft::axes_to_transform(type, options.axes, input.layout.rank);
  FftArrayOptions resolved = options;
  if (type == FftType::c2r && options.length == 0) resolved.length = output.layout.extents[list.last()];
  fft::check_output(type, input, output, result_layout(type, input, resolved));
  detail::Transfers transfers{ctx};
  transfers.use(input.storage);
  transfers.use(output.storage);
  if (output.layout.count() == 0) return;

  const std::span axes = list.all();
  if (axes.size() <= FftExtents::max_rank) return run_axes(ctx, job, type, input, output, axes, options.norm);
  // cuFFT takes three axes at once. The fourth is transformed while the numbers are complex.
  if (type != FftType::c2r) {
    run_axes(ctx, job, type, input, output, axes.subspan(1), options.norm);
    return run_axes(ctx, job, FftType::c2c, output, output, axes.first(1), options.norm);
  }
  detail::Storage temporary = transfers.allocate(Space::device, input.layout.count(), input.element_bytes);
  const fft::Operand half_done = fft::packed_like(input, temporary);
  run_axes(ctx, job, FftType::c2c, input, half_done, axes.first(1), options.norm);
  run_axes(ctx, Job::consume, type, half_done, output, axes.subspan(1), options.norm);
  transfers.recycle(std::move(temporary));
}

void FftPlanPool::run_axes(Context& ctx, Job job, FftType type, const fft::Operand& input,
                           const fft::Operand& output, std::span<const std::size_t> axes, FftNorm norm) {
  const fft::Operand from = fft::with_batch_first(input, axes);
  const fft::Operand to = fft::with_batch_first(output, axes);
  const std::size_t batch_rank = from.layout.rank - axes.size();
  std::optional<FftLayout> from_layout = fft::cufft_layout(from, batch_rank);
  std::optional<FftLayout> to_layout = fft::cufft_layout(to, batch_rank);

  // cuFFT may overwrite the input of these two kinds of transform.
  if (type == FftType::c2r && job != Job::consume) from_layout.reset();
  if (type == FftType::r2c && from_layout && from_layout->stride != 1) from_layout.reset();
  if (type == FftType::r2c && to_layout && to_layout->stride != 1) to_layout.reset();
  const bool same_view = type == FftType::c2c && from.data() == to.data() && from_layout == to_layout;
  if (!same_view && to_layout && fft::spans_meet(from, to)) from_layout.reset();

  FftShape shape = fft::packed_shape(type, type == FftType::c2r ? to : from, batch_rank);
  shape.input = from_layout.value_or(FftLayout{});
  shape.output = to_layout.value_or(FftLayout{});
  shape.in_place = same_view || (type == FftType::c2c && !from_layout && !to_layout);

  detail::Transfers transfers{ctx};
  detail::Storage from_copy = from_layout ? detail::Storage{} : transfers.copy(from, Space::device);
  detail::Storage to_copy = to_layout || shape.in_place
                                ? detail::Storage{}
                                : transfers.allocate(Space::device, to.layout.count(), to.element_bytes);
  const fft::Operand source = from_layout ? from : fft::packed_like(from, from_copy);
  const fft::Operand target = to_layout ? to : fft::packed_like(to, shape.in_place ? from_copy : to_copy);
  run(ctx, type == FftType::c2r ? Job::consume : job, shape, source, shape.in_place ? nullptr : &target,
      norm);
  if (!to_layout) transfers.copy(target, to);
  transfers.recycle(std::move(from_copy));
  transfers.recycle(std::move(to_copy));
}

}  // namespace sluice

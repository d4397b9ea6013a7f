// Transforms are gathered into dense arrays of doubles for FFTW, so that one code path serves every layout.
#include "fft.hpp"

#include <algorithm>
#include <array>
#include <complex>
#include <cstring>
#include <functional>
#include <numeric>
#include <span>

#include <fftw3.h>

namespace sluice::sim {
namespace {

std::uint64_t times(std::uint64_t first, std::uint64_t second) {
  std::uint64_t product = 0;
  require_fft(!__builtin_mul_overflow(first, second, &product) && product >> 62 == 0, CUFFT_INVALID_SIZE);
  return product;
}

bool has_only_small_factors(std::int64_t extent) {
  for (std::int64_t factor = 2; factor <= 127; ++factor) {
    while (extent % factor == 0) extent /= factor;
  }
  return extent == 1;
}

/// One side of an execution, as three axes of elements.
struct Side {
  std::array<std::uint64_t, 3> extents{1, 1, 1};
  std::array<std::uint64_t, 3> steps{};  // In bytes, like `distance`.
  std::uint64_t distance = 0;
  std::uint64_t batch = 0;
  std::size_t real_bytes = 0;
  std::size_t element_bytes = 0;
  Rows rows;  // From the first byte to the last.

  Side(const Transform& transform, const FftLayout& layout, bool real, bool in_place)
      : batch{static_cast<std::uint64_t>(transform.batch)},
        real_bytes{transform.real_bytes()},
        element_bytes{real ? real_bytes : 2 * real_bytes} {
    std::copy_backward(transform.extents.begin(), transform.extents.end(), extents.end());
    const std::uint64_t bins = extents[2] / 2 + 1;
    if (!real && (transform.real_input() || transform.real_output())) extents[2] = bins;
    auto embedding = extents;
    if (real && in_place) embedding[2] = 2 * bins;
    std::copy_backward(layout.embedding.begin(), layout.embedding.end(), embedding.end());
    const bool basic = layout.embedding.empty();
    steps[2] = times(element_bytes, basic ? 1 : static_cast<std::uint64_t>(layout.stride));
    steps[1] = extents[0] * extents[1] > 1 || basic ? times(steps[2], embedding[2]) : 0;
    steps[0] = extents[0] > 1 || basic ? times(steps[1], embedding[1]) : 0;
    distance = basic ? times(steps[0], embedding[0])
                     : times(element_bytes, static_cast<std::uint64_t>(layout.distance));
    rows.width = times(batch - 1, distance) + element_bytes;
    for (std::size_t axis = 0; axis < 3; ++axis) rows.width += times(extents.at(axis) - 1, steps.at(axis));
    rows.pitch = rows.width;
  }

  /// Calls `visit(offset, bytes)` for each run of adjacent elements of one transform, in order.
  template <class Visit>
  void for_each_run(std::uint64_t index, const Visit& visit) const {
    const std::uint64_t run = steps[2] == element_bytes ? extents[2] : 1;
    for (std::uint64_t x = 0; x < extents[0]; ++x) {
      for (std::uint64_t y = 0; y < extents[1]; ++y) {
        for (std::uint64_t z = 0; z < extents[2]; z += run) {
          visit(rows.offset() + index * distance + x * steps[0] + y * steps[1] + z * steps[2],
                run * element_bytes);
        }
      }
    }
  }

  void touch(Simulator& sim, Operation& operation, Access access) const {
    for (std::uint64_t index = 0; index < batch; ++index) {
      for_each_run(index, [&](std::uint64_t offset, std::uint64_t bytes) {
        sim.checker.touch(operation, *rows.allocation, access, {offset, offset + bytes});
      });
    }
  }

  [[nodiscard]] std::uint64_t reals() const {
    return extents[0] * extents[1] * extents[2] * element_bytes / real_bytes;
  }
};

struct Execution {
  std::shared_ptr<const Transform> transform;
  int direction;
  Side input;
  Side output;
  Rows work_area;
  Rows state;

  [[nodiscard]] bool destroys_input() const {
    const bool strided = input.steps[2] != input.element_bytes || output.steps[2] != output.element_bytes;
    return input.rows.address != output.rows.address &&
           (transform->real_output() || (transform->real_input() && strided));
  }
};

/// FFTW ignores the part of a half spectrum that is not Hermitian. cuFFT's result is undefined, and at some
/// sizes is off by about as much, so here that part is turned into one that counts.
void leak_asymmetry(const Execution& execution, std::span<std::complex<double>> bins) {
  const auto [planes, rows, columns] = execution.input.extents;
  const std::vector original(bins.begin(), bins.end());
  for (std::uint64_t line = 0; line < bins.size() / columns; ++line) {
    const std::uint64_t row = line % rows;
    const std::uint64_t plane = line / rows % planes;
    const std::uint64_t mirror =
        line - row - plane * rows + (rows - row) % rows + (planes - plane) % planes * rows;
    for (const std::uint64_t column : {std::uint64_t{0}, columns - 1}) {
      if (column != 0 && execution.output.extents[2] % 2 != 0) continue;
      const std::complex<double> bin = original[line * columns + column];
      const std::complex<double> odd = (bin - std::conj(original[mirror * columns + column])) / 2.0;
      bins[line * columns + column] = bin + std::complex{odd.imag(), -odd.real()};
    }
  }
}

/// FFTW's planner is not thread-safe, but only the device thread comes here.
void transform_dense(const Execution& execution, std::vector<double>& from, std::vector<double>& to) {
  const Transform& transform = *execution.transform;
  std::vector<fftw_iodim64> axes(transform.extents.size());
  std::ptrdiff_t from_step = 1;
  std::ptrdiff_t to_step = 1;
  for (std::size_t i = 1; i <= axes.size(); ++i) {
    axes[axes.size() - i] = {transform.extents[axes.size() - i], from_step, to_step};
    from_step *= static_cast<std::ptrdiff_t>(execution.input.extents.at(3 - i));
    to_step *= static_cast<std::ptrdiff_t>(execution.output.extents.at(3 - i));
  }
  const fftw_iodim64 batch{transform.batch, from_step, to_step};
  const int rank = static_cast<int>(axes.size());
  auto* complex_from = reinterpret_cast<fftw_complex*>(from.data());
  auto* complex_to = reinterpret_cast<fftw_complex*>(to.data());
  fftw_plan plan = nullptr;
  if (transform.real_input()) {
    plan = fftw_plan_guru64_dft_r2c(rank, axes.data(), 1, &batch, from.data(), complex_to, FFTW_ESTIMATE);
  } else if (transform.real_output()) {
    leak_asymmetry(execution, {reinterpret_cast<std::complex<double>*>(from.data()), from.size() / 2});
    plan = fftw_plan_guru64_dft_c2r(rank, axes.data(), 1, &batch, complex_from, to.data(), FFTW_ESTIMATE);
  } else {
    plan = fftw_plan_guru64_dft(rank, axes.data(), 1, &batch, complex_from, complex_to, execution.direction,
                                FFTW_ESTIMATE);
  }
  if (plan == nullptr) throw std::runtime_error{"FFTW has no plan for it"};
  fftw_execute(plan);
  fftw_destroy_plan(plan);
}

template <class Real>
void compute(const Execution& execution, std::byte* input, std::byte* output) {
  const std::uint64_t batch = execution.input.batch;
  std::vector<double> from(batch * execution.input.reals());
  std::vector<double> to(batch * execution.output.reals());
  auto next_from = from.begin();
  for (std::uint64_t index = 0; index < batch; ++index) {
    execution.input.for_each_run(index, [&](std::uint64_t offset, std::uint64_t bytes) {
      next_from = std::copy_n(reinterpret_cast<const Real*>(input + offset), bytes / sizeof(Real), next_from);
    });
  }
  transform_dense(execution, from, to);
  for (std::uint64_t index = 0; index < batch && execution.destroys_input(); ++index) {
    execution.input.for_each_run(index, [&](std::uint64_t offset, std::uint64_t bytes) {
      std::memset(input + offset, poison, bytes);
    });
  }
  auto next_to = to.begin();
  for (std::uint64_t index = 0; index < batch; ++index) {
    execution.output.for_each_run(index, [&](std::uint64_t offset, std::uint64_t bytes) {
      std::generate_n(reinterpret_cast<Real*>(output + offset), bytes / sizeof(Real),
                      [&] { return static_cast<Real>(*next_to++); });
    });
  }
}

Progress execute(Simulator& sim, const Execution& execution, Operation& operation) {
  execution.input.touch(sim, operation, execution.destroys_input() ? Access::write : Access::read);
  execution.output.touch(sim, operation, Access::write);
  const auto work_area = access_rows(sim, operation, execution.work_area, Access::write);
  // A destroyed plan has had its finding.
  if (!execution.state.allocation->freed) access_rows(sim, operation, execution.state, Access::write);
  const auto input = execution.input.rows.allocation->bytes();
  const auto output = execution.output.rows.allocation->bytes();
  const Unlocked unlocked{sim.mutex};
  std::memset(work_area.get(), poison, execution.work_area.width);
  (execution.input.real_bytes == sizeof(float) ? compute<float> : compute<double>)(execution, input.get(),
                                                                                   output.get());
  return Progress::finished;
}

/// A transform, or in a graph one of its two kernels, of which the first only prepares the work area.
struct FftTask final : Task {
  FftTask(std::shared_ptr<Plan> plan, Execution execution, bool computes)
      : Task{cudaGraphNodeTypeKernel},
        plan{std::move(plan)},
        execution{std::move(execution)},
        computes{computes} {}

  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override {
    if (plan->destroyed) return report_destroyed(sim, *stream, "a plan");
    plan->uses.add(enqueue(sim, stream, Operation::Kind::device, [&sim, this](Operation& operation) {
      if (computes) return execute(sim, execution, operation);
      access_rows(sim, operation, execution.work_area, Access::write);
      return Progress::finished;
    }));
  }

  std::shared_ptr<Plan> plan;
  Execution execution;
  bool computes;
};

Rows locate_for_plan(Simulator& sim, const Plan& plan, const Stream& stream, Rows rows, Access access) {
  require_fft(rows.address != 0, CUFFT_INVALID_VALUE);
  const Label label = stream.label(this_thread().call);
  if (rows.address % (2 * plan.transform->real_bytes()) != 0) {
    sim.checker.refuse("misaligned", label, access, rows.address, rows.width,
                       "; cuFFT needs the alignment of a complex number");
    throw Refusal{cudaErrorInvalidValue, CUFFT_INVALID_VALUE};
  }
  rows = locate(sim, rows, access, label);
  if (!rows.allocation || !sim.device(plan.device).can_reach(*rows.allocation)) {
    sim.checker.refuse("out-of-bounds", label, access, rows.address, rows.width,
                       "; the plan's device cannot reach that memory");
    throw Refusal{cudaErrorInvalidValue};
  }
  return rows;
}

}  // namespace

std::size_t Transform::real_bytes() const {
  return type == CUFFT_C2C || type == CUFFT_R2C || type == CUFFT_C2R ? sizeof(float) : sizeof(double);
}

std::size_t Transform::checked_work_bytes() const {
  const bool real = real_input() || real_output();
  require_fft(real || type == CUFFT_C2C || type == CUFFT_Z2Z, CUFFT_INVALID_TYPE);
  require_fft(batch > 0 && std::ranges::all_of(extents, [](std::int64_t extent) { return extent > 0; }),
              CUFFT_INVALID_SIZE);
  for (const FftLayout* layout : {&input, &output}) {
    require_fft(layout->embedding.empty() || (layout->stride > 0 && layout->distance >= 0),
                CUFFT_INVALID_VALUE);
  }
  const std::uint64_t elements =
      std::accumulate(extents.begin(), extents.end(), static_cast<std::uint64_t>(batch), times);
  require_fft(elements <= std::uint64_t{1} << 32 || std::ranges::all_of(extents, has_only_small_factors),
              CUFFT_INVALID_SIZE);
  require_fft(elements <= std::uint64_t{1} << 31 || !real || extents.back() % 2 == 0, CUFFT_INVALID_SIZE);
  return times(elements, real ? real_bytes() : 2 * real_bytes());
}

void queue_transform(Simulator& sim, const std::shared_ptr<Plan>& owner, std::uint64_t input,
                     std::uint64_t output, int direction) {
  const Plan& plan = *owner;
  const auto stream = sim.stream(plan.stream);
  require(plan.device == this_thread().device && plan.device == stream->device, cudaErrorInvalidDevice);
  require_fft(plan.work_area != 0, CUFFT_NO_WORKSPACE);
  const Transform& transform = *plan.transform;
  const auto whole = [&](std::uint64_t address, std::size_t bytes) {
    return locate_for_plan(sim, plan, *stream, {address, bytes, 1, bytes}, Access::write);
  };
  Execution execution{plan.transform,
                      direction,
                      {transform, transform.input, transform.real_input(), input == output},
                      {transform, transform.output, transform.real_output(), input == output},
                      whole(plan.work_area, plan.work_bytes),
                      whole(plan.state->base, plan.state->size)};
  execution.input.rows.address = input;
  execution.input.rows = locate_for_plan(sim, plan, *stream, execution.input.rows, Access::read);
  execution.output.rows = whole(output, execution.output.rows.width);
  if (stream->capture) sim.submit(stream, std::make_shared<FftTask>(owner, execution, false));
  sim.submit(stream, std::make_shared<FftTask>(owner, std::move(execution), true));
}

}  // namespace sluice::sim

#include "stress/workshop.hpp"

#include <algorithm>
#include <mutex>
#include <numeric>

namespace stress {
namespace {

const sluice::KernelSource& source() {
  static const sluice::KernelSource text{R"(
    __global__ void scramble(int* x) { x[threadIdx.x] ^= 7919 * threadIdx.x; }
    __global__ void to_float(const int* x, float* y) { y[threadIdx.x] = x[threadIdx.x] & 0xfff; }
    __global__ void mix_in(const float* y, int* x) { x[threadIdx.x] ^= int(y[threadIdx.x] + 0.5f) << 8; }
  )"};
  return text;
}

Values ramp() {
  Values values{};
  std::iota(values.begin(), values.end(), 1);
  return values;
}

int wrapping_sum(int a, int b) {
  return static_cast<int>(static_cast<unsigned>(a) + static_cast<unsigned>(b));
}

}  // namespace

void suffer(Context& ctx, Mishap mishap) {
  if (mishap == Mishap::throws_last) throw Planned{};
  if (mishap == Mishap::bad_launch) test::launch_badly(ctx.stream());
}

bool is_planned(const std::exception_ptr& error) {
  const std::string message = sluice::describe(error);
  return message == Planned{}.what() || message.starts_with("a launch or other CUDA call in");
}

Ints combine(Context& ctx, Ints base, std::span<const Ints* const> inputs, int offset) {
  std::array<const int*, 4> local{};
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    // The copy is dropped before it is read: the scope has to keep it.
    local.at(i) = inputs[i]->device() == ctx.device() ? inputs[i]->data() : ctx.copy(*inputs[i]).data();
  }
  // It allocates before it launches, since an allocation may take over the thread's last error.
  const int* const old = base.data();
  if (base.empty()) base = ctx.allocate<int>(length);
  // If anything else wrote to the scratch meanwhile, its two ends would not cancel out below.
  const auto die = static_cast<unsigned>(offset);
  const std::size_t scratch_length = (2 * length << (die % 10)) + (die % 7);
  Ints scratch = ctx.allocate<int>(scratch_length);
  sluice::check(cudaMemsetAsync(scratch.data(), offset, scratch.size_bytes(), ctx.stream()),
                "filling the scratch");
  int* const far_end = scratch.data() + scratch_length - length;
  test::affine(ctx.stream(), far_end, far_end, length, -1, 0);

  test::affine(ctx.stream(), old, base.data(), length, 3, offset);
  for (const int* input : std::span{local}.first(inputs.size())) {
    test::add(ctx.stream(), base.data(), input, base.data(), length);
  }
  for (const int* end : {scratch.data(), far_end})
    test::add(ctx.stream(), base.data(), end, base.data(), length);
  ctx.recycle(std::move(scratch));
  return base;
}

Values combine(Values base, std::span<const Values* const> inputs, int offset) {
  for (std::size_t i = 0; i < length; ++i) {
    base[i] = wrapping_sum(wrapping_sum(base[i], base[i]), wrapping_sum(base[i], offset));
    for (const Values* input : inputs) base[i] = wrapping_sum(base[i], (*input)[i]);
  }
  return base;
}

bool same(const sluice::HostBuffer<int>& actual, const Values& expected) {
  return std::ranges::equal(actual, expected);
}

Workshop::Workshop(const sluice::RuntimeOptions& options, bool cramped)
    : runtime{std::make_unique<sluice::Runtime>(options)},
      plans{*runtime,
            cramped ? sluice::FftPlanPoolOptions{.max_idle_plans = 0} : sluice::FftPlanPoolOptions{}},
      kernels{*runtime},
      table{*runtime, "table", make_table} {}

Ints Workshop::make_table(Context& ctx) { return ctx.upload(ramp()); }

void Workshop::prime() {
  static std::once_flag once;
  std::call_once(once, [] {
    const test::Reports reports;
    for (const auto& device : sluice::inspect_machine().devices) {
      Workshop shop{{.devices = {device.id}}};
      shop.runtime->enqueue([&](Context& ctx) { shop.apply(ctx, Operation::fft, combine(ctx, {}, {}, 0)); })
          .get();
    }
  });
}

Ints Workshop::apply(Context& ctx, Operation operation, Ints values) {
  const auto add = [&](const Ints& other) {
    test::add(ctx.stream(), values.data(), other.data(), values.data(), length);
  };
  const auto launch = [&](const char* name, auto... arguments) {
    kernels.get(ctx, source(), name).launch(ctx, {1, length}, arguments...);
  };
  if (operation == Operation::copy) return ctx.copy(values);
  if (operation == Operation::upload) add(ctx.upload(ramp()));
  if (operation == Operation::constant) add(ctx.get(table));
  if (operation == Operation::run_time_kernel) launch("scramble", values.data());
  if (operation == Operation::fft) {
    sluice::Buffer<float> samples = ctx.allocate<float>(length);
    launch("to_float", values.data(), samples.data());
    launch("mix_in", plans.inverse_real(ctx, plans.forward(ctx, samples)).data(), values.data());
  }
  return values;
}

Values Workshop::apply(Operation operation, Values values) {
  for (int i = 0; int& value : values) {
    if (operation == Operation::upload || operation == Operation::constant)
      value = wrapping_sum(value, i + 1);
    if (operation == Operation::run_time_kernel) value ^= 7919 * i;
    if (operation == Operation::fft) value ^= (value & 0xfff) << 8;
    ++i;
  }
  return values;
}

}  // namespace stress

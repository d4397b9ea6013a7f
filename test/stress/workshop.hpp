#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <span>
#include <stdexcept>

#include <sluice/fft.hpp>
#include <sluice/jit.hpp>

#include "support/support.hpp"

// What random producers and scopes compute: each operation on a device, and beside it on the host.
namespace stress {

using sluice::Context;
using test::Ints;

inline constexpr std::size_t length = 16;
using Values = std::array<int, length>;

enum class Operation : std::uint8_t { none, copy, upload, constant, run_time_kernel, fft, count };

/// How a body goes wrong.
enum class Mishap : std::uint8_t { none, throws_first, throws_last, bad_launch, count };

struct Planned : std::runtime_error {
  Planned() : std::runtime_error{"a planned failure"} {}
};

/// The end of a body that has queued its work.
void suffer(Context& ctx, Mishap mishap);
/// Whether `error` comes from a Mishap.
bool is_planned(const std::exception_ptr& error);

/// A limit under which each frame of a random graph fits, but several do not.
inline constexpr std::size_t tight_limit = 160 << 10;

/// Three times `base`, plus `offset` and all of `inputs`, which may be on any device. An empty `base` is
/// zero; any other is changed in place. It also fills and checks a temporary whose size depends on `offset`.
Ints combine(Context& ctx, Ints base, std::span<const Ints* const> inputs, int offset);
Values combine(Values base, std::span<const Values* const> inputs, int offset);

bool same(const sluice::HostBuffer<int>& actual, const Values& expected);

/// A runtime and the upper layers that the operations need.
struct Workshop {
  /// A `cramped` one keeps no idle plan.
  explicit Workshop(const sluice::RuntimeOptions& options, bool cramped = false);

  /// Makes what a process makes only once, so that it is not taken for a leak.
  static void prime();

  static Ints make_table(Context& ctx);

  Ints apply(Context& ctx, Operation operation, Ints values);
  static Values apply(Operation operation, Values values);

  std::unique_ptr<sluice::Runtime> runtime;
  sluice::FftPlanPool plans;
  sluice::KernelCache kernels;
  sluice::Constant<Ints> table;
};

}  // namespace stress

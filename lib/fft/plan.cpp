#include "plan.hpp"

#include <algorithm>
#include <array>
#include <string>
#include <utility>

#include <fmt/core.h>

#include <sluice/core/error.hpp>
#include <sluice/core/process.hpp>

#include "core/raise.hpp"
#include "core/setting_up.hpp"
#include "geometry.hpp"
#include "kernels.hpp"

namespace sluice::fft {
namespace {

// cuFFT has no call that names its results. They stand here by number, since no toolkit's header has them
// all.
std::string name_of(cufftResult result) {
  constexpr std::array names{"SUCCESS",
                             "INVALID_PLAN",
                             "ALLOC_FAILED",
                             "INVALID_TYPE",
                             "INVALID_VALUE",
                             "INTERNAL_ERROR",
                             "EXEC_FAILED",
                             "SETUP_FAILED",
                             "INVALID_SIZE",
                             "UNALIGNED_DATA",
                             "INCOMPLETE_PARAMETER_LIST",
                             "INVALID_DEVICE",
                             "PARSE_ERROR",
                             "NO_WORKSPACE",
                             "NOT_IMPLEMENTED",
                             "LICENSE_ERROR",
                             "NOT_SUPPORTED",
                             "MISSING_DEPENDENCY",
                             "NVRTC_FAILURE",
                             "NVJITLINK_FAILURE",
                             "NVSHMEM_FAILURE"};
  const auto number = static_cast<std::size_t>(result);
  return number < names.size() ? fmt::format("CUFFT_{}", names[number])
                               : fmt::format("cuFFT error {}", number);
}

cufftType type_of(const FftShape& shape) noexcept {
  const bool single = shape.precision == FftPrecision::float32;
  if (shape.type == FftType::r2c) return single ? CUFFT_R2C : CUFFT_D2Z;
  if (shape.type == FftType::c2r) return single ? CUFFT_C2R : CUFFT_Z2D;
  return single ? CUFFT_C2C : CUFFT_Z2Z;
}

using Lengths = std::array<long long, FftExtents::max_rank>;

Lengths embedding_of(const Side& side, std::size_t rank) noexcept {
  Lengths lengths{};
  std::copy(side.embedding.end() - rank, side.embedding.end(), lengths.begin());
  return lengths;
}

}  // namespace

void check(cufftResult result, std::string_view call, const FftShape& shape, Context& ctx) {
  if (result == CUFFT_SUCCESS) return;
  const std::string what = fmt::format("{}: {} failed", describe(shape), call);
  // cuFFT's results do not tell a dead device from a passing failure.
  if (const cudaError_t state = cudaStreamQuery(ctx.stream()); is_fatal(state)) sluice::check(state, what);
  const std::string message = fmt::format("{} with {}", what, name_of(result));
  if (result == CUFFT_ALLOC_FAILED) throw OutOfMemory{message};
  throw Error{result == CUFFT_INVALID_SIZE ? ErrorKind::invalid_argument : ErrorKind::cuda, message};
}

Plan::Plan(RuntimeLink runtime, Context& ctx, const FftShape& shape)
    : runtime_{std::move(runtime)}, shape_{shape} {
  const Geometry geometry{shape};
  if (shape.batch == 0) refuse(shape, "an empty transform has no plan to lease");
  try {
    std::size_t work_bytes = 0;
    cufftResult result = try_planning(geometry, work_bytes);
    // When there is no room to load its kernels, cuFFT reports an internal error.
    if (result == CUFFT_ALLOC_FAILED || result == CUFFT_INTERNAL_ERROR) {
      destroy();  // A handle is planned only once, even if that fails.
      runtime_.reclaim(ctx.device(), geometry.output.bytes());
      result = try_planning(geometry, work_bytes);
    }
    check(result, "planning", shape, ctx);
    cudaError_t loaded = load_kernels(shape);
    if (loaded == cudaErrorMemoryAllocation) {
      static_cast<void>(cudaGetLastError());
      runtime_.reclaim(ctx.device(), geometry.output.bytes());
      loaded = load_kernels(shape);
    }
    sluice::check(loaded, "loading the FFT's kernels");
    work_area_ = ctx.allocate<std::byte>(work_bytes);
    if (work_bytes > 0) check(cufftSetWorkArea(handle(), work_area_.data()), "cufftSetWorkArea", shape, ctx);
  } catch (...) {
    destroy();
    throw;
  }
}

cufftResult Plan::try_planning(const Geometry& geometry, std::size_t& work_bytes) noexcept {
  const detail::SettingUp setting_up;
  cufftHandle created = 0;
  if (const cufftResult result = cufftCreate(&created); result != CUFFT_SUCCESS) return result;
  handle_ = created;
  if (const cufftResult result = cufftSetAutoAllocation(created, 0); result != CUFFT_SUCCESS) return result;

  const std::size_t rank = shape_.extents.rank();
  Lengths extents{shape_.extents[0], shape_.extents[1], shape_.extents[2]};
  Lengths in = embedding_of(geometry.input, rank);
  Lengths out = embedding_of(geometry.output, rank);
  // Null embeddings say "packed" in cuFFT's own words.
  const bool packed = shape_.input == FftLayout{} && shape_.output == FftLayout{};
  return cufftMakePlanMany64(created, static_cast<int>(rank), extents.data(), packed ? nullptr : in.data(),
                             geometry.input.steps.back(), geometry.input.steps.front(),
                             packed ? nullptr : out.data(), geometry.output.steps.back(),
                             geometry.output.steps.front(), type_of(shape_), geometry.input.counts.front(),
                             &work_bytes);
}

void Plan::bind(Context& ctx) {
  check(cufftSetStream(handle(), ctx.stream()), "cufftSetStream", shape_, ctx);
}

void Plan::destroy() noexcept {
  const std::optional<cufftHandle> handle = std::exchange(handle_, std::nullopt);
  if (!handle || !cuda_allowed()) return;
  const cufftResult result = cufftDestroy(*handle);
  if (result == CUFFT_SUCCESS || runtime_.faulted()) return;
  detail::or_report([&] {
    detail::raise(ErrorKind::cuda, "{}: cufftDestroy failed with {}", describe(shape_), name_of(result));
  });
}

}  // namespace sluice::fft

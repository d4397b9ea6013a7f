#include "observe/device_clock.hpp"

#include <algorithm>
#include <memory>
#include <utility>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

std::chrono::nanoseconds elapsed(cudaEvent_t from, cudaEvent_t to) {
  float milliseconds = 0;
  check(cudaEventElapsedTime(&milliseconds, from, to), "cudaEventElapsedTime");
  return std::chrono::round<std::chrono::nanoseconds>(
      std::chrono::duration<double, std::milli>{static_cast<double>(milliseconds)});
}

}  // namespace

void DeviceClock::stamp(cudaStream_t stream, std::vector<Stamp>& stamps) {
  Stamp& stamp = stamps.emplace_back();
  stamp.event = events_.take();
  stamp.recorded = std::chrono::steady_clock::now();
  check(cudaEventRecord(stamp.event, stream), "cudaEventRecord");
}

// CUDA gives only the time between two events, so one, the anchor, must be tied to the host's clock. If the
// device is too busy to reach it at once, `read` makes do with the first event that it sees.
void DeviceClock::calibrate() {
  if (calibrated_.exchange(true)) return;
  cudaStream_t handle = nullptr;
  check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "cudaStreamCreateWithFlags");
  const std::unique_ptr<CUstream_st, decltype(&cudaStreamDestroy)> stream{handle, cudaStreamDestroy};
  std::vector<Stamp> stamps;
  const std::exception_ptr error = caught([&] {
    stamp(handle, stamps);
    const Instant deadline = stamps.front().recorded + std::chrono::milliseconds{5};
    cudaError_t answer = cudaErrorNotReady;
    while (answer == cudaErrorNotReady && std::chrono::steady_clock::now() < deadline) {
      answer = cudaEventQuery(stamps.front().event);
    }
    if (answer == cudaErrorNotReady) return;
    check(answer, "cudaEventQuery");
    read(stamps);
  });
  give_back(stamps);
  if (error) std::rethrow_exception(error);
}

// The anchor's time starts as an upper bound, and moves only if it would put an event after now or, once the
// clocks have drifted, before it was recorded.
std::vector<Instant> DeviceClock::read(std::vector<Stamp>& stamps) {
  std::vector<std::chrono::nanoseconds> offsets{{}};
  for (std::size_t i = 1; i < stamps.size(); ++i) {
    offsets.push_back(elapsed(stamps.front().event, stamps[i].event));
  }
  const std::scoped_lock lock{mutex_};
  const auto distance =
      anchor_ != nullptr ? elapsed(anchor_, stamps.front().event) : std::chrono::nanoseconds{};
  Instant first = std::chrono::steady_clock::now() - offsets.back();
  if (anchor_ != nullptr) first = std::min(first, anchor_time_ + distance);
  for (std::size_t i = 0; i < stamps.size(); ++i) first = std::max(first, stamps[i].recorded - offsets[i]);
  anchor_time_ = first - distance;
  // The times are floats, which lose precision far from the anchor.
  if (anchor_ == nullptr || distance > std::chrono::seconds{1}) {
    std::swap(anchor_, stamps.front().event);
    anchor_time_ = first;
  }
  std::vector<Instant> times;
  times.reserve(offsets.size());
  for (const auto offset : offsets) times.push_back(first + offset);
  return times;
}

void DeviceClock::give_back(std::vector<Stamp>& stamps) noexcept {
  for (const Stamp& stamp : std::exchange(stamps, {})) {
    if (stamp.event != nullptr) events_.put(stamp.event);
  }
}

void DeviceClock::close() noexcept {
  if (anchor_ != nullptr) events_.put(std::exchange(anchor_, nullptr));
  events_.close();
}

}  // namespace sluice::detail

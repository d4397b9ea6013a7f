#pragma once

#include <algorithm>
#include <chrono>
#include <cstdint>

#include <cuda_runtime_api.h>

#include <sluice_sim/detail/hold_kernel.hpp>

namespace sluice_sim {

/// Holds a stream shut: the stream accepts work, but runs none queued after the hold until it is released. A
/// kernel spins on a mapped flag, so this works on a GPU as well as on the simulator.
///
/// A hold leaves the thread's device, context and last error alone, and the simulator neither counts nor
/// fails its calls. No member waits for the device, except that a GPU may do so for the first hold on it. On
/// a GPU, allocating and loading a kernel may wait for held streams, so warm up before you hold.
class Hold {
 public:
  /// Queues the kernel on `stream`, which may be on any device and may be destroyed first. The kernel gives
  /// up `timeout` after it starts, or after SLUICE_SIM_MAX_HOLD seconds if that is set and is less. Throws
  /// std::runtime_error if it cannot be queued.
  explicit Hold(cudaStream_t stream, std::chrono::nanoseconds timeout = std::chrono::seconds{30}) {
    timeout = std::min(timeout, detail::longest_hold());
    const detail::Exemption exemption;
    const detail::ContextKeeper keeper;
    int device = 0;
    detail::check(cudaStreamGetDevice(stream, &device));
    detail::check(cudaSetDevice(device));
    auto& kernel = detail::HoldKernel::instance();
    ticket_ = kernel.take_ticket();
    slot_ = &kernel.slot(ticket_);
    const cudaError_t error = kernel.launch(stream, ticket_, timeout);
    if (error != cudaSuccess) slot_->taken = false;
    detail::check(error);
  }

  /// Releases the stream.
  ~Hold() {
    release();
    slot_->taken = false;
  }

  Hold(const Hold&) = delete;
  Hold& operator=(const Hold&) = delete;

  /// Lets the stream go on. Any thread may call this, any number of times; it makes no CUDA call.
  void release() noexcept { slot_->released = ticket_; }

  /// Whether the kernel gave up before the release, which means that something waited for the held stream.
  [[nodiscard]] bool timed_out() const noexcept { return slot_->timed_out == ticket_; }

 private:
  detail::HoldSlot* slot_ = nullptr;
  std::uint64_t ticket_ = 0;
};

}  // namespace sluice_sim

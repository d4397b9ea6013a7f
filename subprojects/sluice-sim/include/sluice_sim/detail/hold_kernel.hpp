#pragma once

#include <array>
#include <atomic>
#include <chrono>
#include <cstdint>
#include <cstdlib>
#include <memory>
#include <stdexcept>
#include <string>

#include <cuda_runtime_api.h>

#include <sluice_sim/detail/controls.hpp>

namespace sluice_sim::detail {

inline void check(cudaError_t error) {
  if (error != cudaSuccess)
    throw std::runtime_error{std::string{"cannot hold a stream: "} + cudaGetErrorName(error)};
}

/// What SLUICE_SIM_MAX_HOLD allows.
inline std::chrono::nanoseconds longest_hold() {
  const char* const text = std::getenv("SLUICE_SIM_MAX_HOLD");
  if (text == nullptr || *text == '\0') return std::chrono::nanoseconds::max();
  char* end = nullptr;
  const long seconds = std::strtol(text, &end, 10);
  if (*end != '\0' || seconds < 1 || seconds > 1'000'000) {
    throw std::runtime_error{"SLUICE_SIM_MAX_HOLD must be a whole number of seconds, from 1 to a million"};
  }
  return std::chrono::seconds{seconds};
}

/// Keeps this thread's calls out of the simulator's counts and faults.
class Exemption {
 public:
  Exemption() noexcept { set(true); }
  ~Exemption() { set(false); }
  Exemption(const Exemption&) = delete;
  Exemption& operator=(const Exemption&) = delete;

 private:
  static void set(bool on) noexcept {
    if (const auto* controls = find_controls()) controls->exempt_this_thread(on);
  }
};

/// Restores the thread's context. Setting the old device again would give a context to a thread that had
/// none.
class ContextKeeper {
 public:
  ContextKeeper() : set_{entry<int(void*)>("cuCtxSetCurrent")} {
    entry<int(void**)>("cuCtxGetCurrent")(&context_);
  }
  ~ContextKeeper() { set_(context_); }
  ContextKeeper(const ContextKeeper&) = delete;
  ContextKeeper& operator=(const ContextKeeper&) = delete;

 private:
  template <class Function>
  static Function* entry(const char* name) {
    void* address = nullptr;
    check(cudaGetDriverEntryPointByVersion(name, &address, 12000, cudaEnableDefault, nullptr));
    if (address == nullptr) check(cudaErrorSymbolNotFound);
    return reinterpret_cast<Function*>(address);
  }

  int (*set_)(void*);
  void* context_ = nullptr;
};

/// Mapped memory between a `Hold` and its kernel. It holds tickets, which only grow, so a slot can serve a
/// new hold while the kernel of a released one is still queued.
struct HoldSlot {
  std::atomic<std::uint64_t> released{0};
  std::atomic<std::uint64_t> timed_out{0};
  std::atomic<bool> taken{false};
};

/// The spinning kernel and its slots. They last as long as the process, because freeing them may synchronise.
class HoldKernel {
 public:
  static HoldKernel& instance() {
    static HoldKernel kernel;
    return kernel;
  }

  std::uint64_t take_ticket() {
    for (std::uint64_t tries = 0; tries < slot_count; ++tries) {
      const std::uint64_t ticket = ++tickets_;
      if (!slot(ticket).taken.exchange(true)) return ticket;
    }
    throw std::runtime_error{"cannot hold a stream: too many holds exist at once"};
  }

  HoldSlot& slot(std::uint64_t ticket) const noexcept { return slots_[ticket % slot_count]; }

  cudaError_t launch(cudaStream_t stream, std::uint64_t ticket,
                     std::chrono::nanoseconds timeout) const noexcept {
    HoldSlot* flags = &slot(ticket);
    std::int64_t nanoseconds = timeout.count();
    std::array<void*, 3> arguments{static_cast<void*>(&flags), &ticket, &nanoseconds};
    return cudaLaunchKernel(static_cast<const void*>(kernel_), dim3{}, dim3{}, arguments.data(), 0, stream);
  }

 private:
  HoldKernel() {
    cudaLibrary_t library = nullptr;
    check(cudaLibraryLoadData(&library, ptx, nullptr, nullptr, 0, nullptr, nullptr, 0));
    check(cudaLibraryGetKernel(&kernel_, library, "sluice_sim_hold"));
    void* memory = nullptr;
    check(cudaHostAlloc(&memory, slot_count * sizeof(HoldSlot), cudaHostAllocMapped | cudaHostAllocPortable));
    slots_ = static_cast<HoldSlot*>(memory);
    std::uninitialized_default_construct_n(slots_, slot_count);
  }

  static constexpr std::uint64_t slot_count = 4096;
  static constexpr const char* ptx = R"(
.version 7.0
.target sm_70
.address_size 64
.visible .entry sluice_sim_hold(.param .u64 slot, .param .u64 ticket, .param .u64 timeout)
{
  .reg .pred %p<3>;
  .reg .b64 %rd<8>;
  ld.param.u64 %rd1, [slot];
  ld.param.u64 %rd2, [ticket];
  ld.param.u64 %rd3, [timeout];
  cvta.to.global.u64 %rd1, %rd1;
  mov.u64 %rd4, %globaltimer;
$L_poll:
  ld.volatile.global.u64 %rd5, [%rd1];
  setp.ge.u64 %p1, %rd5, %rd2;
  @%p1 bra $L_done;
  nanosleep.u32 20000;
  mov.u64 %rd6, %globaltimer;
  sub.s64 %rd7, %rd6, %rd4;
  setp.lt.s64 %p2, %rd7, %rd3;
  @%p2 bra $L_poll;
  ld.volatile.global.u64 %rd5, [%rd1];
  setp.ge.u64 %p1, %rd5, %rd2;
  @%p1 bra $L_done;
  st.volatile.global.u64 [%rd1+8], %rd2;
$L_done:
  ret;
}
)";

  cudaKernel_t kernel_ = nullptr;
  HoldSlot* slots_ = nullptr;
  std::atomic<std::uint64_t> tickets_{0};
};

}  // namespace sluice_sim::detail

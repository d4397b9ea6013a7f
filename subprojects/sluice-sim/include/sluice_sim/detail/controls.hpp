#pragma once

#include <cstddef>
#include <cstdint>

#include <dlfcn.h>

namespace sluice_sim {

/// What the program has made and not yet given back. Something that it tried to give back, in a call that a
/// fault refused, does not count. Nor does anything that a `Hold` made.
struct Live {
  std::size_t streams = 0;
  std::size_t events = 0;
  std::size_t plans = 0;
  std::size_t modules = 0;      ///< Libraries loaded at run time, not the program's own kernels.
  std::size_t allocations = 0;  ///< Device and managed memory, on all devices.
  std::size_t bytes = 0;
  std::size_t host_allocations = 0;  ///< Pinned memory.
  std::size_t host_bytes = 0;
  std::size_t graphs = 0;
  std::size_t executable_graphs = 0;
  std::size_t pools = 0;  ///< Memory pools, other than the default ones.

  friend bool operator==(const Live&, const Live&) = default;
};

namespace detail {

enum class Setting {
  memory_size,
  unloading,
  driver_version,
  reuse,
  hidden_synchronization,
  strict_free,
  strict_capture,
  hardware_queues,
  driver_lock,
  fft_default_stream
};

/// The table that the preloaded library exports. Its symbol carries a version; entries are only appended.
struct Controls {
  std::uint64_t (*calls)(const char* name);
  void (*live)(Live* out);
  bool (*has_context)(int device);
  bool (*used_legacy_stream)();
  bool (*used_device_sync)();
  void (*fail)(const char* call, std::uint64_t nth, std::uint64_t times, int error, int fft_error,
               bool sticky);
  const char* (*failed_call)();
  void (*raise_fault)(int error);
  void (*set)(Setting setting, std::uint64_t value, int device);
  void (*take_findings)(void (*receive)(void* to, const char* kind, const char* text), void* to);
  void (*reset)();
  /// While on, this thread's calls are the bench's own: not counted, not failed and not kept as live.
  void (*exempt_this_thread)(bool on);
  /// Like `live`, which stops before `Live::graphs`, for a structure of `size` bytes.
  void (*live_sized)(Live* out, std::size_t size);
};

/// Null when the program does not run under the simulator.
inline const Controls* find_controls() noexcept {
  static const auto* const controls =
      static_cast<const Controls*>(dlsym(RTLD_DEFAULT, "sluice_sim_controls_v1"));
  return controls;
}

}  // namespace detail
}  // namespace sluice_sim

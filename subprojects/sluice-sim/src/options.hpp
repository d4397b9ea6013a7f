#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::sim {

/// The launcher hands its options to the preloaded library in this variable, as words split by spaces.
inline constexpr const char* options_variable = "SLUICE_SIM_OPTIONS";
/// Names the launcher's file, to which every process adds '+' for a finding and '-' for one that a test took.
inline constexpr const char* ledger_variable = "SLUICE_SIM_LEDGER";
inline constexpr int finding_status = 66;
inline constexpr std::size_t max_devices = 16;

/// Whether a set of devices has `device`.
inline bool has_bit(std::uint32_t devices, int device) { return (devices >> device & 1) != 0; }

enum class Schedule { eager, lazy, random };

struct DeviceOptions {
  unsigned arch = 90;
  std::size_t memory = std::size_t{8} << 30;
  std::uint32_t peers = 0;  ///< Bit n is set if this device can access device n.
};

/// Calls that are to fail: `times` in a row, starting at the `nth` that matches `call` (all do if it is
/// empty).
struct ArmedFault {
  std::string call;
  std::uint64_t nth = 1;
  std::uint64_t times = 1;
  int error = 1;
  int fft_error = 5;
  bool sticky = false;
};

/// The options that a test may change while it runs.
struct Settings {
  int driver_version = 0;
  bool reuse = false;
  bool hidden_synchronization = false;
  bool strict_free = false;
  bool strict_capture = false;
  bool driver_lock = false;
  bool planning_uses_default_stream = false;
  std::uint64_t hardware_queues = 0;  ///< For each device; 0 gives every stream its own.
  bool unloading = false;
};

struct Options {
  std::vector<DeviceOptions> devices;
  Schedule schedule = Schedule::lazy;
  std::uint64_t seed = 0;
  std::chrono::microseconds grace{1000};
  std::chrono::seconds timeout{60};
  Settings settings;
  std::vector<ArmedFault> faults;
  bool stats = false;
};

/// An option of the launcher's.
struct OptionInfo {
  const char* name;
  const char* value;  ///< What the help calls its value; null for a flag.
  const char* help;
};

std::vector<OptionInfo> known_options();

/// Reads the text of `options_variable`. Throws std::invalid_argument, naming the option.
Options parse_options(std::string_view text);

std::vector<std::string> split(std::string_view text, char separator);

}  // namespace sluice::sim

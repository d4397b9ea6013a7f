#include "options.hpp"

#include <algorithm>
#include <charconv>
#include <limits>
#include <optional>
#include <stdexcept>

#include <cuda_runtime_api.h>

namespace sluice::sim {
namespace {

constexpr auto no_limit = std::numeric_limits<std::uint64_t>::max();

struct Value {
  std::string option;
  std::string text;

  [[noreturn]] void refuse(const std::string& expected) const {
    throw std::invalid_argument{option + " takes " + expected + ", not '" + text + "'"};
  }

  [[nodiscard]] std::uint64_t number(std::uint64_t low, std::uint64_t high) const {
    std::uint64_t value = 0;
    const char* end = text.data() + text.size();
    const auto result = std::from_chars(text.data(), end, value);
    if (result.ec != std::errc{} || result.ptr != end || value < low || value > high) {
      refuse("a whole number from " + std::to_string(low) +
             (high == no_limit ? "" : " to " + std::to_string(high)));
    }
    return value;
  }

  [[nodiscard]] std::size_t bytes() const {
    const std::size_t unit = text.empty() ? std::string::npos : std::string_view{"KMG"}.find(text.back());
    if (unit == std::string::npos) return number(0, no_limit);
    const std::size_t shift = 10 * (unit + 1);
    return Value{option, text.substr(0, text.size() - 1)}.number(0, no_limit >> shift) << shift;
  }

  [[nodiscard]] std::vector<Value> parts(char separator) const {
    std::vector<Value> values;
    for (auto& part : split(text, separator)) values.push_back({option, std::move(part)});
    return values;
  }
};

Schedule parse_schedule(const Value& value) {
  if (value.text == "eager") return Schedule::eager;
  if (value.text == "lazy") return Schedule::lazy;
  if (value.text != "random") value.refuse("eager, lazy or random");
  return Schedule::random;
}

ArmedFault parse_fault(const Value& value, bool sticky) {
  ArmedFault fault{
      .call = {}, .error = sticky ? cudaErrorIllegalAddress : cudaErrorInvalidValue, .sticky = sticky};
  const auto sides = value.parts('=');
  const auto place = sides.front().parts(':');
  const bool named = place.front().text.starts_with("cu");
  if (sides.size() > 2 || place.size() > (named ? 2 : 1) || value.text.find(' ') != std::string::npos) {
    value.refuse("N, CALL or CALL:N, then =ERROR if you like");
  }
  if (named) fault.call = place.front().text;
  if (!named || place.size() == 2) fault.nth = place.back().number(1, no_limit);
  if (sides.size() == 2) fault.error = static_cast<int>(sides.back().number(1, 999));
  if (sides.size() == 2 && fault.call.starts_with("cufft") && !sticky) fault.fft_error = fault.error;
  return fault;
}

struct DeviceValues {
  std::optional<std::size_t> count;
  std::vector<Value> archs{{"--arch", "90"}};
  std::vector<Value> memory{{"--memory", "8G"}};
  Value peers{"--peers", "all"};
};

const Value& value_for(const std::vector<Value>& values, std::size_t device, std::size_t count) {
  if (values.size() == 1) return values.front();
  if (values.size() != count) {
    throw std::invalid_argument{values.front().option + " takes one value, or one for each of the " +
                                std::to_string(count) + " devices"};
  }
  return values[device];
}

std::vector<DeviceOptions> make_devices(const DeviceValues& values) {
  const std::size_t count =
      values.count.value_or(std::min(max_devices, std::max(values.archs.size(), values.memory.size())));
  std::vector<DeviceOptions> devices(count);
  for (std::size_t i = 0; i < count; ++i) {
    devices[i].arch = static_cast<unsigned>(value_for(values.archs, i, count).number(50, 999));
    devices[i].memory = value_for(values.memory, i, count).bytes();
    if (values.peers.text == "all") devices[i].peers = ~(std::uint32_t{1} << i);
  }
  if (values.peers.text == "all" || values.peers.text == "none") return devices;
  for (const Value& pair : values.peers.parts(',')) {
    const auto ends = pair.parts('-');
    if (ends.size() != 2 || count < 2 || ends[0].text == ends[1].text) {
      pair.refuse("all, none or pairs of devices such as 0-1,1-2");
    }
    const auto first = ends[0].number(0, count - 1);
    const auto second = ends[1].number(0, count - 1);
    devices[first].peers |= std::uint32_t{1} << second;
    devices[second].peers |= std::uint32_t{1} << first;
  }
  return devices;
}

bool* find_flag(Options& options, const std::string& name) {
  if (name == "--stats") return &options.stats;
  if (name == "--help" || name == "-h") return &options.help;
  if (name == "--version") return &options.version;
  if (name == "--reuse") return &options.settings.reuse;
  if (name == "--strict-free") return &options.settings.strict_free;
  if (name == "--hidden-sync") return &options.settings.hidden_synchronization;
  if (name == "--strict-capture") return &options.settings.strict_capture;
  if (name == "--driver-lock") return &options.settings.driver_lock;
  if (name == "--fft-default-stream") return &options.settings.planning_uses_default_stream;
  return nullptr;
}

void apply(const Value& value, Options& options, DeviceValues& devices) {
  const std::string& name = value.option;
  if (name == "--devices") {
    devices.count = value.number(0, max_devices);
  } else if (name == "--arch") {
    devices.archs = value.parts(',');
  } else if (name == "--memory") {
    devices.memory = value.parts(',');
  } else if (name == "--peers") {
    devices.peers = value;
  } else if (name == "--driver") {
    options.settings.driver_version = static_cast<int>(value.number(0, 99999));
  } else if (name == "--queues") {
    options.settings.hardware_queues = value.number(0, 32);
  } else if (name == "--schedule") {
    options.schedule = parse_schedule(value);
  } else if (name == "--seed") {
    options.seed = value.number(0, no_limit);
  } else if (name == "--grace") {
    options.grace = std::chrono::microseconds{value.number(0, 60'000'000)};
  } else if (name == "--timeout") {
    options.timeout = std::chrono::seconds{value.number(1, 1'000'000)};
  } else if (name == "--fail" || name == "--fault") {
    options.faults.push_back(parse_fault(value, name == "--fault"));
  } else {
    throw std::invalid_argument{"there is no option " + name};
  }
}

}  // namespace

std::vector<std::string> split(std::string_view text, char separator) {
  std::vector<std::string> parts(1);
  for (const char character : text) {
    if (character == separator) {
      parts.emplace_back();
    } else {
      parts.back() += character;
    }
  }
  return parts;
}

Options parse_options(std::span<const std::string> words) {
  Options options;
  options.settings.driver_version = CUDART_VERSION;
  DeviceValues devices;
  std::size_t& next = options.words;
  while (next < words.size() && words[next].starts_with('-') && words[next] != "--") {
    const std::string& word = words[next++];
    if (bool* flag = find_flag(options, word)) {
      *flag = true;
    } else if (const std::size_t equals = word.find('='); equals != std::string::npos) {
      apply({word.substr(0, equals), word.substr(equals + 1)}, options, devices);
    } else {
      apply({word, next < words.size() ? words[next++] : ""}, options, devices);
    }
  }
  options.devices = make_devices(devices);
  return options;
}

}  // namespace sluice::sim

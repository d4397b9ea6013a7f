#include "options.hpp"

#include <algorithm>
#include <array>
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
  if (sides.size() > 2 || place.size() > (named ? 2 : 1)) {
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

struct Rule {
  OptionInfo info;
  void (*apply)(Options& options, DeviceValues& devices, const Value& value);
};

template <bool Settings::* flag>
void turn_on(Options& options, DeviceValues& /*devices*/, const Value& /*value*/) {
  options.settings.*flag = true;
}

constexpr auto rules = std::to_array<Rule>({
    {{"--schedule", "NAME", "eager, lazy (the default: as late as CUDA allows) or random"},
     [](Options& options, DeviceValues&, const Value& value) { options.schedule = parse_schedule(value); }},
    {{"--seed", "N", "repeats the choices of a random schedule"},
     [](Options& options, DeviceValues&, const Value& value) { options.seed = value.number(0, no_limit); }},
    {{"--grace", "N", "microseconds from a wait or query to the start of late work (1000)"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.grace = std::chrono::microseconds{value.number(0, 60'000'000)};
     }},
    {{"--timeout", "N", "seconds without progress that make a finding (60)"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.timeout = std::chrono::seconds{value.number(1, 1'000'000)};
     }},
    {{"--stats", nullptr, "prints the calls by name, the contexts, and what was left alive"},
     [](Options& options, DeviceValues&, const Value&) { options.stats = true; }},
    {{"--devices", "N", "the number of devices, 0 to 16 (1)"},
     [](Options&, DeviceValues& devices, const Value& value) {
       devices.count = value.number(0, max_devices);
     }},
    {{"--arch", "A,...", "the architecture of all devices, or of each (90)"},
     [](Options&, DeviceValues& devices, const Value& value) { devices.archs = value.parts(','); }},
    {{"--memory", "M,...", "the memory of all devices, or of each, with K, M or G (8G)"},
     [](Options&, DeviceValues& devices, const Value& value) { devices.memory = value.parts(','); }},
    {{"--peers", "P", "which devices reach each other: all (the default), none, or pairs such as 0-1,1-2"},
     [](Options&, DeviceValues& devices, const Value& value) { devices.peers = value; }},
    {{"--driver", "V", "the driver's version, such as 12080; 0 for no driver"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.settings.driver_version = static_cast<int>(value.number(0, 99999));
     }},
    {{"--fail", "CALL:N=E", "fails the Nth call of that name with error number E; N or CALL alone will do"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.faults.push_back(parse_fault(value, false));
     }},
    {{"--fault", "CALL:N=E", "the same, and the error is sticky"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.faults.push_back(parse_fault(value, true));
     }},
    {{"--reuse", nullptr, "hands out freed addresses and handles again at once"}, turn_on<&Settings::reuse>},
    {{"--hidden-sync", nullptr, "makes every call that may wait for the device do so"},
     turn_on<&Settings::hidden_synchronization>},
    {{"--driver-lock", nullptr,
      "makes a free or a first launch wait for the device, and hold up other threads"},
     turn_on<&Settings::driver_lock>},
    {{"--queues", "N", "makes each device's streams share N hardware queues, up to 32"},
     [](Options& options, DeviceValues&, const Value& value) {
       options.settings.hardware_queues = value.number(0, 32);
     }},
    {{"--fft-default-stream", nullptr, "makes planning an FFT use the default stream"},
     turn_on<&Settings::planning_uses_default_stream>},
    {{"--strict-free", nullptr, "makes it a finding to rely on a free waiting for queued work"},
     turn_on<&Settings::strict_free>},
    {{"--strict-capture", nullptr,
      "makes it a finding when a capturing thread queues work outside its capture"},
     turn_on<&Settings::strict_capture>},
});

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

std::vector<OptionInfo> known_options() {
  std::vector<OptionInfo> known(rules.size());
  std::ranges::transform(rules, known.begin(), &Rule::info);
  return known;
}

Options parse_options(std::string_view text) {
  Options options;
  DeviceValues devices;
  options.settings.driver_version = CUDART_VERSION;
  const std::vector<std::string> words = split(text, ' ');
  for (std::size_t next = 0; next < words.size();) {
    const std::string& word = words[next++];
    if (word.empty()) continue;
    const std::string name = word.substr(0, word.find('='));
    const auto* rule = std::ranges::find_if(rules, [&](const Rule& each) { return name == each.info.name; });
    if (rule == rules.end()) throw std::invalid_argument{"there is no option " + name};
    const bool value_follows = word == name && rule->info.value != nullptr && next < words.size();
    rule->apply(options, devices,
                {name, value_follows ? words[next++] : word.substr(std::min(word.size(), name.size() + 1))});
  }
  options.devices = make_devices(devices);
  return options;
}

}  // namespace sluice::sim

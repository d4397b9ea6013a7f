// The device functions that the driver supplies: printf and the failure of an assert.
#include <cstdio>
#include <cstring>

#include <fmt/core.h>

#include "addressing.hpp"
#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

constexpr std::size_t max_field_width = 4096;

/// One thread's call of a builtin.
class Call {
 public:
  Call(Warp& warp, unsigned lane) : warp_{warp}, lane_{lane} {}

  [[nodiscard]] std::span<std::byte> bytes_of(const Parameter& place) const {
    return warp_.stack(lane_).subspan(warp_.frame().local_base + place.offset,
                                      std::min<std::size_t>(place.size, 8));
  }

  [[nodiscard]] std::uint64_t argument(std::size_t index) const {
    std::uint64_t value = 0;
    std::ranges::copy(bytes_of(warp_.frame().function->signature.arguments[index]),
                      reinterpret_cast<std::byte*>(&value));
    return value;
  }

  template <class T>
  [[nodiscard]] T read(std::uint64_t address) const {
    T value;
    std::memcpy(&value, locate(warp_, lane_, address, {Space::generic, Access::read, sizeof value, 1}),
                sizeof value);
    return value;
  }

  [[nodiscard]] std::string string_at(std::uint64_t address, std::size_t limit = SIZE_MAX) const {
    if (address == 0) return "(null)";
    std::string text;
    for (char c = 0; text.size() < limit && (c = read<char>(address++)) != '\0';) text += c;
    return text;
  }

 private:
  Warp& warp_;
  unsigned lane_;
};

class Formatter {
 public:
  explicit Formatter(const Call& call)
      : call_{call}, format_{call.string_at(call.argument(0))}, next_{call.argument(1)} {}

  std::string format() {
    std::string text;
    while (at_ < format_.size()) {
      if (format_[at_] == '%') {
        text += convert();
      } else {
        text += format_[at_++];
      }
    }
    return text;
  }

  [[nodiscard]] std::int32_t values_used() const { return used_; }

 private:
  template <class T>
  T take_value() {
    ++used_;
    next_ = align_up(next_, sizeof(T)) + sizeof(T);
    return call_.read<T>(next_ - sizeof(T));
  }

  std::string take_any_of(const char* characters) {
    const std::size_t start = at_;
    at_ = std::min(format_.find_first_not_of(characters, at_), format_.size());
    return format_.substr(start, at_ - start);
  }

  long take_width() {
    const long width = take_any_of("*").empty() ? std::strtol(take_any_of("0123456789").c_str(), nullptr, 10)
                                                : take_value<std::int32_t>();
    return std::clamp<long>(width, -long{max_field_width}, max_field_width);
  }

  // Only what this has parsed reaches the host's formatter, so `%n` and the like stay text.
  std::string convert() {
    const std::size_t start = at_++;
    std::string spec = fmt::format("%{}", take_any_of("-+ #0"));
    if (const long width = take_width(); width != 0) spec += std::to_string(width);
    const long precision = take_any_of(".").empty() ? -1 : take_width();
    if (precision >= 0) spec.append(".").append(std::to_string(precision));
    const std::string length = take_any_of("hlzjt");
    const char kind = at_ < format_.size() ? format_[at_++] : '\0';
    const auto is_one_of = [kind](std::string_view kinds) {
      return kinds.find(kind) != std::string_view::npos;
    };

    if (kind == '%') return "%";
    if (kind == 'c') return print(spec + kind, take_value<std::int32_t>());
    if (kind == 'p') return print(fmt::format("%#{}llx", spec.substr(1)), take_value<unsigned long long>());
    if (kind == 's') {
      return print(spec + kind,
                   call_.string_at(take_value<std::uint64_t>(), static_cast<std::size_t>(precision)).c_str());
    }
    if (is_one_of("aAeEfFgG")) return print(spec + kind, take_value<double>());
    if (!is_one_of("diouxX")) return format_.substr(start, at_ - start);
    if (length.empty() || length[0] == 'h')
      return print(spec + (length == "hh" || length == "h" ? length : "") + kind, take_value<std::int32_t>());
    return print(spec + "ll" + kind, take_value<long long>());
  }

  template <class T>
  static std::string print(const std::string& spec, T value) {
    std::string text(static_cast<std::size_t>(std::max(0, std::snprintf(nullptr, 0, spec.c_str(), value))),
                     '\0');
    std::snprintf(text.data(), text.size() + 1, spec.c_str(), value);
    return text;
  }

  const Call& call_;
  std::string format_;
  std::size_t at_ = 0;
  std::uint64_t next_;
  std::int32_t used_ = 0;
};

void print(Warp& warp, const Instruction& /*instruction*/, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) {
    const Call call{warp, lane};
    Formatter formatter{call};
    warp.grid().global.print(formatter.format());
    const std::int64_t used = formatter.values_used();
    const std::span result = call.bytes_of(warp.frame().function->signature.results[0]);
    std::copy_n(reinterpret_cast<const std::byte*>(&used), result.size(), result.begin());
  });
}

void fail_assertion(Warp& warp, const Instruction& /*instruction*/, Mask mask) {
  const Call call{warp, first_lane(mask)};
  warp.fail(
      first_lane(mask), Fault::Kind::assertion,
      fmt::format("{}:{}: {}: Assertion `{}` failed", call.string_at(call.argument(1)), call.argument(2),
                  call.string_at(call.argument(3)), call.string_at(call.argument(0))));
}

}  // namespace

Handler find_builtin(std::string_view name, const Signature& signature) {
  if (name == "vprintf" && signature.arguments.size() == 2 && signature.results.size() == 1) return print;
  return name == "__assertfail" && signature.arguments.size() == 5 ? fail_assertion : nullptr;
}

}  // namespace sluice::sim::ptx

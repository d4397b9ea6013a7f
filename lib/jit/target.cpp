#include "target.hpp"

#include <algorithm>
#include <charconv>

#include <fmt/format.h>

#include "core/raise.hpp"
#include "toolkit.hpp"

namespace sluice::jit {
namespace {

bool remove_prefix(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

}  // namespace

std::string Target::name() const {
  std::string text = fmt::format("{}_{}", is_ptx ? "compute" : "sm", number);
  if (suffix != '\0') text += suffix;
  return text;
}

Target parse_target(std::string_view text) {
  Target target;
  std::string_view rest = text;
  if (!remove_prefix(rest, "sm_")) target.is_ptx = remove_prefix(rest, "compute_");
  std::string digits{rest};
  if (digits.ends_with('a') || digits.ends_with('f')) {
    target.suffix = digits.back();
    digits.pop_back();
  }
  if (digits.size() > 2 && digits[digits.size() - 2] == '.') digits.erase(digits.size() - 2, 1);
  const char* end = digits.data() + digits.size();
  if (std::from_chars(digits.data(), end, target.number).ptr != end || target.number < 10 ||
      digits.size() > 3) {
    detail::raise(ErrorKind::invalid_argument,
                  "'{}' is not an architecture; write it like sm_90, sm_90a or compute_90", text);
  }
  return target;
}

std::optional<Target> nearest_target(Target wanted) {
  const std::vector<int>& known = toolkit().architectures;
  if (known.empty() || std::ranges::binary_search(known, wanted.number)) return wanted;
  const auto newer = std::ranges::upper_bound(known, wanted.number);
  if (newer == known.begin() || wanted.suffix != '\0') return std::nullopt;
  return Target{.number = static_cast<std::uint16_t>(*std::prev(newer)), .is_ptx = true};
}

Target supported_target(Target wanted, std::string_view subject) {
  if (const std::optional<Target> nearest = nearest_target(wanted)) return *nearest;
  const std::vector<int>& known = toolkit().architectures;
  detail::raise(ErrorKind::invalid_argument,
                "{} is {} (compute capability {}.{}), but the loaded NVRTC {} compiles for sm_{} to sm_{}; "
                "use {} CUDA toolkit",
                subject, wanted.name(), wanted.number / 10, wanted.number % 10,
                version_text(toolkit().version), known.front(), known.back(),
                wanted.number < known.front() ? "an older" : "another");
}

}  // namespace sluice::jit

#include <set>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sluice/jit/kernel_code.hpp>

#include "core/raise.hpp"
#include "symbol_names.hpp"

namespace sluice {

using jit::comparable;

std::string_view to_string(KernelOrigin origin) noexcept {
  if (origin == KernelOrigin::memory) return "memory";
  return origin == KernelOrigin::store ? "store" : "compiler";
}

const std::string& KernelCode::lowered_name(std::string_view kernel) const {
  const std::string wanted = comparable(kernel);
  const std::string* found = nullptr;
  std::set<std::string_view> matches;
  std::set<std::string_view> names;
  for (const Symbol& symbol : symbols) {
    names.insert(symbol.name);
    if (symbol.lowered != kernel && comparable(symbol.name) != wanted) continue;
    found = &symbol.lowered;
    matches.insert(symbol.lowered);
  }
  if (found != nullptr && matches.size() == 1) return *found;
  if (found != nullptr) {
    detail::raise(ErrorKind::invalid_argument, "{} has several kernels named '{}'; ask for one of {}", name,
                  kernel, fmt::join(matches, ", "));
  }
  detail::raise(ErrorKind::invalid_argument,
                "{} has no kernel named '{}' (it has {}{}); a template's instances must be listed in "
                "SourceOptions::names",
                name, kernel, names.empty() ? "none" : "", fmt::join(names, ", "));
}

}  // namespace sluice

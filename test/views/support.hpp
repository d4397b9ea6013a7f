#pragma once

#include <numeric>
#include <vector>

#include "support/support.hpp"

namespace test {

using Values = std::vector<int>;

/// 0, 1, 2 and so on.
inline Values counting(std::size_t count) {
  Values values(count);
  std::iota(values.begin(), values.end(), 0);
  return values;
}

/// The elements, in row-major order, of the device buffer or array that `body` gives in a scope.
template <class Body>
Values values_from(sluice::Runtime& runtime, Body body, const sluice::ScopeOptions& options = {}) {
  const auto host = runtime.enqueue(options, [&](Context& ctx) { return ctx.download(body(ctx)); });
  return {host.get().data(), host.get().data() + host.get().size()};
}

/// The message of the invalid_argument error that `body` throws in a scope.
inline std::string refusal_of(sluice::Runtime& runtime, const std::function<void(Context&)>& body) {
  const Future<void> scope = runtime.enqueue(body);
  CHECK(kind_of(scope.status()) == ErrorKind::invalid_argument);
  return scope.status().message();
}

}  // namespace test

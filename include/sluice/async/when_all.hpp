#pragma once

#include <concepts>
#include <utility>
#include <vector>

#include <sluice/async/future.hpp>

namespace sluice {
namespace detail {

[[nodiscard]] SLUICE_API Future<void> join(std::vector<Status> statuses);

inline Status status_of(const Status& status) { return status; }
inline Status status_of(const FutureBase& future) { return future.status(); }

template <class T>
concept Followable = std::same_as<T, Status> || std::derived_from<T, FutureBase>;

}  // namespace detail

/// Returns a future that resolves when all these futures or statuses have resolved. If any failed, it fails
/// with the error of the first such argument. It keeps none of their values alive. This never blocks, throws
/// if an argument is empty, and may be called from any thread.
template <detail::Followable... Parts>
[[nodiscard]] Future<void> when_all(const Parts&... parts) {
  return detail::join({detail::status_of(parts)...});
}

/// The same for a container of them.
template <class Range>
  requires detail::Followable<typename Range::value_type>
[[nodiscard]] Future<void> when_all(const Range& parts) {
  std::vector<Status> statuses;
  statuses.reserve(parts.size());
  for (const auto& part : parts) statuses.push_back(detail::status_of(part));
  return detail::join(std::move(statuses));
}

}  // namespace sluice

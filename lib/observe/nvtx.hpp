#pragma once

#include <cstdint>
#include <map>
#include <mutex>
#include <string_view>

#include "runtime/hooks.hpp"

struct nvtxDomainRegistration_st;

namespace sluice::detail {

class Stream;

/// Ranges in the NVTX domain "Sluice", and names for streams. Any threads may call at once.
class Nvtx {
 public:
  Nvtx();

  /// Whether the process runs under a tool that listens.
  static bool tool_attached();

  void push(std::string_view name, const ScopeInfo& info) const;
  /// On the thread that pushed.
  void pop() const noexcept;
  /// Once for each handle, and never for a foreign one.
  void name(const Stream& stream);

 private:
  nvtxDomainRegistration_st* domain_;  // A tool gives all runtimes the same one, so none destroys it.
  std::mutex mutex_;
  std::map<const Stream*, std::uint64_t> named_;  // The id that each had then.
};

}  // namespace sluice::detail

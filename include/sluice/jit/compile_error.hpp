#pragma once

#include <cstddef>
#include <string>
#include <string_view>

#include <sluice/core/error.hpp>
#include <sluice/core/export.hpp>

namespace sluice {

/// NVRTC refused a source. `what()` is one line that names it, followed by the log.
class SLUICE_API CompileError : public Error {
 public:
  CompileError(const std::string& summary, const std::string& log)
      : Error{ErrorKind::compile, summary + '\n' + log}, log_at_{summary.size() + 1} {}

  /// The compiler's own words, with files and lines. They quote the source, so they may not be UTF-8. The
  /// view lives as long as the exception.
  [[nodiscard]] std::string_view log() const noexcept { return std::string_view{what()}.substr(log_at_); }

 private:
  std::size_t log_at_;
};

}  // namespace sluice

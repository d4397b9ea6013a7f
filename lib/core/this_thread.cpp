#include "core/this_thread.hpp"

#include <sluice/core/error.hpp>

namespace sluice::detail {

DeferredReports::~DeferredReports() {
  this_thread.reports = outer_;
  for (const std::exception_ptr& error : errors_) report(error);
}

}  // namespace sluice::detail

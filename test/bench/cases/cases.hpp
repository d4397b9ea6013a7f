#pragma once

#include <string>
#include <vector>

#include "cases/workload.hpp"
#include "null_cuda/null_cuda.hpp"

namespace bench {

using Factory = std::function<std::unique_ptr<Workload>()>;

/// One row of the results.
struct Case {
  std::string name;
  Factory make;
  /// The case that its time is compared with, if any.
  std::string reference{};
  null_cuda::Completion completion = null_cuda::Completion::at_once;
  /// The same work without the call of interest, if its cost is to be taken off.
  Factory baseline{};
};

const std::vector<Case>& all_cases();

/// Null if there is none of that name.
const Case* find_case(std::string_view name);

}  // namespace bench

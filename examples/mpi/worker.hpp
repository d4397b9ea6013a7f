#pragma once

#include <filesystem>
#include <functional>

#include "desk.hpp"
#include "io/inputs.hpp"

namespace matched_filter {

/// One rank's share of the search, on the GPU that goes with its rank on the node. It makes no MPI call of
/// its own, and every error goes to the desk.
void work(Desk& desk, const std::function<Inputs()>& open, int rank_on_node,
          const std::filesystem::path& cache_folder);

}  // namespace matched_filter

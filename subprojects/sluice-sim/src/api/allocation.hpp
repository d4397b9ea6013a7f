#pragma once

#include <initializer_list>
#include <memory>

#include "simulator.hpp"

namespace sluice::sim {

/// The allocation that starts at `pointer`, for the current call to free. Refuses one that is in none of
/// `spaces`, and reports a second free.
std::shared_ptr<Allocation> find_to_free(Simulator& sim, const void* pointer,
                                         std::initializer_list<Space> spaces);

}  // namespace sluice::sim

#pragma once

#include <functional>

#include "pipeline/engine.hpp"

namespace sluice::detail {

/// Pipeline::run: feeds the engine from `next`, which gives null at the end, and the sink from the engine.
void run_source(Engine& engine, const std::function<void*()>& next, const Sink& sink, Order order);

}  // namespace sluice::detail

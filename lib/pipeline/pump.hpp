#pragma once

#include <functional>

#include "pipeline/engine.hpp"

namespace sluice::detail {

/// Calls the sink as a user of memory, since the frame's outputs are likely to be dropped when it returns.
void call_sink(Engine& engine, const Sink& sink, std::uint64_t index, const Future<Frame>& frame);

/// Pipeline::run: feeds the engine from `next`, which gives null at the end, and the sink from the engine.
void run_source(Engine& engine, const std::function<void*()>& next, const Sink& sink, Order order);

}  // namespace sluice::detail

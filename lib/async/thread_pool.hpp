#pragma once

#include <memory>

#include <sluice/async/executor.hpp>

namespace sluice::detail {

/// Posts `task` and drops the reference, for a caller that must not block. If that destroys a ThreadPool, its
/// threads finish their tasks and end in the background.
void post_and_release(std::shared_ptr<Executor> executor, Task& task) noexcept;

}  // namespace sluice::detail

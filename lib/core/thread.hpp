#pragma once

#include <functional>
#include <thread>

namespace sluice::detail {

/// Starts one of the library's own threads, with the application's signals blocked. `name` is a literal of at
/// most 15 characters. Throws an Error of kind `io` if the system has no thread to give.
std::thread start_thread(const char* name, std::function<void()> body);

/// Joins `thread`, or lets it go if it is the calling thread or the process is ending.
void finish_thread(std::thread& thread) noexcept;

}  // namespace sluice::detail

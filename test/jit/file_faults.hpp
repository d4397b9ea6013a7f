#pragma once

#include <cstddef>
#include <functional>
#include <string>
#include <string_view>

namespace jit_test {

/// Sees the calls of open, read, write, close and rename that this process makes on files whose path starts
/// with `prefix`, for good. The hook gets the call's name before it runs, and returns 0 or the errno to fail
/// it with. Set it in a child process, before any thread starts.
void intercept_files(std::string prefix, std::function<int(std::string_view call)> hook);

/// Makes each intercepted write take at most this many bytes.
void limit_writes(std::size_t bytes);

/// Makes getpid return 1, as it does for the first process of every container.
void pretend_to_be_first_process();

}  // namespace jit_test

#pragma once

#include <chrono>
#include <coroutine>
#include <cstddef>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <future>
#include <string>
#include <thread>
#include <utility>

#include <sluice/async/future.hpp>

namespace test {

/// Ends the process unless it is destroyed in time, since a test that hangs can be ended in no other way.
class Watchdog {
 public:
  explicit Watchdog(std::string what = "the test", std::chrono::seconds limit = std::chrono::seconds{120})
      : thread_{[what = std::move(what), limit, ended = ended_.get_future()] {
          if (ended.wait_for(limit) == std::future_status::ready) return;
          std::fprintf(stderr, "watchdog: %s hangs\n", what.c_str());
          std::abort();
        }} {}
  ~Watchdog() { ended_.set_value(); }
  Watchdog(const Watchdog&) = delete;
  Watchdog& operator=(const Watchdog&) = delete;

 private:
  std::promise<void> ended_;
  std::jthread thread_;
};

template <class Action>
auto run_on(std::shared_ptr<sluice::Executor> executor, Action action) {
  sluice::Promise<void> now;
  now.set_value();
  return now.future().then(std::move(executor),
                           [action = std::move(action)](const auto&) { return action(); });
}

/// The threads of all the process's ThreadPools.
inline std::size_t pool_threads() {
  std::size_t count = 0;
  for (const auto& task : std::filesystem::directory_iterator{"/proc/self/task"}) {
    std::string name;
    std::ifstream{task.path() / "comm"} >> name;
    if (name == "sluice-worker") ++count;
  }
  return count;
}

/// A coroutine that starts at once, and that nobody waits for.
struct Detached {
  struct promise_type {
    static Detached get_return_object() { return {}; }
    static std::suspend_never initial_suspend() { return {}; }
    static std::suspend_never final_suspend() noexcept { return {}; }
    static void return_void() {}
    static void unhandled_exception() { std::terminate(); }
  };
};

}  // namespace test

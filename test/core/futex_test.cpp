#include "core/futex.hpp"

#include <mutex>
#include <thread>
#include <vector>

#include <catch2/catch_test_macros.hpp>

namespace test {

TEST_CASE("the library's mutex admits one thread at a time, also when its waiters have to sleep") {
  constexpr int threads = 6;
  constexpr int rounds = 20'000;
  sluice::detail::Mutex mutex;
  int total = 0;
  {
    std::vector<std::jthread> counters(threads);
    for (std::jthread& counter : counters) {
      counter = std::jthread{[&] {
        for (int round = 0; round < rounds; ++round) {
          const std::scoped_lock lock{mutex};
          const int seen = total;
          if (round % 1000 == 0) std::this_thread::sleep_for(std::chrono::microseconds{50});
          total = seen + 1;
        }
      }};
    }
  }
  CHECK(total == threads * rounds);
}

}  // namespace test

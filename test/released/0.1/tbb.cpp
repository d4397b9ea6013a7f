// The optional executor for oneTBB.
#include <sluice/async/tbb_executor.hpp>

#include "harness.hpp"

namespace released {
namespace {

CASE(a_continuation_runs_in_the_applications_arena) {
  oneapi::tbb::task_arena arena{3};
  sluice::Promise<void> promise;
  const Future<int> width =
      promise.future().then(std::make_shared<sluice::TbbExecutor>(arena),
                            [](const auto&) { return oneapi::tbb::this_task_arena::max_concurrency(); });
  promise.set_value();
  EXPECT(width.get() == 3);
}

}  // namespace
}  // namespace released

#include <sluice/cub.hpp>

#include "interop/cub_sum.hpp"
#include "views/support.hpp"

namespace test {
namespace {

TEST_CASE("CUB sums a slice on the scope's stream") {
  Runtime runtime;
  const auto sum = [](Context& ctx) { return cub_sum(ctx, ctx.upload(counting(9000)).slice(1, 8000)); };
  CHECK(values_from(runtime, sum) == Values{8000 * 8001 / 2});
}

TEST_CASE("a CUB algorithm that needs no scratch still runs, and its errors are thrown") {
  Runtime runtime;
  const auto failed = runtime.enqueue([](Context& ctx) {
    sluice::call_cub(ctx, [](const void* scratch, std::size_t& size, cudaStream_t) {
      size = 0;
      return scratch == nullptr ? cudaSuccess : cudaErrorInvalidValue;
    });
  });
  CHECK(kind_of(failed.status()) == ErrorKind::cuda);
  CHECK(contains(failed.status().message(), "a CUB algorithm"));
}

}  // namespace
}  // namespace test

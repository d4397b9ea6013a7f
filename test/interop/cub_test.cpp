#include <set>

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

TEST_CASE("each CUB call reuses the scratch of the one before") {
  Runtime runtime{{.allocator = sluice::caching_allocator()}};
  std::set<const void*> addresses;
  const auto remember = [&](const void* scratch, std::size_t& size, cudaStream_t) {
    size = 5000;
    if (scratch != nullptr) addresses.insert(scratch);
    return cudaSuccess;
  };
  runtime
      .enqueue([&](Context& ctx) {
        for (int i = 0; i < 40; ++i) sluice::call_cub(ctx, remember);
      })
      .get();
  CHECK(addresses.size() == 1);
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

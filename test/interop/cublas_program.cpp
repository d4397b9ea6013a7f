// The real cuBLAS, on several streams at once. It needs a GPU.
#include <algorithm>
#include <iostream>
#include <vector>

#include <sluice/cublas.hpp>
#include <sluice/sluice.hpp>
#include <sluice_sim/control.hpp>

namespace {

constexpr int n = 256;

sluice::Buffer<float> product(sluice::Context& ctx, sluice::CublasPool& blas, const sluice::Buffer<float>& a,
                              const sluice::Buffer<float>& b) {
  const float one = 1;
  const float zero = 0;
  auto c = ctx.allocate<float>(std::size_t{n} * n);
  blas.call(ctx, cublasSgemm, CUBLAS_OP_N, CUBLAS_OP_N, n, n, n, &one, a.data(), n, b.data(), n, &zero,
            c.data(), n);
  return c;
}

// The result stays on the device, so the host does not wait.
sluice::Buffer<float> magnitude(sluice::Context& ctx, sluice::CublasPool& blas,
                                const sluice::Buffer<float>& c) {
  auto sum = ctx.allocate<float>(1);
  blas.call(ctx, [&](cublasHandle_t handle) {
    cublasSetPointerMode(handle, CUBLAS_POINTER_MODE_DEVICE);
    return cublasSasum(handle, n, c.data(), 1, sum.data());
  });
  return sum;
}

// A recording keeps the factor that the host gave when it was made.
bool replays_with_frozen_factor(sluice::Runtime& runtime, sluice::CublasPool& blas) {
  sluice::Buffer<float> x;
  runtime.enqueue([&](sluice::Context& ctx) { x = ctx.upload(std::vector<float>(n, 1)); }).get();
  float factor = 2;
  const sluice::Recording scale{runtime, [&](sluice::Context& ctx) {
                                  ctx.use(x);
                                  blas.call(ctx, cublasSscal, n, &factor, x.data(), 1);
                                }};
  factor = 3;
  const auto scaled = runtime.enqueue([&](sluice::Context& ctx) {
    scale.replay(ctx);
    scale.replay(ctx);
    return ctx.download(x);
  });
  return std::ranges::count(scaled.get(), 4.0F) == n;
}

}  // namespace

int main() try {
  if (sluice_sim::active()) {
    std::cout << "cuBLAS needs a GPU\n";
    return 77;
  }
  sluice::Runtime runtime;
  sluice::CublasPool blas{runtime};
  std::vector<sluice::Future<std::pair<sluice::HostBuffer<float>, sluice::HostBuffer<float>>>> results(16);
  for (std::size_t i = 0; i < results.size(); ++i) {
    results[i] = runtime.enqueue([&](sluice::Context& ctx) {
      const auto a = ctx.upload(std::vector<float>(std::size_t{n} * n, static_cast<float>(i)));
      const auto c = product(ctx, blas, a, a);
      return std::pair{ctx.download(c), ctx.download(magnitude(ctx, blas, c))};
    });
  }
  bool right = replays_with_frozen_factor(runtime, blas);
  for (std::size_t i = 0; i < results.size(); ++i) {
    const auto expected = static_cast<float>(n * i * i);
    const auto& [c, sum] = results[i].get();
    right = right && std::ranges::count(c, expected) == n * n && sum[0] == n * expected;
  }
  const auto refused = runtime.enqueue([&](sluice::Context& ctx) {
    const float one = 1;
    blas.call(ctx, cublasSgemv, CUBLAS_OP_N, -1, 1, &one, nullptr, 1, nullptr, 1, &one, nullptr, 1);
  });
  refused.wait();
  right = right && refused.status().message().find("CUBLAS_STATUS_INVALID_VALUE") != std::string::npos;
  std::cout << blas.stats().misses << " handles gave " << (right ? "right" : "WRONG") << " results\n";
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}

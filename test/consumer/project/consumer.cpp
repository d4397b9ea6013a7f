// Uses all three libraries as an application would. It is built as C++ and as CUDA, in each way that Sluice
// can be found. With --no-device it checks a machine that has no GPU instead.

#include <array>
#include <cmath>
#include <iostream>
#include <stdexcept>
#include <string>
#include <utility>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/jit.hpp>
#include <sluice/sluice.hpp>

#ifdef __CUDACC__
#include <sluice/kernels/reduce.cuh>
#endif

namespace {

struct Job {
  std::vector<float> samples;
  unsigned threads;  ///< Of the application's own launch.
};

constexpr const char* kernels = R"(
  __global__ void power(const float2* bins, float* out) {
    const float2 bin = bins[threadIdx.x];
    out[threadIdx.x] = bin.x * bin.x + bin.y * bin.y;
  }
  __global__ void idle() {}
)";

#ifdef __CUDACC__
__global__ void idle() {}
#endif

class Power final : public sluice::GlobalProducer {
 public:
  Power(sluice::Ports& ports, sluice::FftPlanPool& plans, sluice::KernelCache& cache)
      : in_{ports.consumes<Job>("job")},
        out_{ports.produces<sluice::HostBuffer<float>>("power")},
        plans_{plans},
        cache_{cache} {}

 private:
  void produce(sluice::ProduceContext& ctx) const override {
    const Job& job = ctx.get(in_);
    const auto bins = plans_.forward(ctx, ctx.upload(job.samples));
    auto power = ctx.allocate<float>(bins.size());
    const sluice::LaunchShape shape{1, static_cast<unsigned>(bins.size())};
    cache_.get(ctx, source_, "power").launch(ctx, shape, bins.data(), power.data());
    ctx.put(out_, ctx.download(power));

    // Unchecked on purpose: Sluice sees its error only if both use the same copy of the CUDA runtime.
#ifdef __CUDACC__
    idle<<<1, job.threads, 0, ctx.stream()>>>();
#else
    std::array<void*, 1> no_arguments{};
    cudaLaunchKernel(cache_.get(ctx, source_, "idle").handle(), 1, job.threads, no_arguments.data(), 0,
                     ctx.stream());
#endif
  }

  sluice::In<Job> in_;
  sluice::Out<sluice::HostBuffer<float>> out_;
  sluice::FftPlanPool& plans_;
  sluice::KernelCache& cache_;
  sluice::KernelSource source_{kernels};
};

void expect(bool holds, const std::string& claim) {
  if (!holds) throw std::logic_error{"expected that " + claim};
}

template <class T>
sluice::Error error_of(const sluice::Future<T>& future) {
  try {
    future.get();
  } catch (const sluice::Error& error) {
    return error;
  }
  throw std::logic_error{"expected an error"};
}

void check_with_device(sluice::Runtime& runtime) {
  sluice::FftPlanPool plans{runtime};
  sluice::KernelCache cache{runtime};
  sluice::Graph graph;
  graph.input<Job>("job");
  graph.add<Power>("my-producer", plans, cache);
  const auto output = graph.output<sluice::HostBuffer<float>>("power");
  sluice::Pipeline<Job> pipeline{runtime, std::move(graph)};

  const auto bad = pipeline.submit({{1, 2, 3, 4}, 4096});
  const sluice::Error error = error_of(bad);
  expect(error.kind() == sluice::ErrorKind::cuda,
         "a launch of 4096 threads fails: " + std::string{error.what()});
  expect(bad.status().producer() == "my-producer", "the launch is blamed on its producer");

  const auto good = pipeline.submit({{1, 2, 3, 4}, 32});
  const auto& power = good.get().get(output);
  const std::array<float, 3> expected{100, 8, 4};
  expect(power.size() == expected.size(), "four samples give three bins");
  for (std::size_t i = 0; i < expected.size(); ++i) {
    expect(std::abs(power[i] - expected[i]) < 1e-3F, "bin " + std::to_string(i) + " is right");
  }
}

void check_without_device(sluice::Runtime& runtime) {
  expect(runtime.devices().empty() && !runtime.why_no_devices().empty(), "there is no device, and a reason");
  const auto buffer = runtime.enqueue([](sluice::Context& ctx) { return ctx.allocate<float>(1); });
  expect(error_of(buffer).kind() == sluice::ErrorKind::no_device, "using a device is a typed error");
  sluice::KernelCompiler{}.compile(sluice::KernelSource{kernels}, "sm_90");
}

}  // namespace

int main(int argc, char** argv) try {
  sluice::Runtime runtime;
  if (argc > 1 && std::string{argv[1]} == "--no-device") {
    check_without_device(runtime);
  } else {
    check_with_device(runtime);
  }
} catch (const std::exception& error) {
  std::cerr << "consumer: " << error.what() << '\n';
  return 1;
}

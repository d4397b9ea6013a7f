// A pool, its plans and an FFT's future live in globals that were made before CUDA started, and so die after
// it has ended. The program must still exit with 0, and report nothing.
#include <cstdlib>
#include <optional>
#include <vector>

#include <sluice/fft.hpp>
#include <sluice/runtime/runtime.hpp>
#include <sluice_sim/control.hpp>

namespace {

struct NoLateCalls {
  NoLateCalls() = default;
  NoLateCalls(const NoLateCalls&) = delete;
  NoLateCalls& operator=(const NoLateCalls&) = delete;
  ~NoLateCalls() {
    if (sluice_sim::active() && sluice_sim::calls("cufftDestroy") != 0) std::_Exit(2);
  }
} const no_late_calls;

std::optional<sluice::Runtime> runtime;
std::optional<sluice::FftPlanPool> plans;
sluice::Future<sluice::Buffer<float2>> spectrum;

}  // namespace

int main() {
  sluice::set_error_handler([](const std::exception_ptr&) { std::_Exit(1); });
  plans.emplace(runtime.emplace());
  spectrum = runtime->enqueue(
      [](sluice::Context& ctx) { return plans->forward(ctx, ctx.upload(std::vector<float>(64))); });
  spectrum.wait();
  if (sluice_sim::active()) sluice_sim::set_unloading();
  return spectrum.status().ready() ? 0 : 3;
}

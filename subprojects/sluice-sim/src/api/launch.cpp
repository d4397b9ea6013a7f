#include <array>
#include <climits>
#include <cstring>

#include "api/call.hpp"
#include "kernel_run.hpp"

namespace sluice::sim {
namespace {

struct Configuration {
  dim3 grid;
  dim3 block;
  std::size_t shared_bytes = 0;
  cudaStream_t stream = nullptr;
};

// What <<<>>> has pushed. It nests when the argument of a launch launches too.
thread_local std::array<Configuration, 16> configurations;
thread_local std::size_t configuration_count = 0;

void check_shape(const Configuration& shape) {
  const auto within = [](dim3 extents, unsigned x, unsigned y, unsigned z) {
    return extents.x - 1 < x && extents.y - 1 < y && extents.z - 1 < z;
  };
  require(within(shape.grid, INT_MAX, max_grid_height, max_grid_height) &&
              within(shape.block, max_block_threads, max_block_threads, max_block_depth) &&
              shape.block.x * shape.block.y * shape.block.z <= max_block_threads,
          cudaErrorInvalidConfiguration);
}

void launch(Simulator& sim, const void* handle, const Configuration& shape, void** arguments) {
  const auto function = sim.function(handle);
  const Device& device = sim.current_device();
  check_shape(shape);
  const ptx::Kernel& kernel = function->load(sim, device);
  const auto stream = sim.stream(shape.stream);
  require(stream->device == device.index, cudaErrorInvalidResourceHandle);
  require(kernel.max_threads == 0 || shape.block.x * shape.block.y * shape.block.z <= kernel.max_threads);
  require(std::cmp_less_equal(shape.shared_bytes, function->shared_limit(device, kernel)));

  ptx::LaunchConfig config{{shape.grid.x, shape.grid.y, shape.grid.z},
                           {shape.block.x, shape.block.y, shape.block.z},
                           shape.shared_bytes,
                           std::vector<std::byte>(kernel.parameter_bytes),
                           {}};
  for (std::size_t i = 0; i < kernel.parameters.size(); ++i) {
    require(arguments != nullptr && arguments[i] != nullptr);
    std::memcpy(config.parameters.data() + kernel.parameters[i].offset, arguments[i],
                kernel.parameters[i].size);
  }
  const auto run = std::make_shared<KernelRun>(sim, device, function->module, kernel, std::move(config));
  const auto work = [run](Operation& operation) { return run->run_slice(operation); };
  if (const auto label = sim.submit(stream, Operation::Kind::device, work, function->readable_name())) {
    function->module->uses.add(*label);
  }
}

}  // namespace

extern "C" {

cudaError_t cudaLaunchKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                             size_t shared_bytes, cudaStream_t stream) {
  return call({__func__},
              [&](Simulator& sim) { launch(sim, function, {grid, block, shared_bytes, stream}, arguments); });
}

cudaError_t cudaLaunchKernelExC(const cudaLaunchConfig_t* config, const void* function, void** arguments) {
  return call({__func__}, [&](Simulator& sim) {
    require(config != nullptr);
    for (unsigned i = 0; i < config->numAttrs; ++i) {
      const cudaLaunchAttributeID id = config->attrs[i].id;
      // These only allow work to start sooner, or ask for it.
      if (id == cudaLaunchAttributeIgnore || id == cudaLaunchAttributePriority ||
          id == cudaLaunchAttributeProgrammaticStreamSerialization)
        continue;
      sim.unsupported("launch attribute " + std::to_string(id) + " is not simulated; run this on a GPU");
    }
    launch(sim, function, {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream},
           arguments);
  });
}

cudaError_t __cudaLaunchKernel(cudaKernel_t kernel, dim3 grid, dim3 block, void** arguments,
                               size_t shared_bytes, cudaStream_t stream) {
  return cudaLaunchKernel(kernel, grid, block, arguments, shared_bytes, stream);
}

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared_bytes, cudaStream_t stream) {
  configurations.at(configuration_count++ % configurations.size()) = {grid, block, shared_bytes, stream};
  return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3* grid, dim3* block, size_t* shared_bytes, cudaStream_t* stream) {
  if (configuration_count == 0) return remember(cudaErrorMissingConfiguration);
  const Configuration& top = configurations.at(--configuration_count % configurations.size());
  *grid = top.grid;
  *block = top.block;
  *shared_bytes = top.shared_bytes;
  *stream = top.stream;
  return cudaSuccess;
}

}  // extern "C"
}  // namespace sluice::sim

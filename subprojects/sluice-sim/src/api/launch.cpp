#include <array>
#include <climits>
#include <span>

#include "api/call.hpp"
#include "kernel_task.hpp"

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

/// Marks the edges from captured kernels to one that may start before they have ended.
void allow_early_start(Simulator& sim, Dependencies& last) {
  for (std::size_t i = 0; i < last.nodes.size(); ++i) {
    if (find_node(sim, last.nodes[i])->task->type != cudaGraphNodeTypeKernel) continue;
    last.data[i].from_port = cudaGraphKernelNodePortProgrammatic;
    last.data[i].type = cudaGraphDependencyTypeProgrammatic;
  }
}

void launch(Simulator& sim, const void* function, const Configuration& shape, void** arguments,
            std::span<const cudaLaunchAttribute> attributes = {}) {
  const auto shared_bytes = static_cast<unsigned>(std::min<std::size_t>(shape.shared_bytes, UINT_MAX));
  const auto task =
      std::make_shared<KernelTask>(sim, cudaKernelNodeParams{const_cast<void*>(function), shape.grid,
                                                             shape.block, shared_bytes, arguments, nullptr});
  const auto stream = sim.stream(shape.stream);
  require(stream->device == task->device, cudaErrorInvalidResourceHandle);
  task->priority = stream->priority;
  bool starts_early = false;
  for (const cudaLaunchAttribute& attribute : attributes) {
    task->set_attribute(sim, attribute.id, attribute.val);
    if (attribute.id == cudaLaunchAttributeProgrammaticStreamSerialization)
      starts_early = attribute.val.programmaticStreamSerializationAllowed != 0;
  }
  if (starts_early) allow_early_start(sim, stream->last_nodes);
  sim.submit(stream, task);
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
    require(input(config).attrs != nullptr || config->numAttrs == 0);
    launch(sim, function, {config->gridDim, config->blockDim, config->dynamicSmemBytes, config->stream},
           arguments, {config->attrs, config->numAttrs});
  });
}

cudaError_t cudaLaunchCooperativeKernel(const void* function, dim3 grid, dim3 block, void** arguments,
                                        size_t shared_bytes, cudaStream_t stream) {
  return call({__func__}, [&](Simulator& sim) {
    cudaLaunchAttribute cooperative{};
    cooperative.id = cudaLaunchAttributeCooperative;
    cooperative.val.cooperative = 1;
    launch(sim, function, {grid, block, shared_bytes, stream}, arguments, {&cooperative, 1});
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

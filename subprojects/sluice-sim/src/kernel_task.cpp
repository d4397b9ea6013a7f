#include "kernel_task.hpp"

#include <climits>
#include <cstring>
#include <utility>

#include "kernel_run.hpp"

namespace sluice::sim {
namespace {

constexpr unsigned max_cluster_blocks = 8;

std::uint64_t volume(dim3 box) { return std::uint64_t{box.x} * box.y * box.z; }

bool within(dim3 extents, unsigned x, unsigned y, unsigned z) {
  return extents.x - 1 < x && extents.y - 1 < y && extents.z - 1 < z;
}

[[noreturn]] void refuse_attribute(Simulator& sim, cudaLaunchAttributeID id) {
  sim.unsupported("launch attribute " + std::to_string(id) + " is not simulated; run this on a GPU");
}

}  // namespace

KernelTask::KernelTask(Simulator& sim, const cudaKernelNodeParams& launch)
    : Task{cudaGraphNodeTypeKernel},
      device{this_thread().device},
      launch_{launch},
      function_{sim.function(launch.func)} {
  require(within(launch.gridDim, INT_MAX, max_grid_height, max_grid_height) &&
              within(launch.blockDim, max_block_threads, max_block_threads, max_block_depth) &&
              volume(launch.blockDim) <= max_block_threads,
          cudaErrorInvalidConfiguration);
  if (launch.extra != nullptr) sim.unsupported("arguments in `extra` are not simulated; use kernelParams");
  name = function_->readable_name();
  kernel_ = &function_->load(sim, sim.device(device));
  require(kernel_->max_threads == 0 || volume(launch.blockDim) <= kernel_->max_threads);
  require(std::cmp_less_equal(launch.sharedMemBytes, function_->shared_limit(sim.device(device), *kernel_)));

  arguments_->bytes.resize(kernel_->parameter_bytes);
  for (std::size_t i = 0; i < kernel_->parameters.size(); ++i) {
    require(launch.kernelParams != nullptr && launch.kernelParams[i] != nullptr);
    const auto [offset, size] = kernel_->parameters[i];
    arguments_->pointers.push_back(std::memcpy(&arguments_->bytes[offset], launch.kernelParams[i], size));
  }
  launch_.kernelParams = arguments_->pointers.data();
}

void KernelTask::set_attribute(Simulator& sim, cudaLaunchAttributeID id,
                               const cudaLaunchAttributeValue& value) {
  const dim3 grid = launch_.gridDim;
  switch (id) {
    case cudaLaunchAttributePriority:
      priority = value.priority;
      return;
    case cudaLaunchAttributeCooperative: {
      const int resident = sim.device(device).resident_blocks(
          static_cast<int>(volume(launch_.blockDim)), kernel_->static_shared_bytes + launch_.sharedMemBytes);
      cooperative_ = value.cooperative != 0;
      require(!cooperative_ || std::cmp_less_equal(volume(grid), resident * multiprocessors),
              cudaErrorCooperativeLaunchTooLarge);
      return;
    }
    // The blocks run as usual. An instruction that depends on the cluster is refused when it is reached.
    case cudaLaunchAttributeClusterDimension: {
      const auto [x, y, z] = value.clusterDim;
      cluster_ = {x, y, z};
      if (x == 0 && y == 0 && z == 0) return;
      const unsigned most = sim.device(device).arch >= 90 ? max_cluster_blocks : 1;
      require(within({x, y, z}, most, most, most) && x * y * z <= most && grid.x % x == 0 &&
                  grid.y % y == 0 && grid.z % z == 0,
              cudaErrorInvalidClusterSize);
      return;
    }
    // These only allow work to start sooner, or change its speed.
    case cudaLaunchAttributeIgnore:
    case cudaLaunchAttributeAccessPolicyWindow:
    case cudaLaunchAttributeClusterSchedulingPolicyPreference:
    case cudaLaunchAttributeMemSyncDomain:
    case cudaLaunchAttributeMemSyncDomainMap:
    case cudaLaunchAttributePreferredSharedMemoryCarveout:
    case cudaLaunchAttributeProgrammaticStreamSerialization:
      return;
    default:
      refuse_attribute(sim, id);
  }
}

void KernelTask::copy_attributes(Simulator& sim, const KernelTask& other) {
  for (const cudaLaunchAttributeID id :
       {cudaLaunchAttributePriority, cudaLaunchAttributeCooperative, cudaLaunchAttributeClusterDimension}) {
    set_attribute(sim, id, other.attribute(sim, id));
  }
}

cudaLaunchAttributeValue KernelTask::attribute(Simulator& sim, cudaLaunchAttributeID id) const {
  cudaLaunchAttributeValue value{};
  if (id == cudaLaunchAttributePriority) {
    value.priority = priority;
  } else if (id == cudaLaunchAttributeCooperative) {
    value.cooperative = cooperative_ ? 1 : 0;
  } else if (id == cudaLaunchAttributeClusterDimension) {
    value.clusterDim = {cluster_[0], cluster_[1], cluster_[2]};
  } else {
    refuse_attribute(sim, id);
  }
  return value;
}

cudaKernelNodeParams KernelTask::parameters() const { return launch_; }

void KernelTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  const auto& module = function_->module;
  if (module->destroyed) return report_destroyed(sim, *stream, "a library");
  const auto extents = [](dim3 box) { return ptx::Dim3{box.x, box.y, box.z}; };
  ptx::LaunchConfig config{
      extents(launch_.gridDim), extents(launch_.blockDim), launch_.sharedMemBytes, arguments_->bytes, {}};
  const auto run =
      std::make_shared<KernelRun>(sim, sim.device(device), module, *kernel_, std::move(config), cooperative_);
  module->uses.add(enqueue(sim, stream, Operation::Kind::device,
                           [run](Operation& operation) { return run->run_slice(operation); }));
}

cudaGraphExecUpdateResult KernelTask::can_replace(const Task& old, unsigned long long flags) const {
  const auto* before = old.as<KernelTask>();
  if (before == nullptr) return cudaGraphExecUpdateSuccess;
  if (device != before->device) return cudaGraphExecUpdateErrorUnsupportedFunctionChange;
  const bool priority_counts = (flags & cudaGraphInstantiateFlagUseNodePriority) != 0;
  const bool same = cooperative_ == before->cooperative_ && cluster_ == before->cluster_ &&
                    (!priority_counts || priority == before->priority);
  return same ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorAttributesChanged;
}

}  // namespace sluice::sim

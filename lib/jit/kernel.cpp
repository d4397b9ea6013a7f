#include <algorithm>
#include <array>
#include <string>

#include <fmt/format.h>

#include <sluice/jit/kernel.hpp>
#include <sluice/runtime/context.hpp>

#include "core/raise.hpp"
#include "module.hpp"

namespace sluice {
namespace {

using detail::raise;
using jit::Function;
using jit::Module;

// The first architecture that has clusters and programmatic dependencies.
constexpr int hopper = 90;

Module& module_of(const Ref<Counted>& module) {
  if (!module) raise(ErrorKind::invalid_use, "this Kernel is empty; get one from a KernelCache");
  return Module::of(*module);
}

void check_arguments(const Function& function, std::size_t values, std::span<const std::size_t> sizes) {
  const std::vector<std::size_t>& wanted = function.parameter_sizes;
  if (values != sizes.size())
    raise(ErrorKind::invalid_argument, "{} arguments came with {} sizes", values, sizes.size());
  if (sizes.size() != wanted.size()) {
    raise(ErrorKind::invalid_argument, "{} takes {} argument{}, but was given {}", function.name,
          wanted.size(), wanted.size() == 1 ? "" : "s", sizes.size());
  }
  const auto [given, expected] = std::ranges::mismatch(sizes, wanted);
  if (given == sizes.end()) return;
  raise(ErrorKind::invalid_argument,
        "argument {} of {} has {} bytes, but the kernel takes {}; cast it to the parameter's type",
        given - sizes.begin() + 1, function.name, *given, *expected);
}

const Function& on_device(Module& module, const Function& function, int device) {
  if (const Function* known = module.find(function.name, device)) return *known;
  if (jit::architecture_of(device) != function.architecture) {
    raise(ErrorKind::wrong_device,
          "{} was compiled for device {}, but the scope is on device {}, of another architecture; get the "
          "kernel through the context that launches it",
          function.name, function.device, device);
  }
  return module.prepare(function.name, device);
}

// Straight to the most that the device allows, so that no thread can lower the limit under another's launch.
void allow_shared_bytes(const Function& function, std::size_t bytes) {
  int per_block = 0;
  check(cudaDeviceGetAttribute(&per_block, cudaDevAttrMaxSharedMemoryPerBlockOptin, function.device),
        "cudaDeviceGetAttribute");
  const std::size_t most = static_cast<std::size_t>(per_block) - function.static_shared_bytes;
  if (bytes > most) {
    raise(ErrorKind::invalid_argument,
          "{} asks for {} bytes of dynamic shared memory, but device {} can give it {}", function.name, bytes,
          function.device, most);
  }
  check(cudaKernelSetAttributeForDevice(function.handle, cudaFuncAttributeMaxDynamicSharedMemorySize,
                                        static_cast<int>(most), function.device),
        "cudaKernelSetAttributeForDevice");
  function.shared_limit = most;
}

std::string dimensions(dim3 size) { return fmt::format("{}x{}x{}", size.x, size.y, size.z); }

void allow_cluster(const Function& function, dim3 grid, dim3 cluster) {
  if (function.architecture < hopper) {
    raise(ErrorKind::invalid_argument, "{} asks for clusters, which need sm_90, but device {} is sm_{}",
          function.name, function.device, function.architecture);
  }
  const auto divides = [](unsigned part, unsigned whole) { return part > 0 && whole % part == 0; };
  if (!divides(cluster.x, grid.x) || !divides(cluster.y, grid.y) || !divides(cluster.z, grid.z)) {
    raise(ErrorKind::invalid_argument, "{} has a grid of {} blocks, which clusters of {} do not divide",
          function.name, dimensions(grid), dimensions(cluster));
  }
  constexpr std::size_t portable_blocks = 8;
  if (std::size_t{cluster.x} * cluster.y * cluster.z <= portable_blocks || function.allows_large_clusters)
    return;
  check(cudaKernelSetAttributeForDevice(function.handle, cudaFuncAttributeNonPortableClusterSizeAllowed, 1,
                                        function.device),
        "cudaKernelSetAttributeForDevice");
  function.allows_large_clusters = true;
}

cudaError_t queue_launch(const Function& function, const LaunchShape& shape,
                         const LaunchAttributes& attributes, void** arguments, cudaStream_t stream) {
  std::array<cudaLaunchAttribute, 3> list{};
  unsigned count = 0;
  const auto add = [&](cudaLaunchAttributeID id) -> cudaLaunchAttributeValue& {
    list[count].id = id;
    return list[count++].val;
  };
  if (attributes.cooperative) add(cudaLaunchAttributeCooperative).cooperative = 1;
  if (const auto& cluster = attributes.cluster) {
    add(cudaLaunchAttributeClusterDimension).clusterDim = {cluster->x, cluster->y, cluster->z};
  }
  if (attributes.programmatic_dependency && function.architecture >= hopper) {
    add(cudaLaunchAttributeProgrammaticStreamSerialization).programmaticStreamSerializationAllowed = 1;
  }
  if (count == 0)
    return cudaLaunchKernel(function.handle, shape.grid, shape.block, arguments, shape.shared_bytes, stream);
  const cudaLaunchConfig_t config{shape.grid, shape.block, shape.shared_bytes, stream, list.data(), count};
  return cudaLaunchKernelExC(&config, function.handle, arguments);
}

}  // namespace

void Kernel::launch_packed(Context& ctx, const LaunchShape& shape, std::span<const void* const> values,
                           std::span<const std::size_t> sizes, const LaunchAttributes& attributes) const {
  Module& module = module_of(module_);
  check_arguments(*function_, values.size(), sizes);
  const detail::OnScopeDevice current{ctx};
  const int device = ctx.device();
  const Function& function = function_->device == device ? *function_ : on_device(module, *function_, device);
  if (shape.shared_bytes > function.shared_limit) allow_shared_bytes(function, shape.shared_bytes);
  if (attributes.cluster) allow_cluster(function, shape.grid, *attributes.cluster);
  cudaStream_t stream = ctx.stream();
  ctx.hold(module);
  // CUDA only reads the arguments, whatever its signature says.
  const cudaError_t code =
      queue_launch(function, shape, attributes, const_cast<void**>(values.data()), stream);
  if (code == cudaSuccess) return;
  check(code, fmt::format("launching {} with {} blocks of {} threads{}", function.name,
                          dimensions(shape.grid), dimensions(shape.block),
                          attributes.cluster ? " in clusters of " + dimensions(*attributes.cluster) : ""));
}

void* Kernel::locate(Context& ctx, std::string_view variable, const Elements& elements) const {
  Module& module = module_of(module_);
  const detail::OnScopeDevice current{ctx};
  on_device(module, *function_, ctx.device());
  const std::span<std::byte> memory = module.variable(variable);
  const auto [count, size, first] = elements;
  const std::size_t start = first.value_or(0);
  const std::size_t length = memory.size() / size;
  const bool fits = first ? start <= length && count <= length - start : count == length;
  if (!fits || memory.size() % size != 0) {
    raise(ErrorKind::invalid_argument,
          "the variable {} has {} bytes, which does not match {} element{} of {} bytes{}", variable,
          memory.size(), count, count == 1 ? "" : "s", size,
          first ? fmt::format(" from index {}", start) : "");
  }
  static_cast<void>(ctx.stream());  // What a scope holds is kept for the work on its stream.
  ctx.hold(module);
  return memory.data() + (start * size);
}

void Kernel::queue_copy(Context& ctx, void* to, const void* from, std::size_t bytes) {
  if (bytes == 0) return;
  const detail::OnScopeDevice current{ctx};
  check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, ctx.stream()), "cudaMemcpyAsync");
}

// A copy from ordinary memory may wait for the stream.
void Kernel::queue_staged_copy(Context& ctx, void* to, const void* from, std::size_t bytes) {
  const detail::Storage staged = detail::Transfers{ctx}.stage(from, bytes, 1);
  queue_copy(ctx, to, staged.data(), bytes);
}

std::string_view Kernel::reason() const {
  const CompileResult& program = module_of(module_).program();
  return origin_ == KernelOrigin::compiler ? program.reason : std::string_view{};
}

const KernelCode& Kernel::code() const { return *module_of(module_).program().code; }

cudaKernel_t Kernel::handle() const {
  module_of(module_);
  return function_->handle;
}

}  // namespace sluice

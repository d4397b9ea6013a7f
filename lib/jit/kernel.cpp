#include <algorithm>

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

const Function& on_other_device(Module& module, const Function& function, int device) {
  if (const Function* known = module.find(function.name, device)) return *known;
  if (jit::architecture_of(device) != jit::architecture_of(function.device)) {
    raise(ErrorKind::wrong_device,
          "{} was compiled for device {}, but the scope is on device {}, of another architecture; get the "
          "kernel "
          "through the context that launches it",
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

}  // namespace

void Kernel::launch_packed(Context& ctx, const LaunchShape& shape, std::span<const void* const> values,
                           std::span<const std::size_t> sizes) const {
  Module& module = module_of(module_);
  check_arguments(*function_, values.size(), sizes);
  const int device = ctx.device();
  const Function& function =
      function_->device == device ? *function_ : on_other_device(module, *function_, device);
  if (shape.shared_bytes > function.shared_limit) allow_shared_bytes(function, shape.shared_bytes);
  cudaStream_t stream = ctx.stream();
  ctx.hold(module);
  const auto& [grid, block, shared_bytes] = shape;
  // CUDA only reads the arguments, whatever its signature says.
  const cudaError_t code =
      cudaLaunchKernel(function.handle, grid, block, const_cast<void**>(values.data()), shared_bytes, stream);
  if (code == cudaSuccess) return;
  check(code, fmt::format("launching {} with {}x{}x{} blocks of {}x{}x{} threads", function.name, grid.x,
                          grid.y, grid.z, block.x, block.y, block.z));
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

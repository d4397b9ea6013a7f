#include "runtime/graph_nodes.hpp"

#include <cstdint>
#include <cstring>

#include <cuda.h>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

cudaGraphNodeType type_of(cudaGraphNode_t node) {
  cudaGraphNodeType type{};
  check(cudaGraphNodeGetType(node, &type), "cudaGraphNodeGetType");
  return type;
}

cudaMemcpy3DParms copy_of(cudaGraphNode_t node) {
  cudaMemcpy3DParms copy{};
  check(cudaGraphMemcpyNodeGetParams(node, &copy), "cudaGraphMemcpyNodeGetParams");
  return copy;
}

bool is_pageable(const void* pointer) {
  if (pointer == nullptr) return false;
  cudaPointerAttributes where{};
  check(cudaPointerGetAttributes(&where, pointer), "cudaPointerGetAttributes");
  return where.type == cudaMemoryTypeUnregistered;
}

std::string_view objection_to(cudaGraphNode_t node) {
  const cudaGraphNodeType type = type_of(node);
  if (type == cudaGraphNodeTypeHost) return "queues a host function";
  if (type == cudaGraphNodeTypeMemAlloc || type == cudaGraphNodeTypeMemFree)
    return "calls cudaMallocAsync or cudaFreeAsync: use ctx.allocate";
  if (type == cudaGraphNodeTypeEventRecord || type == cudaGraphNodeTypeWaitEvent)
    return "records or waits for an external event";
  if (type != cudaGraphNodeTypeMemcpy) return {};
  const cudaMemcpy3DParms copy = copy_of(node);
  if (!is_pageable(copy.srcPtr.ptr) && !is_pageable(copy.dstPtr.ptr)) return {};
  return "copies to or from pageable memory: use ctx.upload or ctx.download";
}

template <class Function>
Function* driver_call(const char* name) {
  constexpr unsigned first_driver_with_both = 12040;
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, first_driver_with_both, cudaEnableDefault, nullptr),
        name);
  if (address == nullptr) raise(ErrorKind::cuda, "the CUDA driver has no {}", name);
  return reinterpret_cast<Function*>(address);
}

void check_driver(CUresult result, const char* call) {
  // The driver and the runtime number their errors alike.
  check(static_cast<cudaError_t>(result), call);
}

// The runtime's own call cannot read the node of a kernel that was compiled at run time.
std::string kernel_signature(cudaGraphNode_t node) {
  static auto* const get_launch =
      driver_call<decltype(cuGraphKernelNodeGetParams)>("cuGraphKernelNodeGetParams");
  static auto* const get_parameter = driver_call<decltype(cuFuncGetParamInfo)>("cuFuncGetParamInfo");
  CUDA_KERNEL_NODE_PARAMS launch{};
  const CUresult read = get_launch(node, &launch);
  // A library that has a CUDA runtime of its own, as cuFFT does, may hide its kernels.
  if (static_cast<cudaError_t>(read) == cudaErrorInvalidDeviceFunction) return "a kernel that cannot be read";
  check_driver(read, "cuGraphKernelNodeGetParams");
  std::string text =
      fmt::format("kernel {} with {}x{}x{} blocks of {}x{}x{} and {} shared bytes",
                  static_cast<void*>(launch.func), launch.gridDimX, launch.gridDimY, launch.gridDimZ,
                  launch.blockDimX, launch.blockDimY, launch.blockDimZ, launch.sharedMemBytes);
  if (launch.kernelParams == nullptr || launch.func == nullptr) return text;
  std::size_t offset = 0;
  std::size_t size = 0;
  for (std::size_t i = 0;; ++i) {
    const CUresult found = get_parameter(launch.func, i, &offset, &size);
    if (found == CUDA_ERROR_INVALID_VALUE) return text;  // It has no more parameters.
    check_driver(found, "cuFuncGetParamInfo");
    std::uint64_t bits = 0;
    if (size == 2 || size == 4 || size == sizeof bits) std::memcpy(&bits, launch.kernelParams[i], size);
    text += fmt::format(", {:#x}", bits);
  }
}

}  // namespace

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph) {
  std::size_t count = 0;
  check(cudaGraphGetNodes(graph, nullptr, &count), "cudaGraphGetNodes");
  std::vector<cudaGraphNode_t> nodes(count);
  if (count > 0) check(cudaGraphGetNodes(graph, nodes.data(), &count), "cudaGraphGetNodes");
  return nodes;
}

void refuse_unsafe_nodes(cudaGraph_t graph, std::string_view recording) {
  for (cudaGraphNode_t node : nodes_of(graph)) {
    if (const std::string_view objection = objection_to(node); !objection.empty())
      raise(ErrorKind::invalid_use, "'{}' cannot be recorded, because it {}", recording, objection);
  }
}

std::string signature_of(cudaGraphNode_t node) {
  const cudaGraphNodeType type = type_of(node);
  if (type == cudaGraphNodeTypeKernel) return kernel_signature(node);
  if (type == cudaGraphNodeTypeMemcpy) {
    const cudaMemcpy3DParms copy = copy_of(node);
    return fmt::format("copy of {}x{}x{} from {} to {}", copy.extent.width, copy.extent.height,
                       copy.extent.depth, copy.srcPtr.ptr, copy.dstPtr.ptr);
  }
  if (type != cudaGraphNodeTypeMemset) return fmt::format("node of type {}", static_cast<int>(type));
  cudaMemsetParams fill{};
  check(cudaGraphMemsetNodeGetParams(node, &fill), "cudaGraphMemsetNodeGetParams");
  return fmt::format("fill of {}x{} at {} with {}", fill.width, fill.height, fill.dst, fill.value);
}

}  // namespace sluice::detail

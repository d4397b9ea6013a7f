#pragma once

#include <string>
#include <string_view>
#include <vector>

#include <cuda_runtime_api.h>

namespace sluice::detail {

std::vector<cudaGraphNode_t> nodes_of(cudaGraph_t graph);

/// Throws if a node relies on something that a recording cannot hold, such as a host function or pageable
/// memory.
void refuse_unsafe_nodes(cudaGraph_t graph, std::string_view recording);

/// Text that is the same for two nodes that do the same work. Of a kernel's arguments it has only those of 2,
/// 4 or 8 bytes, since the others are likely to have padding, whose bytes differ from one launch to the next.
std::string signature_of(cudaGraphNode_t node);

}  // namespace sluice::detail

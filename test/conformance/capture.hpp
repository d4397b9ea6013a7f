#pragma once

#include "conformance.hpp"
#include "graphs.hpp"

// CUDA 12 has the calls that take edge data under other names.
#if CUDART_VERSION >= 13000
#define WITH_EDGE_DATA(name, suffix) name
#else
#define WITH_EDGE_DATA(name, suffix) name##_##suffix
#endif

namespace conformance {

using fixtures::Capture;
using fixtures::FillNode;
using fixtures::Graph;

}  // namespace conformance

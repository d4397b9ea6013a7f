// The first call of each NVIDIA library that has a CUDA runtime built in, which the simulator cannot replace.
// Left alone, such a library fails with a code that names no cause.
#include "api/call.hpp"

namespace sluice::sim {
namespace {

int refuse_library(const char* call, const char* library, int not_initialized = 1) {
  attempt({call, Needs::nothing}, [&](Simulator& sim) {
    sim.unsupported(
        library +
        std::string{
            " brings its own CUDA runtime, which is out of the simulator's reach; run this on a GPU"});
  });
  return not_initialized;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming)
extern "C" {

int cublasCreate_v2() { return refuse_library(__func__, "cuBLAS"); }
int cublasLtCreate() { return refuse_library(__func__, "cuBLAS"); }
int cudnnCreate() { return refuse_library(__func__, "cuDNN", 1001); }
int curandCreateGenerator() { return refuse_library(__func__, "cuRAND", 203); }
int cusolverDnCreate() { return refuse_library(__func__, "cuSOLVER"); }
int cusolverSpCreate() { return refuse_library(__func__, "cuSOLVER"); }
int cusparseCreate() { return refuse_library(__func__, "cuSPARSE"); }
int cutensorCreate() { return refuse_library(__func__, "cuTENSOR"); }
int ncclCommInitAll() { return refuse_library(__func__, "NCCL"); }
int ncclCommInitRank() { return refuse_library(__func__, "NCCL"); }

}  // extern "C"
// NOLINTEND(readability-identifier-naming)
}  // namespace sluice::sim

#include <cufft.h>

#include "counters.hpp"

using null_cuda::count;

cufftResult cufftCreate(cufftHandle* plan) {
  static std::atomic<cufftHandle> last{0};
  *plan = ++last;
  return count<cufftResult>("cufftCreate");
}

cufftResult cufftDestroy(cufftHandle /*plan*/) { return count<cufftResult>("cufftDestroy"); }

cufftResult cufftSetAutoAllocation(cufftHandle /*plan*/, int /*automatic*/) {
  return count<cufftResult>("cufftSetAutoAllocation");
}

cufftResult cufftMakePlanMany64(cufftHandle /*plan*/, int /*rank*/, long long* /*extents*/,
                                long long* /*in_embedding*/, long long /*in_stride*/,
                                long long /*in_distance*/, long long* /*out_embedding*/,
                                long long /*out_stride*/, long long /*out_distance*/, cufftType /*type*/,
                                long long /*batch*/, std::size_t* work_bytes) {
  *work_bytes = 32768;
  return count<cufftResult>("cufftMakePlanMany64");
}

cufftResult cufftSetStream(cufftHandle /*plan*/, cudaStream_t /*stream*/) {
  return count<cufftResult>("cufftSetStream");
}

cufftResult cufftSetWorkArea(cufftHandle /*plan*/, void* /*area*/) {
  return count<cufftResult>("cufftSetWorkArea");
}

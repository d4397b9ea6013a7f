#include <cufftXt.h>

#include "api/call.hpp"
#include "fft.hpp"

namespace sluice::sim {
namespace {

constexpr std::size_t plan_state_bytes = 1024;

/// The whole of a cuFFT call, which leaves the runtime's last error alone.
template <class Function>
cufftResult fft_call(const Call& call, const Function& function,
                     cufftResult otherwise = CUFFT_INTERNAL_ERROR) {
  const Refusal refusal = attempt(call, function);
  if (refusal.error == cudaSuccess) return CUFFT_SUCCESS;
  if (refusal.fft_error != 0) return static_cast<cufftResult>(refusal.fft_error);
  return refusal.error == cudaErrorMemoryAllocation ? CUFFT_ALLOC_FAILED : otherwise;
}

Call planning(const char* name) { return {.name = name, .unsafe_in_capture = true, .may_synchronize = true}; }

std::shared_ptr<Plan> find_plan(Simulator& sim, cufftHandle handle) {
  try {
    return sim.find(sim.plans, static_cast<std::uint64_t>(handle), "a plan");
  } catch (const Refusal& refusal) {
    throw Refusal{refusal.error, CUFFT_INVALID_PLAN};
  }
}

template <class Integer>
Transform many(int rank, const Integer* extents, const Integer* in_embedding, Integer in_stride,
               Integer in_distance, const Integer* out_embedding, Integer out_stride, Integer out_distance,
               cufftType type, Integer batch) {
  // An empty list is refused once the call has begun.
  if (rank < 1 || rank > 3 || extents == nullptr) return {};
  Transform transform{type, {extents, extents + rank}, batch};
  if (in_embedding != nullptr && out_embedding != nullptr) {
    transform.input = {{in_embedding, in_embedding + rank}, in_stride, in_distance};
    transform.output = {{out_embedding, out_embedding + rank}, out_stride, out_distance};
  }
  return transform;
}

/// cuFFT copies its tables on the default stream. That is no promise, so the wait orders nothing.
void wait_in_default_stream(Simulator& sim) {
  const int device = sim.stream(cudaStreamLegacy)->device;
  for (const Snapshot& snapshot : sim.snapshots(device)) {
    if (snapshot.point.stream->legacy || snapshot.point.stream->blocking())
      sim.scheduler.wait(snapshot.point);
  }
}

/// The transform that cufftXt's three types describe. Refuses what cuFFT would, and half precision.
cufftType type_of(Simulator& sim, cudaDataType input, cudaDataType output, cudaDataType execution) {
  if (execution == CUDA_C_16F || execution == CUDA_C_16BF) {
    sim.findings.report("unsupported", "transforms in half precision are not simulated; run this on a GPU");
    throw Refusal{cudaErrorNotSupported, CUFFT_NOT_SUPPORTED};
  }
  const bool single = execution == CUDA_C_32F;
  const cudaDataType real = single ? CUDA_R_32F : CUDA_R_64F;
  require_fft(single || execution == CUDA_C_64F, CUFFT_INVALID_TYPE);
  if (input == real && output == execution) return single ? CUFFT_R2C : CUFFT_D2Z;
  if (input == execution && output == real) return single ? CUFFT_C2R : CUFFT_Z2D;
  require_fft(input == execution && output == execution, CUFFT_INVALID_TYPE);
  return single ? CUFFT_C2C : CUFFT_Z2Z;
}

void make(Simulator& sim, Plan& plan, const Transform& transform) {
  require_fft(!plan.transform, CUFFT_INVALID_PLAN);
  require_fft(!transform.extents.empty(), CUFFT_INVALID_SIZE);
  plan.work_bytes = transform.checked_work_bytes();
  plan.device = this_thread().device;
  if (sim.settings.planning_uses_default_stream) wait_in_default_stream(sim);
  const std::size_t own_bytes = plan.allocates_work_area ? plan.work_bytes : 0;
  require(plan_state_bytes + own_bytes <= sim.current_device().free_bytes(), cudaErrorMemoryAllocation);
  const auto allocate = [&](std::size_t bytes, const char* origin) {
    auto allocation = sim.allocate(Space::device, bytes, origin, plan.device);
    allocation->internal = true;
    return allocation;
  };
  if (own_bytes != 0) {
    plan.own_work_area = allocate(own_bytes, "a plan, as its work area,");
    plan.work_area = plan.own_work_area->base;
  }
  plan.state = allocate(plan_state_bytes, "a plan, as its own state,");
  plan.transform = std::make_shared<Transform>(transform);
}

cufftResult make_plan(const char* name, cufftHandle handle, const Transform& transform, size_t* work_bytes) {
  return fft_call(planning(name), [&](Simulator& sim) {
    const auto plan = find_plan(sim, handle);
    make(sim, *plan, transform);
    if (work_bytes != nullptr) *work_bytes = plan->work_bytes;
  });
}

cufftResult create(const Call& call, cufftHandle* handle, const Transform* transform) {
  return fft_call(call, [&](Simulator& sim) {
    require_fft(handle != nullptr, CUFFT_INVALID_VALUE);
    auto plan = std::make_shared<Plan>();
    if (transform != nullptr) make(sim, *plan, *transform);
    *handle = static_cast<cufftHandle>(sim.add(sim.plans, std::move(plan)));
  });
}

cufftResult plan(const char* name, cufftHandle* handle, const Transform& transform) {
  return create(planning(name), handle, &transform);
}

cufftResult estimate(const char* name, const Transform& transform, size_t* work_bytes) {
  return fft_call({name}, [&](Simulator&) {
    require_fft(work_bytes != nullptr, CUFFT_INVALID_VALUE);
    require_fft(!transform.extents.empty(), CUFFT_INVALID_SIZE);
    *work_bytes = transform.checked_work_bytes();
  });
}

/// Without a type, runs whatever the plan was made for.
cufftResult execute(const char* name, cufftHandle handle, std::optional<cufftType> type, void* input,
                    void* output, int direction) {
  const auto queue = [&](Simulator& sim) {
    const auto plan = find_plan(sim, handle);
    require_fft(plan->transform != nullptr, CUFFT_INVALID_PLAN);
    require_fft(!type || plan->transform->type == type, CUFFT_INVALID_VALUE);
    if (plan->transform->real_input()) direction = CUFFT_FORWARD;
    if (plan->transform->real_output()) direction = CUFFT_INVERSE;
    require_fft(direction == CUFFT_FORWARD || direction == CUFFT_INVERSE, CUFFT_INVALID_VALUE);
    queue_transform(sim, plan, address_of(input), address_of(output), direction);
  };
  return fft_call({name}, queue, CUFFT_EXEC_FAILED);
}

}  // namespace

extern "C" {

cufftResult cufftCreate(cufftHandle* handle) { return create({__func__}, handle, nullptr); }

cufftResult cufftDestroy(cufftHandle handle) {
  Call call = planning(__func__);
  call.releases = static_cast<std::uint64_t>(handle);
  return fft_call(call, [&](Simulator& sim) {
    const auto plan = find_plan(sim, handle);
    sim.checker.destroy("plan " + std::to_string(handle), plan->uses, call.name, sim.ordering.host());
    for (const auto& allocation : {plan->state, plan->own_work_area}) {
      if (allocation) sim.free_now(*allocation);
    }
    plan->destroyed = true;
    sim.plans.remove(call.releases);
  });
}

cufftResult cufftPlan1d(cufftHandle* handle, int x, cufftType type, int batch) {
  return plan(__func__, handle, {type, {x}, batch});
}

cufftResult cufftPlan2d(cufftHandle* handle, int x, int y, cufftType type) {
  return plan(__func__, handle, {type, {x, y}});
}

cufftResult cufftPlan3d(cufftHandle* handle, int x, int y, int z, cufftType type) {
  return plan(__func__, handle, {type, {x, y, z}});
}

cufftResult cufftPlanMany(cufftHandle* handle, int rank, int* extents, int* in, int in_stride,
                          int in_distance, int* out, int out_stride, int out_distance, cufftType type,
                          int batch) {
  return plan(__func__, handle,
              many(rank, extents, in, in_stride, in_distance, out, out_stride, out_distance, type, batch));
}

cufftResult cufftMakePlan1d(cufftHandle handle, int x, cufftType type, int batch, size_t* work_bytes) {
  return make_plan(__func__, handle, {type, {x}, batch}, work_bytes);
}

cufftResult cufftMakePlan2d(cufftHandle handle, int x, int y, cufftType type, size_t* work_bytes) {
  return make_plan(__func__, handle, {type, {x, y}}, work_bytes);
}

cufftResult cufftMakePlan3d(cufftHandle handle, int x, int y, int z, cufftType type, size_t* work_bytes) {
  return make_plan(__func__, handle, {type, {x, y, z}}, work_bytes);
}

cufftResult cufftMakePlanMany(cufftHandle handle, int rank, int* extents, int* in, int in_stride,
                              int in_distance, int* out, int out_stride, int out_distance, cufftType type,
                              int batch, size_t* work_bytes) {
  return make_plan(
      __func__, handle,
      many(rank, extents, in, in_stride, in_distance, out, out_stride, out_distance, type, batch),
      work_bytes);
}

cufftResult cufftMakePlanMany64(cufftHandle handle, int rank, long long* extents, long long* in,
                                long long in_stride, long long in_distance, long long* out,
                                long long out_stride, long long out_distance, cufftType type, long long batch,
                                size_t* work_bytes) {
  return make_plan(
      __func__, handle,
      many(rank, extents, in, in_stride, in_distance, out, out_stride, out_distance, type, batch),
      work_bytes);
}

cufftResult cufftEstimate1d(int x, cufftType type, int batch, size_t* work_bytes) {
  return estimate(__func__, {type, {x}, batch}, work_bytes);
}

cufftResult cufftGetSizeMany64(cufftHandle /*handle*/, int rank, long long* extents, long long* in,
                               long long in_stride, long long in_distance, long long* out,
                               long long out_stride, long long out_distance, cufftType type, long long batch,
                               size_t* work_bytes) {
  return estimate(__func__,
                  many(rank, extents, in, in_stride, in_distance, out, out_stride, out_distance, type, batch),
                  work_bytes);
}

cufftResult cufftGetSize(cufftHandle handle, size_t* work_bytes) {
  return fft_call({__func__},
                  [&](Simulator& sim) { output(work_bytes) = find_plan(sim, handle)->work_bytes; });
}

cufftResult cufftSetAutoAllocation(cufftHandle handle, int on) {
  return fft_call({__func__}, [&](Simulator& sim) { find_plan(sim, handle)->allocates_work_area = on != 0; });
}

cufftResult cufftSetWorkArea(cufftHandle handle, void* work_area) {
  return fft_call({__func__},
                  [&](Simulator& sim) { find_plan(sim, handle)->work_area = address_of(work_area); });
}

cufftResult cufftSetStream(cufftHandle handle, cudaStream_t stream) {
  return fft_call({__func__}, [&](Simulator& sim) { find_plan(sim, handle)->stream = stream; });
}

cufftResult cufftExecC2C(cufftHandle handle, cufftComplex* input, cufftComplex* output, int direction) {
  return execute(__func__, handle, CUFFT_C2C, input, output, direction);
}

cufftResult cufftExecR2C(cufftHandle handle, cufftReal* input, cufftComplex* output) {
  return execute(__func__, handle, CUFFT_R2C, input, output, CUFFT_FORWARD);
}

cufftResult cufftExecC2R(cufftHandle handle, cufftComplex* input, cufftReal* output) {
  return execute(__func__, handle, CUFFT_C2R, input, output, CUFFT_INVERSE);
}

cufftResult cufftExecZ2Z(cufftHandle handle, cufftDoubleComplex* input, cufftDoubleComplex* output,
                         int direction) {
  return execute(__func__, handle, CUFFT_Z2Z, input, output, direction);
}

cufftResult cufftExecD2Z(cufftHandle handle, cufftDoubleReal* input, cufftDoubleComplex* output) {
  return execute(__func__, handle, CUFFT_D2Z, input, output, CUFFT_FORWARD);
}

cufftResult cufftExecZ2D(cufftHandle handle, cufftDoubleComplex* input, cufftDoubleReal* output) {
  return execute(__func__, handle, CUFFT_Z2D, input, output, CUFFT_INVERSE);
}

cufftResult cufftXtMakePlanMany(cufftHandle handle, int rank, long long* extents, long long* in,
                                long long in_stride, long long in_distance, cudaDataType in_type,
                                long long* out, long long out_stride, long long out_distance,
                                cudaDataType out_type, long long batch, size_t* work_bytes,
                                cudaDataType execution) {
  return fft_call(planning(__func__), [&](Simulator& sim) {
    const auto plan = find_plan(sim, handle);
    const cufftType type = type_of(sim, in_type, out_type, execution);
    make(sim, *plan,
         many(rank, extents, in, in_stride, in_distance, out, out_stride, out_distance, type, batch));
    if (work_bytes != nullptr) *work_bytes = plan->work_bytes;
  });
}

cufftResult cufftXtExec(cufftHandle handle, void* input, void* output, int direction) {
  return execute(__func__, handle, {}, input, output, direction);
}

cufftResult cufftGetVersion(int* version) {
  return fft_call({__func__, Needs::nothing}, [&](Simulator&) { output(version) = CUFFT_VERSION; });
}

}  // extern "C"
}  // namespace sluice::sim

#include "fixtures.hpp"

#include <array>
#include <set>

namespace fixtures {

void ok(int result, std::source_location where) {
  if (result != 0) FAIL("the call at " << where.file_name() << ':' << where.line() << " gave " << result);
}

bool fails_with(cudaError_t result, cudaError_t expected) {
  UNSCOPED_INFO("the call gave " << cudaGetErrorName(result));
  cudaGetLastError();
  return result == expected;
}

void need_devices(int count) {
  int present = 0;
  ok(cudaGetDeviceCount(&present));
  if (present < count) SKIP("this needs " << count << " devices");
}

std::string finding_kinds() {
  std::string kinds;
  if (!sluice_sim::active()) return kinds;
  for (const auto& finding : sluice_sim::take_findings()) kinds += (kinds.empty() ? "" : " ") + finding.kind;
  return kinds;
}

Stream::Stream(unsigned flags) {
  ok(cudaStreamCreateWithFlags(&handle, flags));
  static std::set<int> warm_devices;
  int device = 0;
  ok(cudaGetDevice(&device));
  if (!warm_devices.insert(device).second) return;
  load_kernels();
  Hold{handle}.release();
  finish();
}

Stream::~Stream() {
  cudaStreamSynchronize(handle);
  cudaStreamDestroy(handle);
}

void Stream::wait_for(cudaStream_t other) const {
  const Event event;
  ok(cudaEventRecord(event, other));
  ok(cudaStreamWaitEvent(handle, event));
}

Memory::Memory(std::size_t count, Kind kind) : kind_{kind} {
  void* data = nullptr;
  ok(kind == Kind::device ? cudaMalloc(&data, count * sizeof(int))
                          : cudaMallocHost(&data, count * sizeof(int)));
  data_ = static_cast<int*>(data);
  ok(cudaMemsetAsync(data, 0, count * sizeof(int), Stream{}));
}

Memory::~Memory() {
  cudaDeviceSynchronize();
  kind_ == Kind::device ? cudaFree(data_) : cudaFreeHost(data_);
}

int Memory::read(cudaStream_t stream, std::size_t index) const {
  int value = 0;
  ok(cudaMemcpyAsync(&value, data_ + index, sizeof value, cudaMemcpyDefault, stream));
  ok(cudaStreamSynchronize(stream));
  return value;
}

Library::Library(const std::string& image) {
  ok(cudaLibraryLoadData(&handle, image.c_str(), nullptr, nullptr, 0, nullptr, nullptr, 0));
}

std::string Library::store_ptx(const std::string& version, const std::string& instruction) {
  return ".version " + version + R"(
.target sm_70
.address_size 64
.visible .entry store(.param .u64 to, .param .u32 value) {
  .reg .b64 %rd<2>;
  .reg .b32 %r<2>;
  ld.param.u64 %rd1, [to];
  ld.param.u32 %r1, [value];
  cvta.to.global.u64 %rd1, %rd1;
  )" + instruction +
         " [%rd1], %r1;\n  ret;\n}\n";
}

cudaError_t Library::store(cudaStream_t stream, int* to, int value, std::size_t shared_bytes) const {
  cudaKernel_t found = nullptr;
  if (const cudaError_t error = cudaLibraryGetKernel(&found, handle, "store")) return error;
  std::array<void*, 2> arguments{static_cast<void*>(&to), &value};
  return cudaLaunchKernel(found, dim3{}, dim3{}, arguments.data(), shared_bytes, stream);
}

cudaKernel_t Library::kernel() const {
  cudaKernel_t found = nullptr;
  ok(cudaLibraryGetKernel(&found, handle, "store"));
  return found;
}

}  // namespace fixtures

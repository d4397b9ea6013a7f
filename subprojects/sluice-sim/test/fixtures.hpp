#pragma once

#include <cstddef>
#include <source_location>
#include <string>

#include <catch2/catch_test_macros.hpp>
#include <cuda_runtime_api.h>

#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "kernels.hpp"

/// Owners of plain CUDA objects, for the simulator's tests and the conformance tests.
namespace fixtures {

using sluice_sim::Hold;

/// Fails the test unless a CUDA or cuFFT call succeeded.
void ok(int result, std::source_location where = std::source_location::current());

/// Whether a call failed with `expected`. Clears the last error.
bool fails_with(cudaError_t result, cudaError_t expected);

/// Skips the test unless there are that many devices.
void need_devices(int count);

/// Takes the simulator's findings, and gives their kinds with spaces between.
std::string finding_kinds();

struct Immovable {
  Immovable() = default;
  Immovable(const Immovable&) = delete;
  Immovable& operator=(const Immovable&) = delete;
};

/// Makes a device current for a scope, and device 0 afterwards.
struct OnDevice : Immovable {
  explicit OnDevice(int device) { ok(cudaSetDevice(device)); }
  ~OnDevice() { cudaSetDevice(0); }
};

/// A stream of the current device, which waits for its work before it is destroyed.
struct Stream : Immovable {
  explicit Stream(unsigned flags = cudaStreamNonBlocking);
  ~Stream();
  operator cudaStream_t() const { return handle; }
  void finish() const { ok(cudaStreamSynchronize(handle)); }
  /// Orders this stream's later work after what `other` has been given so far.
  void wait_for(cudaStream_t other) const;
  cudaStream_t handle = nullptr;
};

struct Event : Immovable {
  explicit Event(unsigned flags = cudaEventDisableTiming) { ok(cudaEventCreateWithFlags(&handle, flags)); }
  ~Event() { cudaEventDestroy(handle); }
  operator cudaEvent_t() const { return handle; }
  cudaEvent_t handle = nullptr;
};

/// Zeroed memory, which waits for the current device before it is freed.
class Memory : Immovable {
 public:
  enum class Kind { device, host };

  explicit Memory(std::size_t count = 256, Kind kind = Kind::device);
  ~Memory();
  operator int*() const { return data_; }
  template <class T>
  [[nodiscard]] T* as() const {
    return reinterpret_cast<T*>(data_);
  }
  /// Waits for `stream`, and reads one element on it.
  [[nodiscard]] int read(cudaStream_t stream, std::size_t index = 0) const;

 private:
  int* data_ = nullptr;
  Kind kind_;
};

/// A library loaded from PTX or a cubin, by default one whose kernel `store(int* to, int value)` does just
/// that.
struct Library : Immovable {
  Library() : Library{store_ptx()} {}
  explicit Library(const std::string& image);
  ~Library() { cudaLibraryUnload(handle); }
  static std::string store_ptx(const std::string& version = "7.0",
                               const std::string& instruction = "st.global.u32");
  /// Looks the kernel up and launches it, and gives the first error.
  cudaError_t store(cudaStream_t stream, int* to, int value, std::size_t shared_bytes = 0) const;
  [[nodiscard]] cudaKernel_t kernel() const;
  cudaLibrary_t handle = nullptr;
};

}  // namespace fixtures

namespace Catch {
template <>
struct StringMaker<cudaError_t> {
  static std::string convert(cudaError_t error) { return cudaGetErrorName(error); }
};
}  // namespace Catch

// The little that the plain CUDA test programs share. They run unchanged on a GPU.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <vector>

#include <cuda_runtime.h>

#include "seed.hpp"

inline int failures = 0;

inline void check(bool passed, const char* claim) {
  if (passed) return;
  std::printf("FAILED (seed %llu): %s\n", test_seed(), claim);
  ++failures;
}

inline void require(cudaError_t error) {
  if (error == cudaSuccess) return;
  std::printf("FAILED: %s\n", cudaGetErrorName(error));
  std::exit(EXIT_FAILURE);
}

template <class T>
class DeviceArray {
 public:
  explicit DeviceArray(const std::vector<T>& values) : size_{values.size()} {
    require(cudaMalloc(&data_, size_ * sizeof(T)));
    require(cudaMemcpy(data_, values.data(), size_ * sizeof(T), cudaMemcpyHostToDevice));
  }
  explicit DeviceArray(std::size_t size) : DeviceArray{std::vector<T>(size)} {}
  DeviceArray(const DeviceArray&) = delete;
  DeviceArray& operator=(const DeviceArray&) = delete;
  ~DeviceArray() { cudaFree(data_); }

  T* data() const { return data_; }

  std::vector<T> read() const {
    require(cudaGetLastError());
    std::vector<T> values(size_);
    require(cudaMemcpy(values.data(), data_, size_ * sizeof(T), cudaMemcpyDeviceToHost));
    return values;
  }

 private:
  T* data_ = nullptr;
  std::size_t size_;
};

#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <vector>

#include <sluice/sluice.hpp>

// What the manual's code leaves to its reader. None of it is defined, since that code is never linked.
namespace docs {

using Product = sluice::Future<sluice::Buffer<float>>;

void scale(cudaStream_t stream, const float* in, float* out, std::size_t size);
void apply(cudaStream_t stream, const float* in, const float* table, std::size_t size);
void accumulate(cudaStream_t stream, const float* in, float* sum, std::size_t size);

void show(const sluice::HostBuffer<float>& values);
void log_warning(const std::string& message);
std::optional<std::vector<float>> read_block();

}  // namespace docs

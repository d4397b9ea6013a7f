#include <cstring>

#include <sluice/runtime/context.hpp>

namespace sluice {

using detail::Storage;

Storage Context::zero_bytes(std::size_t count, std::size_t size) {
  Storage zeroed = allocate_bytes(Space::device, count, size);
  if (count > 0) check(cudaMemsetAsync(zeroed.data(), 0, zeroed.bytes(), stream()), "cudaMemsetAsync");
  return zeroed;
}

Storage Context::upload_bytes(const void* data, std::size_t bytes) {
  const Storage staged = allocate_bytes(Space::host, bytes, 1);
  if (bytes > 0) std::memcpy(staged.data(), data, bytes);
  return copy_bytes(staged, Space::device);
}

Storage Context::copy_bytes(const Storage& from, Space to) {
  const void* const source = from.data();
  if (to == Space::host) {
    use_bytes(from);
  } else if (from.block() != nullptr) {
    hold(*from.block());
  }
  Storage copy = allocate_bytes(to, from.bytes(), 1);
  if (from.bytes() == 0) return copy;
  if (to == Space::device && from.device() != Storage::host && from.device() != copy.device()) {
    // Staged through the host by CUDA, unless the application has enabled peer access.
    check(cudaMemcpyPeerAsync(copy.data(), copy.device(), source, from.device(), from.bytes(), stream()),
          "cudaMemcpyPeerAsync");
  } else {
    check(cudaMemcpyAsync(copy.data(), source, from.bytes(), cudaMemcpyDefault, stream()), "cudaMemcpyAsync");
  }
  return copy;
}

}  // namespace sluice

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <vector>

#include <sluice/jit/directory_store.hpp>
#include <sluice/jit/kernel_store.hpp>

namespace sluice {

/// How a KernelCache or a KernelCompiler keeps what it compiles.
struct KernelCacheOptions {
  /// The stores are searched in order, and a new entry is offered to each of them. Leave the list empty to
  /// keep nothing between runs. The first failure to save goes to the error handler, and later ones are only
  /// counted.
  std::vector<std::shared_ptr<KernelStore>> stores{std::make_shared<DirectoryStore>()};
  /// When either bound is exceeded, the least recently used programs leave memory. A program is one source
  /// compiled for one target, with all its kernels. A program that has variables on the device stays in
  /// memory, and does not count towards the bounds.
  std::size_t max_programs = 1024;
  std::size_t max_bytes = std::size_t{256} << 20U;
};

/// What a KernelCache or a KernelCompiler has done since it was made, and what it holds now.
struct KernelCacheStats {
  std::uint64_t memory_hits = 0;
  std::uint64_t store_hits = 0;
  std::uint64_t compiles = 0;      ///< Failed and uncached ones included.
  std::uint64_t uncached = 0;      ///< Compiles whose result could not be kept.
  std::uint64_t store_faults = 0;  ///< Entries that could not be read, trusted, loaded or saved.
  std::uint64_t evictions = 0;
  std::size_t programs = 0;
  std::size_t bytes = 0;
};

}  // namespace sluice

#pragma once

#include <cstdint>
#include <filesystem>
#include <string>
#include <vector>

#include <sluice/jit/cache_options.hpp>
#include <sluice/jit/kernel_source.hpp>

// Each command returns the exit status.
namespace sluice::tool {

struct CompileRequest {
  std::filesystem::path file;
  std::filesystem::path output;
  std::vector<std::string> architectures;
  SourceOptions source;
  KernelCacheOptions cache;
};

struct CacheRequest {
  std::string action;
  std::filesystem::path folder = default_cache_directory();
  std::uintmax_t max_bytes = DirectoryOptions{}.max_bytes;
};

int compile_command(const CompileRequest& request);
int cache_command(const CacheRequest& request);
int info_command();

}  // namespace sluice::tool

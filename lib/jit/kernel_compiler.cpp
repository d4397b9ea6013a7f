#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <sluice/core/process.hpp>
#include <sluice/jit/kernel_compiler.hpp>

#include "core/process.hpp"
#include "program_cache.hpp"
#include "toolkit.hpp"

namespace sluice {

KernelCompiler::KernelCompiler(KernelCacheOptions options)
    : programs_{std::make_unique<jit::ProgramCache>(std::move(options))} {}

KernelCompiler::~KernelCompiler() {
  // During exit, another thread may still be on its way out of `compile`.
  if (!cuda_allowed()) detail::leak(std::move(programs_));
}

CompileResult KernelCompiler::compile(const KernelSource& source, std::string_view architecture) {
  const jit::Snapshot& snapshot = jit::Snapshot::of(source);
  const jit::Target wanted = snapshot.target.value_or(jit::parse_target(architecture));
  return programs_->get(snapshot, jit::supported_target(wanted, "the target")).result;
}

KernelCacheStats KernelCompiler::stats() const { return programs_->stats(); }

std::string KernelCompiler::describe() {
  const jit::Toolkit& toolkit = jit::toolkit();
  return fmt::format(
      "NVRTC: {} (build {})\nNVRTC architectures: {}\nToolkit headers: {}\nCCCL headers: {}\n",
      jit::version_text(toolkit.version), toolkit.build.empty() ? "unknown" : toolkit.build,
      fmt::join(toolkit.architectures, " "),
      toolkit.include_dirs.empty() ? "not found; set CUDA_HOME" : toolkit.include_dirs.front().string(),
      toolkit.cccl_dir.empty() ? "not found; set CUDA_HOME" : toolkit.cccl_dir.string());
}

}  // namespace sluice

#include "kernel_run.hpp"

#include <cstdio>
#include <iterator>
#include <utility>

namespace sluice::sim {
namespace {

std::string describe(ptx::Dim3 index) {
  return '(' + std::to_string(index.x) + ", " + std::to_string(index.y) + ", " + std::to_string(index.z) +
         ')';
}

}  // namespace

KernelRun::KernelRun(Simulator& sim, const Device& device, std::shared_ptr<Module> module,
                     const ptx::Kernel& kernel, ptx::LaunchConfig config, bool cooperative)
    : sim_{sim},
      device_{device},
      module_{std::move(module)},
      code_{*module_->load(sim, device).code},
      kernel_{kernel},
      config_{std::move(config)},
      workspace_address_{cooperative ? address_of(grid_workspace_.data()) : 0} {
  config_.grid_workspace = workspace_address_;
  config_.variables = module_->load(sim, device).variables;
}

Progress KernelRun::run_slice(Operation& operation) {
  const std::uint64_t budget = sim_.scheduler.slice_budget();
  Progress progress{};
  {
    const Unlocked unlocked{sim_.mutex};
    if (!launch_) launch_.emplace(code_, kernel_, std::move(config_));
    progress = launch_->run(*this, budget);
  }
  check_touches(operation);
  if (progress == Progress::faulted && !operation.dropped) sim_.raise_fault(report_fault(operation.label));
  return progress;
}

const KernelRun::Pinned* KernelRun::find_pinned(std::uint64_t address) const {
  const auto after = pinned_.upper_bound(address);
  if (after == pinned_.begin()) return nullptr;
  const Pinned& pinned = std::prev(after)->second;
  return pinned.allocation->holds(address) ? &pinned : nullptr;
}

std::optional<ptx::Region> KernelRun::resolve(std::uint64_t address) {
  if (workspace_address_ != 0 && address - workspace_address_ < grid_workspace_.size())
    return ptx::Region{workspace_address_, grid_workspace_.size(), grid_workspace_.data()};
  const Pinned* pinned = find_pinned(address);
  if (pinned == nullptr) {
    const std::lock_guard lock{sim_.mutex};
    const auto allocation = sim_.memory.find_for_kernel(address);
    if (!allocation || !device_.can_reach(*allocation)) return {};
    pinned = &pinned_.try_emplace(allocation->base, Pinned{allocation, allocation->bytes()}).first->second;
  }
  return ptx::Region{pinned->allocation->base, pinned->allocation->size, pinned->bytes.get()};
}

void KernelRun::touched(Access access, std::uint64_t address, std::uint64_t size) {
  touches_.push_back({access, address, size});
}

void KernelRun::print(std::string_view text) { std::fwrite(text.data(), 1, text.size(), stdout); }

void KernelRun::check_touches(Operation& operation) {
  bool wrote = false;
  for (auto [access, address, size] : touches_) {
    wrote |= access == Access::write;
    while (const Pinned* pinned = size > 0 ? find_pinned(address) : nullptr) {
      Allocation& allocation = *pinned->allocation;
      const std::uint64_t offset = address - allocation.base;
      const std::uint64_t part = std::min(size, allocation.size - offset);
      // The bench's own memory is ordered by flags, which the checker cannot see.
      if (!allocation.on_host() || !sim_.uncounted.contains(allocation.base)) {
        sim_.checker.touch(operation, allocation, access, {offset, offset + part});
      }
      address += part;
      size -= part;
    }
  }
  if (wrote) sim_.scheduler.note_progress();
  touches_.clear();
  pinned_.clear();
}

cudaError_t KernelRun::report_fault(const Label& label) {
  using Kind = ptx::Fault::Kind;
  const ptx::Fault& fault = launch_->fault();
  const std::string thread = ", in block " + describe(fault.block) + ", thread " + describe(fault.thread);
  const std::string text = fault.message + "\n  in " + label.describe() + thread;
  const auto report = [&](const char* kind, cudaError_t error) {
    if (!fault.global) {
      sim_.findings.report(kind, text);
      return error;
    }
    const auto allocation = sim_.memory.find(fault.address);
    const std::string cause =
        allocation && !device_.can_reach(*allocation)
            ? "; device " + std::to_string(device_.index) + " has no peer access to that memory"
            : "";
    sim_.checker.refuse(kind, label, fault.access, fault.address, fault.size, thread + cause);
    return error;
  };
  switch (fault.kind) {
    case Kind::out_of_bounds:
      return report("out-of-bounds", cudaErrorIllegalAddress);
    case Kind::stack_overflow:
      return report("out-of-bounds", cudaErrorHardwareStackError);
    case Kind::misaligned:
      return report("misaligned", cudaErrorMisalignedAddress);
    case Kind::deadlock:
      return report("no-progress", cudaErrorLaunchTimeout);
    case Kind::unsupported:
      return report("unsupported", cudaErrorIllegalInstruction);
    case Kind::assertion:
    case Kind::trap:
      break;
  }
  // The kernel asked for these two, and a GPU reports them in the same way, so they are no findings.
  note(text);
  return fault.kind == Kind::assertion ? cudaErrorAssert : cudaErrorLaunchFailure;
}

}  // namespace sluice::sim

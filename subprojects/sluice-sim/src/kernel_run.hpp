#pragma once

#include <array>
#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "simulator.hpp"

namespace sluice::sim {

/// A queued kernel: runs the interpreter a slice at a time, and shows the checker what each slice touched.
class KernelRun final : ptx::Memory {
 public:
  KernelRun(Simulator& sim, const Device& device, std::shared_ptr<Module> module, const ptx::Kernel& kernel,
            ptx::LaunchConfig config, bool cooperative);

  Progress run_slice(Operation& operation);

 private:
  struct Touch {
    Access access;
    std::uint64_t address;
    std::uint64_t size;
  };
  struct Pinned {
    std::shared_ptr<Allocation> allocation;
    std::shared_ptr<std::byte> bytes;
  };

  // The interpreter calls these without the simulator's lock.
  std::optional<ptx::Region> resolve(std::uint64_t address) override;
  void touched(Access access, std::uint64_t address, std::uint64_t size) override;
  void print(std::string_view text) override;

  [[nodiscard]] const Pinned* find_pinned(std::uint64_t address) const;
  void check_touches(Operation& operation);
  cudaError_t report_fault(const Label& label);

  Simulator& sim_;
  const Device& device_;
  std::shared_ptr<Module> module_;
  const ptx::Module& code_;
  const ptx::Kernel& kernel_;
  ptx::LaunchConfig config_;
  // Where the blocks of a cooperative launch meet. It is the driver's, so the checker does not see it.
  alignas(16) std::array<std::byte, 16> grid_workspace_{};
  std::uint64_t workspace_address_;
  std::optional<ptx::Launch> launch_;
  std::map<std::uint64_t, Pinned> pinned_;  // By base address, for one slice.
  std::vector<Touch> touches_;
};

}  // namespace sluice::sim

#pragma once

#include <cstddef>
#include <memory>
#include <vector>

#include "simulator.hpp"

namespace sluice::sim {

/// A launch of a kernel on the device that was current when the task was made.
struct KernelTask final : Task {
  /// Loads the kernel, checks the launch's shape and copies its arguments. Throws Refusal, like the setter.
  KernelTask(Simulator& sim, const cudaKernelNodeParams& launch);

  void set_attribute(Simulator& sim, cudaLaunchAttributeID id, const cudaLaunchAttributeValue& value);
  /// Takes the attributes of another launch.
  void copy_attributes(Simulator& sim, const KernelTask& other);
  [[nodiscard]] cudaLaunchAttributeValue attribute(Simulator& sim, cudaLaunchAttributeID id) const;
  /// The launch as a graph's node shows it. Its arguments last as long as the task.
  [[nodiscard]] cudaKernelNodeParams parameters() const;

  void queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const override;
  [[nodiscard]] cudaGraphExecUpdateResult can_replace(const Task& old,
                                                      unsigned long long flags) const override;

  int device;
  int priority = 0;

 private:
  struct Arguments {
    std::vector<std::byte> bytes;
    std::vector<void*> pointers;
  };

  cudaKernelNodeParams launch_;
  std::shared_ptr<Function> function_;
  const ptx::Kernel* kernel_ = nullptr;
  std::shared_ptr<Arguments> arguments_ = std::make_shared<Arguments>();
  bool cooperative_ = false;
  std::array<unsigned, 3> cluster_{};
};

}  // namespace sluice::sim

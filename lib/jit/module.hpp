#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <memory>
#include <mutex>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include <cuda_runtime_api.h>

#include <sluice/async/executor.hpp>
#include <sluice/core/counted.hpp>
#include <sluice/jit/kernel_code.hpp>
#include <sluice/runtime/runtime_link.hpp>

#include "variables.hpp"

namespace sluice::jit {

/// One kernel of a module, ready on one device.
struct Function {
  std::string name;
  int device = 0;
  std::uint16_t architecture = 0;  ///< The device's.
  cudaKernel_t handle = nullptr;
  std::vector<std::size_t> parameter_sizes;
  std::size_t static_shared_bytes = 0;
  /// The most dynamic shared memory that it may be given now.
  mutable std::atomic<std::size_t> shared_limit{0};
  mutable std::atomic<bool> allows_large_clusters{false};
  const Function* next = nullptr;
};

/// A program's code in the driver, loaded on first use. The cache, every Kernel and every queued launch hold
/// a reference; after the last, the runtime unloads it on a thread that may block. Any thread may call.
class Module final : public Counted, private Task {
 public:
  static Ref<Counted> make(RuntimeLink runtime, CompileResult program);
  static Module& of(Counted& module) noexcept { return static_cast<Module&>(module); }

  /// Null unless `prepare` has been called for these. Takes no lock.
  [[nodiscard]] const Function* find(std::string_view name, int device) const noexcept {
    const Function* function = first_.load(std::memory_order_acquire);
    while (function != nullptr && (function->device != device || function->name != name))
      function = function->next;
    return function;
  }

  /// Makes the driver do now what it might put off until the first launch, so that its refusal is thrown
  /// here.
  const Function& prepare(std::string_view name, int device);

  /// Where a variable lies on the current device, for which a function must have been prepared. Throws Error,
  /// listing the variables, unless exactly one has that name.
  [[nodiscard]] std::span<std::byte> variable(std::string_view name);

  /// Whether unloading might lose a variable's value, because code uses one or the host has asked for one.
  [[nodiscard]] bool holds_state() const noexcept { return holds_state_; }

  /// Unloads on this thread. The caller must hold the only reference.
  void unload() noexcept;

  [[nodiscard]] const CompileResult& program() const noexcept { return program_; }

 private:
  Module(RuntimeLink runtime, CompileResult program);
  ~Module() override = default;

  void unreferenced() noexcept override;
  void run() noexcept override;
  void check_load(cudaError_t code, int device) const;

  RuntimeLink runtime_;
  CompileResult program_;
  std::vector<Variable> variables_;
  std::atomic<bool> holds_state_;
  std::atomic<const Function*> first_{nullptr};

  std::mutex mutex_;
  cudaLibrary_t library_ = nullptr;
  int loaded_on_ = 0;
  std::vector<std::unique_ptr<Function>> functions_;
};

/// Whether `code` means that the driver finds fault with a module's bytes.
bool is_rejection(cudaError_t code) noexcept;

/// 90 for compute capability 9.0.
std::uint16_t architecture_of(int device);

}  // namespace sluice::jit

#pragma once

#include <cstddef>
#include <cstdint>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_map>
#include <vector>

#include "device.hpp"
#include "memory.hpp"
#include "ptx/ptx.hpp"
#include "registry.hpp"

namespace sluice::sim {

struct Simulator;

/// A compiled image: one that nvcc put into the program, or a library loaded at run time. Members that take
/// the simulator throw Refusal.
class Module {
 public:
  /// The module as loaded on one device.
  struct Instance {
    const ptx::Module* code = nullptr;
    unsigned ptx_arch = 0;
    std::vector<std::uint64_t> variables;
  };

  /// `image` must last until `read` has been called.
  explicit Module(const void* image) : image_{image} {}

  /// Copies the code out of the image, if that is still to do.
  void read();
  /// The PTX for an architecture, whether or not a device could load it.
  const ptx::Module& code(Simulator& sim, unsigned arch);
  /// Loads at first use, as CUDA does by default, and only then refuses code that does not suit the device.
  const Instance& load(Simulator& sim, const Device& device);
  /// Null if there is no such variable.
  std::shared_ptr<Allocation> variable(Simulator& sim, const Device& device, std::string_view name);
  /// Frees the variables on one device, or on all.
  void unload(Simulator& sim, std::optional<int> device = {});

  Uses uses;
  bool destroyed = false;  ///< The program has unloaded it, though a graph may still name its kernels.
  /// The handles of a library's kernels, by name.
  std::map<std::string, std::uint64_t> kernels;

 private:
  const ptx::Code& choose(Simulator& sim, unsigned arch);
  void require_suitable(const Device& device, int driver_version) const;

  const void* image_;
  std::vector<ptx::Code> codes_;
  std::map<const ptx::Code*, ptx::Module> parsed_;
  std::map<int, Instance> instances_;
  std::map<std::string, std::uint64_t> managed_;  // All devices share these variables.
  std::vector<std::shared_ptr<Allocation>> storage_;
};

/// A kernel, as the program knows it.
struct Function {
  struct OnDevice {
    bool loaded = false;
    // cudaFuncSetAttribute overrides cudaKernelSetAttributeForDevice, whichever came first.
    std::optional<int> function_shared_limit;
    std::optional<int> kernel_shared_limit;
  };

  Function(std::shared_ptr<Module> module, std::string name)
      : module{std::move(module)}, name{std::move(name)} {}

  /// The kernel's declaration, whether or not `device` could load it.
  const ptx::Kernel& declaration(Simulator& sim, const Device& device);
  /// Loads the module and the kernel on `device`, if that is still to do.
  const ptx::Kernel& load(Simulator& sim, const Device& device);
  /// The most dynamic shared memory that a launch may ask for.
  int shared_limit(const Device& device, const ptx::Kernel& kernel);
  /// The demangled name, which lasts as long as the process.
  std::string_view readable_name();

  std::shared_ptr<Module> module;
  std::string name;
  std::map<int, OnDevice> on_device;

 private:
  std::string_view readable_name_;
};

/// What nvcc's start-up code has registered, by the host addresses through which the program names it.
struct Program {
  struct Variable {
    std::shared_ptr<Module> module;
    std::string name;
    void** managed_pointer = nullptr;
  };

  /// A __device__, __constant__ or __managed__ variable on the current device. Throws Refusal.
  std::shared_ptr<Allocation> find_variable(Simulator& sim, const void* symbol) const;

  Registry<Module> modules{std::uint64_t{0x55} << 48, 16};
  std::unordered_map<const void*, std::shared_ptr<Function>> functions;
  std::unordered_map<const void*, Variable> variables;
};

}  // namespace sluice::sim

#pragma once

#include <unordered_map>

#include "program.hpp"

namespace sluice::sim::ptx {

/// Decodes one kernel and the functions it reaches, and lays out what they have in common.
class Linker {
 public:
  explicit Linker(const Program& program) : program_{program} {}

  Executable link(std::size_t kernel) &&;

  [[nodiscard]] const Program& program() const { return program_; }
  Slot constant(std::uint64_t value);
  /// The address of a function, which is then decoded too.
  std::uint64_t function_address(std::size_t index);
  /// For a call through a pointer, which may have come from any kernel of the module.
  void need_all_functions();
  /// The address of a shared variable, the same each time for one declaration.
  Slot shared_address(const Declaration& declaration);
  /// The address of the kernel's next parameter.
  std::uint64_t add_parameter(const Declaration& declaration);
  std::size_t add_message(std::string message);

 private:
  Slot add_constant(std::uint64_t value);

  const Program& program_;
  Executable executable_;
  std::vector<std::size_t> pending_;
  std::unordered_map<std::uint64_t, Slot> constants_;
  std::unordered_map<const char*, Slot> shared_;
  Slot dynamic_shared_;
  std::size_t dynamic_alignment_ = 16;
};

}  // namespace sluice::sim::ptx

// Decoded code: what the decoder makes and a warp runs.
#pragma once

#include <array>
#include <bit>
#include <cstdint>
#include <memory>
#include <string>
#include <vector>

#include "ptx.hpp"

namespace sluice::sim::ptx {

inline constexpr unsigned warp_size = 32;

/// One bit a lane.
using Mask = std::uint32_t;
inline constexpr Mask all_lanes = ~Mask{0};

inline unsigned first_lane(Mask mask) { return static_cast<unsigned>(std::countr_zero(mask)); }
inline bool has_lane(Mask mask, unsigned lane) { return ((mask >> lane) & 1U) != 0; }

template <class Visit>
void for_each_lane(Mask mask, Visit visit) {
  for (; mask != 0; mask &= mask - 1) visit(first_lane(mask));
}

/// One register across a warp. A narrow value sits in the low bits (a predicate in the lowest), and
/// readers ignore the rest.
struct alignas(64) Row : std::array<std::uint64_t, warp_size> {};

/// Names a row: a register of the running function, or one of the executable's constants.
struct Slot {
  std::uint32_t index : 31 = 0;
  std::uint32_t constant : 1 = 0;

  friend bool operator==(Slot, Slot) = default;
};

/// The register that takes the results nobody wants.
inline constexpr Slot sink{};

// Generic addresses of shared and local memory, and of functions, lie where no allocation can.
inline constexpr std::uint64_t shared_window = std::uint64_t{1} << 60;
inline constexpr std::uint64_t local_window = std::uint64_t{2} << 60;
inline constexpr std::uint64_t function_window = std::uint64_t{3} << 60;
/// The local address of a kernel's parameters. Those of functions are on the stack.
inline constexpr std::uint64_t parameter_base = std::uint64_t{1} << 30;
inline constexpr std::size_t max_local_bytes = std::size_t{512} << 10;

enum class Space : std::uint8_t { generic, global, shared, local };

enum class Flow : std::uint8_t {
  next,
  branch,      ///< To the instruction `immediate`.
  call,        ///< Of operand 0, with the call site `immediate`.
  leave,       ///< Returns from the function.
  exit,        ///< Ends the thread.
  collective,  ///< Runs once the lanes in operand 1 have come, with operand 2 in Warp::exchange.
};

class Warp;
struct Instruction;
using Handler = void (*)(Warp&, const Instruction&, Mask);

struct Instruction {
  Handler run = nullptr;
  Handler inner = nullptr;  ///< For a `run` that wraps another.
  std::uint64_t immediate = 0;
  std::array<Slot, 9> operands{};  ///< The result, if any, comes first.
  Slot guard = sink;               ///< The sink for none.
  bool guard_negated = false;
  Flow flow = Flow::next;
  Space space = Space::generic;
  Access access = Access::read;
  std::uint8_t count = 1;  ///< Elements of a vector.
};

/// Where arguments and results lie in a stack frame.
struct Signature {
  std::vector<Parameter> arguments;
  std::vector<Parameter> results;
};

struct Function {
  std::vector<Instruction> code;
  std::uint32_t registers = 1;
  std::size_t frame_bytes = 0;
  std::size_t frame_alignment = 16;
  Signature signature;
  std::vector<Signature> call_sites;
};

/// A kernel with every function that it can reach.
struct Executable : Kernel {
  std::size_t entry = 0;
  std::vector<std::unique_ptr<Function>> functions;  ///< By index in the module; null if unreachable.
  std::vector<Row> constants;
  std::vector<std::string> messages;  ///< For the instructions that the simulator lacks.
  std::size_t dynamic_shared_offset = 0;
};

constexpr std::size_t align_up(std::size_t offset, std::size_t alignment) {
  return (offset + alignment - 1) / alignment * alignment;
}

}  // namespace sluice::sim::ptx

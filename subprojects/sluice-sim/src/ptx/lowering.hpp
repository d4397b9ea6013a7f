// A lowering turns one statement into instructions. Each family of opcodes has a file, which holds
// its lowerings beside the handlers that they emit.
#pragma once

#include <unordered_map>

#include "decoder.hpp"

namespace sluice::sim::ptx {

using Lowering = void (*)(Decoder&, Statement&);
using Lowerings = std::unordered_map<std::string_view, Lowering>;

void add_arithmetic(Lowerings& lowerings);
void add_async_copies(Lowerings& lowerings);
void add_atomics(Lowerings& lowerings);
void add_collectives(Lowerings& lowerings);
void add_comparisons(Lowerings& lowerings);
void add_control(Lowerings& lowerings);
void add_conversions(Lowerings& lowerings);
void add_transfers(Lowerings& lowerings);

/// For every opcode that has no lowering of its own: looks it up in the table of operations.
void lower_operation(Decoder& decoder, Statement& statement);

/// These give null for a name that they do not know.
Handler find_special_register(std::string_view name);
Handler find_builtin(std::string_view name, const Signature& signature);

Space take_space(Statement& statement);
/// Takes the memory order and scope, and tells whether they make the access atomic.
bool take_ordering(Statement& statement);
/// The two results of `d|p`. The second is the sink if the operand has only one.
std::pair<Slot, Slot> target_pair(Decoder& decoder, const Operand& operand);

/// The modifiers that all floating-point instructions share.
struct FloatModes {
  explicit FloatModes(Statement& statement);

  /// Prepares an input of `type`: flushes it if asked, and widens `part` of a half type to f64.
  Slot read(Decoder& decoder, Slot value, const Type& type, unsigned part = 0) const;
  /// Makes the instruction just emitted round as asked.
  void round(Instruction& instruction) const;
  /// Flushes and clamps a result of f32 or f64 in place.
  void finish(Decoder& decoder, Slot result, const Type& type) const;
  /// Rounds an f64 to one value of a half type.
  Slot narrow(Decoder& decoder, Slot value, const Type& type) const;

  int rounding;  ///< One of <cfenv>'s.
  bool flush;
  bool saturate;
  bool relu;
};

}  // namespace sluice::sim::ptx

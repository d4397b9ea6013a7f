// Branches, calls, and the instructions that only pass time or order memory.
#include "lowering.hpp"
#include "operations.hpp"
#include "warp.hpp"

namespace sluice::sim::ptx {
namespace {

void trap(Warp& warp, const Instruction& /*instruction*/, Mask mask) {
  warp.fail(first_lane(mask), Fault::Kind::trap, "the kernel trapped");
}

void sleep(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.sleep(std::chrono::nanoseconds{
      static_cast<std::uint32_t>(warp.row(instruction.operands[0])[first_lane(mask)])});
}

void lower_branch(Decoder& decoder, Statement& statement) {
  statement.take("uni");
  decoder.emit_branch(statement.operand(0).text);
}

void lower_indexed_branch(Decoder& decoder, Statement& statement) {
  statement.ignore({"idx", "uni"});
  const Slot index = decoder.source(statement.operand(0));
  const Slot chosen = decoder.scratch();
  std::uint64_t place = 0;
  for (const std::string_view label : decoder.branch_targets(statement.operand(1).text)) {
    decoder.assign(chosen, "compare.u32",
                   {index, decoder.constant(place++), decoder.constant(outcome::equal)});
    decoder.emit_branch(label, chosen);
  }
  decoder.emit(trap);
}

void lower_call(Decoder& decoder, Statement& statement) {
  statement.take("uni");
  const Operand none;
  const std::size_t callee = statement.operand(0).kind == Operand::Kind::list ? 1 : 0;
  decoder.emit_call(statement.operand(callee),
                    statement.operands.size() > callee + 1 ? statement.operand(callee + 1) : none,
                    callee == 1 ? statement.operand(0) : none);
}

template <Flow flow>
void lower_end(Decoder& decoder, Statement& statement) {
  statement.take("uni");
  decoder.emit(nullptr).flow = flow;
}

// One thread runs the whole grid, in program order, and atomic accesses are sequentially consistent
// towards the host. So fences have as little to do as cache hints.
void lower_nothing(Decoder& /*decoder*/, Statement& statement) { statement.modifiers.clear(); }

}  // namespace

void add_control(Lowerings& lowerings) {
  lowerings["bra"] = lower_branch;
  lowerings["brx"] = lower_indexed_branch;
  lowerings["call"] = lower_call;
  lowerings["ret"] = lower_end<Flow::leave>;
  lowerings["exit"] = lower_end<Flow::exit>;
  lowerings["trap"] = lowerings["brkpt"] = [](Decoder& decoder, Statement&) { decoder.emit(trap); };
  lowerings["nanosleep"] = [](Decoder& decoder, Statement& statement) {
    decoder.emit(sleep, {decoder.source(statement.operand(0))});
  };
  for (const char* opcode : {"membar", "fence", "prefetch", "prefetchu", "griddepcontrol", "pmevent"}) {
    lowerings[opcode] = lower_nothing;
  }
}

}  // namespace sluice::sim::ptx

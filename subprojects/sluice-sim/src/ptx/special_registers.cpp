#include <unordered_map>

#include "lowering.hpp"
#include "warp.hpp"

namespace sluice::sim::ptx {
namespace {

template <class F>
Handler per_lane(F /*value*/) {
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    Row values;
    for (unsigned lane = 0; lane < warp_size; ++lane) values[lane] = F{}(lane);
    warp.write(instruction.operands[0], mask, values);
  };
}

template <class F>
Handler uniform(F /*value*/) {
  return [](Warp& warp, const Instruction& instruction, Mask mask) {
    warp.broadcast(instruction.operands[0], mask, F{}(warp));
  };
}

// Every clock counts nanoseconds of real time. Reading one is how a kernel waits for time to pass.
std::uint64_t read_clock(Warp& warp) {
  warp.note_poll(0);
  return static_cast<std::uint64_t>(std::chrono::nanoseconds{Clock::now().time_since_epoch()}.count());
}

using Registers = std::unordered_map<std::string, Handler>;

template <unsigned number, unsigned Dim3::* axis>
void add_axis(Registers& registers, const std::string& suffix) {
  registers["%tid" + suffix] = [](Warp& warp, const Instruction& instruction, Mask mask) {
    warp.write(instruction.operands[0], mask, warp.thread_index(number));
  };
  registers["%ntid" + suffix] = uniform([](Warp& warp) { return warp.grid().config.block.*axis; });
  registers["%ctaid" + suffix] = uniform([](Warp& warp) { return warp.block().index.*axis; });
  registers["%nctaid" + suffix] = uniform([](Warp& warp) { return warp.grid().config.grid.*axis; });
}

Registers make_registers() {
  Registers registers{
      {"%laneid", per_lane([](unsigned lane) { return lane; })},
      {"%lanemask_eq", per_lane([](unsigned lane) { return 1U << lane; })},
      {"%lanemask_lt", per_lane([](unsigned lane) { return ~(all_lanes << lane); })},
      {"%lanemask_le", per_lane([](unsigned lane) { return ~(~1U << lane); })},
      {"%lanemask_gt", per_lane([](unsigned lane) { return ~1U << lane; })},
      {"%lanemask_ge", per_lane([](unsigned lane) { return all_lanes << lane; })},
      {"%warpid", uniform([](Warp& warp) { return warp.index(); })},
      {"%nwarpid", uniform([](Warp&) { return 64U; })},
      {"%smid", uniform([](Warp&) { return 0U; })},
      {"%nsmid", uniform([](Warp&) { return 1U; })},
      {"%dynamic_smem_size", uniform([](Warp& warp) { return warp.grid().config.dynamic_shared_bytes; })},
      {"%total_smem_size", uniform([](Warp& warp) { return warp.block().shared.size(); })},
      {"%envreg1", uniform([](Warp& warp) { return warp.grid().config.grid_workspace >> 32U; })},
      {"%envreg2", uniform([](Warp& warp) { return warp.grid().config.grid_workspace & UINT32_MAX; })},
      {"%globaltimer_hi", uniform([](Warp& warp) { return read_clock(warp) >> 32U; })},
  };
  for (const char* name : {"%clock", "%clock64", "%globaltimer", "%globaltimer_lo"}) {
    registers[name] = uniform([](Warp& warp) { return read_clock(warp); });
  }
  add_axis<0, &Dim3::x>(registers, ".x");
  add_axis<1, &Dim3::y>(registers, ".y");
  add_axis<2, &Dim3::z>(registers, ".z");
  return registers;
}

}  // namespace

Handler find_special_register(std::string_view name) {
  static const Registers& registers = *new Registers{make_registers()};  // Outlives exit handlers.
  const auto found = registers.find(std::string{name});
  return found == registers.end() ? nullptr : found->second;
}

}  // namespace sluice::sim::ptx

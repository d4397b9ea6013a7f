// cp.async and the mbarrier objects that wait for it, which Thrust's transform uses on recent
// architectures. Each copy completes at once.
#include <cstring>

#include "addressing.hpp"
#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

/// What the simulator keeps in an mbarrier's eight opaque bytes.
struct MemoryBarrier {
  std::uint64_t phase : 1;
  std::uint64_t expected : 21;
  std::uint64_t pending : 21;
  std::uint64_t bytes : 21;  ///< Still to come, modulo 2^21.
};

enum class Step : std::uint8_t { init, arrive, drop, expect, complete, test };

// The operands are the result, the barrier's generic address and the step's argument.
void step_barrier(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto step = static_cast<Step>(instruction.immediate);
  for_each_lane(mask, [&](unsigned lane) {
    const std::uint64_t address = warp.row(instruction.operands[1])[lane];
    const std::uint64_t argument = warp.row(instruction.operands[2])[lane];
    std::byte* place = locate(warp, lane, address, {Space::generic, Access::atomic_write, 8, 8});
    MemoryBarrier barrier{};
    std::memcpy(&barrier, place, sizeof barrier);
    std::uint64_t& result = warp.target(instruction.operands[0])[lane];
    if (step == Step::test) {
      result = barrier.phase != (argument & 1U) ? 1 : 0;
      if (lane == first_lane(mask)) warp.note_poll(address);
      return;
    }
    result = barrier.phase;
    if (step == Step::init) {
      barrier = {};
      barrier.pending = barrier.expected = argument;
    }
    if (step == Step::drop) barrier.expected -= argument;
    if (step == Step::arrive || step == Step::drop) barrier.pending -= argument;
    if (step == Step::expect) barrier.bytes += argument;
    if (step == Step::complete) barrier.bytes -= argument;
    if (barrier.pending == 0 && barrier.bytes == 0) {
      barrier.phase ^= 1U;
      barrier.pending = barrier.expected;
    }
    std::memcpy(place, &barrier, sizeof barrier);
    ++warp.grid().effects;
  });
}

// The operands are two generic addresses, the bytes to write and the bytes to read.
void copy(Warp& warp, const Instruction& instruction, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) {
    const auto operand = [&](std::size_t index) { return warp.row(instruction.operands[index])[lane]; };
    const auto size = static_cast<std::uint32_t>(operand(2));
    const auto present = std::min(size, static_cast<std::uint32_t>(operand(3)));
    const std::uint64_t alignment = std::bit_floor(std::min(size, 16U));
    if (size == 0) return;
    std::byte* to = locate(warp, lane, operand(0), {Space::generic, Access::write, size, alignment});
    if (present != 0) {
      std::memmove(to, locate(warp, lane, operand(1), {Space::generic, Access::read, present, alignment}),
                   present);
    }
    std::memset(to + present, 0, size - present);
  });
}

Slot generic_address(Decoder& decoder, const Operand& operand, Space space) {
  const Slot address =
      decoder.compute("add.u64", {decoder.address(operand, space), decoder.constant(operand.offset)});
  if (space != Space::shared) return address;
  return decoder.compute("join.b32", {address, decoder.constant(shared_window >> 32U)});
}

void emit_step(Decoder& decoder, Step step, Slot result, Slot barrier, Slot argument) {
  decoder.emit(step_barrier, {result, barrier, argument}).immediate = static_cast<std::uint64_t>(step);
}

void lower_memory_barrier(Decoder& decoder, Statement& statement) {
  take_ordering(statement);
  statement.ignore({"parity", "noComplete"});  // A state is just its phase's parity here.
  const bool has_result = statement.operand(0).kind != Operand::Kind::address;
  const std::size_t first = has_result ? 1 : 0;
  const Slot result = has_result ? decoder.target(statement.operand(0)) : sink;
  const Slot barrier = generic_address(decoder, statement.operand(first), take_space(statement));
  const Slot one = decoder.constant(1);
  Slot argument = statement.operands.size() > first + 1 ? decoder.source(statement.operand(first + 1)) : one;
  if (statement.take("expect_tx")) {
    emit_step(decoder, Step::expect, sink, barrier, argument);
    argument = one;
  }
  statement.take("inval");
  constexpr std::array steps{Step::init, Step::arrive, Step::drop, Step::complete, Step::test, Step::test};
  if (const auto found =
          statement.take_one({"init", "arrive", "arrive_drop", "complete_tx", "test_wait", "try_wait"})) {
    emit_step(decoder, steps.at(*found), result, barrier, argument);
  }
}

void lower_copy(Decoder& decoder, Statement& statement) {
  statement.take("async");
  const bool bulk = statement.take("bulk");
  if (statement.take_one({"commit_group", "wait_group", "wait_all", "prefetch"}))
    return statement.modifiers.clear();
  if (statement.take("mbarrier") && statement.take("arrive")) {
    const Slot barrier = generic_address(decoder, statement.operand(0), take_space(statement));
    if (statement.take("noinc")) emit_step(decoder, Step::arrive, sink, barrier, decoder.constant(1));
    return;
  }
  const bool hinted = statement.take("L2::cache_hint");
  take_ordering(statement);
  statement.take("bulk_group");
  const bool signals = statement.take("mbarrier::complete_tx::bytes");
  const bool to_global = !statement.modifiers.empty() && statement.modifiers[0] == "global";
  if (take_space(statement) != Space::shared || take_space(statement) != Space::global)
    throw Error{"it is unknown"};

  const Slot size = decoder.source(statement.operand(2));
  const bool partial = !bulk && statement.operands.size() > (hinted ? 4U : 3U);
  decoder.emit(
      copy, {generic_address(decoder, statement.operand(0), to_global ? Space::global : Space::shared),
             generic_address(decoder, statement.operand(1), to_global ? Space::shared : Space::global), size,
             partial ? decoder.source(statement.operand(3)) : size});
  if (signals)
    emit_step(decoder, Step::complete, sink, generic_address(decoder, statement.operand(3), Space::shared),
              size);
}

}  // namespace

void add_async_copies(Lowerings& lowerings) {
  lowerings["cp"] = lower_copy;
  lowerings["mbarrier"] = lower_memory_barrier;
}

}  // namespace sluice::sim::ptx

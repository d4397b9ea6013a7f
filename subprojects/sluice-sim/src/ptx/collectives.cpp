// The instructions at which lanes meet: shuffles, votes, matches, reductions and barriers. Their
// operands are the result, the mask of members, the value brought, and then any of their own.
#include <utility>

#include "lanewise.hpp"
#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

Instruction& emit_collective(Decoder& decoder, Handler handler, std::initializer_list<Slot> operands) {
  Instruction& instruction = decoder.emit(handler, operands);
  instruction.flow = Flow::collective;
  return instruction;
}

Mask members_of(const Warp& warp, const Instruction& instruction, unsigned lane) {
  return static_cast<Mask>(warp.row(instruction.operands[1])[lane]) & warp.alive();
}

// Gives each lane `summarize(members)`, computed once for each different mask.
template <class Summarize>
void write_summaries(Warp& warp, const Instruction& instruction, Mask mask, Summarize summarize) {
  Mask known = members_of(warp, instruction, first_lane(mask));
  U64 summary = summarize(known);
  for_each_lane(mask, [&](unsigned lane) {
    const Mask members = members_of(warp, instruction, lane);
    if (std::exchange(known, members) != members) summary = summarize(members);
    warp.target(instruction.operands[0])[lane] = summary;
  });
}

Mask ballot(const Warp& warp, Mask members) {
  Mask votes = 0;
  for_each_lane(members,
                [&](unsigned lane) { votes |= static_cast<Mask>(warp.exchange[lane] & 1U) << lane; });
  return votes;
}

Mask holding(const Warp& warp, Mask members, U64 value) {
  Mask same = 0;
  for_each_lane(members, [&](unsigned lane) { same |= (warp.exchange[lane] == value ? 1U : 0U) << lane; });
  return same;
}

enum class Shuffle : U8 { up, down, butterfly, index };

void shuffle(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto mode = static_cast<Shuffle>(instruction.immediate);
  for_each_lane(mask, [&](unsigned lane) {
    const U32 b = warp.row(instruction.operands[3])[lane] % warp_size;
    const U64 c = warp.row(instruction.operands[4])[lane];
    const U32 segment = (c >> 8U) % warp_size;
    const auto bound = static_cast<int>((lane & segment) | (c % warp_size & ~segment));
    const std::array choices{lane - b, lane + b, lane ^ b, (lane & segment) | (b & ~segment)};
    const auto source = static_cast<int>(choices[instruction.immediate]);
    const bool valid = mode == Shuffle::up ? source >= bound : source <= bound;
    warp.target(instruction.operands[0])[lane] = warp.exchange[valid ? static_cast<unsigned>(source) : lane];
    warp.target(instruction.operands[5])[lane] = valid ? 1 : 0;
  });
}

void lower_shuffle(Decoder& decoder, Statement& statement) {
  const auto mode = statement.take_one({"up", "down", "bfly", "idx"});
  if (!mode || !statement.take("sync")) throw Error{"it is unknown"};
  const auto [value, valid] = target_pair(decoder, statement.operand(0));
  emit_collective(decoder, shuffle,
                  {value, decoder.source(statement.operand(4)), decoder.source(statement.operand(1)),
                   decoder.source(statement.operand(2)), decoder.source(statement.operand(3)), valid})
      .immediate = *mode;
}

void vote(Warp& warp, const Instruction& instruction, Mask mask) {
  write_summaries(warp, instruction, mask, [&](Mask members) {
    const Mask votes = ballot(warp, members);
    const Mask all = votes == members ? 1 : 0;
    const Mask any = votes != 0 ? 1 : 0;
    return std::array{votes, all, any, all | (any ^ 1U)}[instruction.immediate];
  });
}

void reduce(Warp& warp, const Instruction& instruction, Mask mask) {
  write_summaries(warp, instruction, mask, [&](Mask members) {
    std::optional<S64> total;
    for_each_lane(members, [&](unsigned lane) {
      const auto b = static_cast<S64>(warp.exchange[lane]);
      const S64 a = total.value_or(0);
      total =
          total
              ? std::array{a + b, std::min(a, b), std::max(a, b), a & b, a | b, a ^ b}[instruction.immediate]
              : b;
    });
    return static_cast<U64>(total.value_or(0));
  });
}

void match_any(Warp& warp, const Instruction& instruction, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) {
    warp.target(instruction.operands[0])[lane] =
        holding(warp, members_of(warp, instruction, lane), warp.exchange[lane]);
  });
}

void match_all(Warp& warp, const Instruction& instruction, Mask mask) {
  write_summaries(warp, instruction, mask, [&](Mask members) {
    return members != 0 && holding(warp, members, warp.exchange[first_lane(members)]) == members ? members
                                                                                                 : 0;
  });
}

void elect(Warp& warp, const Instruction& instruction, Mask mask) {
  for_each_lane(mask, [&](unsigned lane) {
    const unsigned leader = first_lane(members_of(warp, instruction, lane));
    warp.target(instruction.operands[0])[lane] = leader;
    warp.target(instruction.operands[3])[lane] = lane == leader ? 1 : 0;
  });
}

// For the form `op.sync result, value, members`.
void emit_summary(Decoder& decoder, Statement& statement, Handler handler, Slot result,
                  std::optional<unsigned> mode) {
  if (!mode || !statement.take("sync") || statement.type().is_float()) throw Error{"it is unknown"};
  Slot value = decoder.source(statement.operand(1));
  if (handler != vote) value = decoder.compute(std::string{"extend."}.append(statement.type().name), {value});
  if (handler == reduce && statement.type().size != 4) throw Error{"it is unknown"};
  emit_collective(decoder, handler, {result, decoder.source(statement.operand(2)), value}).immediate = *mode;
}

void lower_vote(Decoder& decoder, Statement& statement) {
  emit_summary(decoder, statement, vote, decoder.target(statement.operand(0)),
               statement.take_one({"ballot", "all", "any", "uni"}));
}

void lower_reduce(Decoder& decoder, Statement& statement) {
  emit_summary(decoder, statement, reduce, decoder.target(statement.operand(0)),
               statement.take_one({"add", "min", "max", "and", "or", "xor"}));
}

void lower_match(Decoder& decoder, Statement& statement) {
  const auto [lanes, same] = target_pair(decoder, statement.operand(0));
  const auto mode = statement.take_one({"any", "all"});
  emit_summary(decoder, statement, mode == 0U ? match_any : match_all, lanes, mode);
  if (same != sink)
    decoder.assign(same, "compare.u32", {lanes, decoder.constant(0), decoder.constant(outcome::greater)});
}

void lower_elect(Decoder& decoder, Statement& statement) {
  statement.take("sync");
  const auto [leader, chosen] = target_pair(decoder, statement.operand(0));
  emit_collective(decoder, elect, {leader, decoder.source(statement.operand(1)), sink, chosen});
}

void active_mask(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.broadcast(instruction.operands[0], mask, mask);
}

void meet(Warp& /*warp*/, const Instruction& /*instruction*/, Mask /*mask*/) {}

void arrive(Warp& warp, const Instruction& instruction, Mask mask) {
  const auto operand = [&](std::size_t index) {
    return static_cast<U32>(warp.row(instruction.operands[index])[first_lane(mask)]);
  };
  Tally tally;
  if (instruction.operands[2] != sink) {
    const Mask votes = ballot(warp, warp.alive());
    tally = {static_cast<unsigned>(std::popcount(votes)),
             static_cast<unsigned>(std::popcount(warp.alive() & ~votes))};
  }
  warp.arrival = {operand(3) % barrier_count, operand(4) / warp_size, instruction.immediate != 0, tally};
}

void read_tally(Warp& warp, const Instruction& instruction, Mask mask) {
  const std::array results{warp.tally.yes, warp.tally.no == 0 ? 1U : 0U, warp.tally.yes != 0 ? 1U : 0U};
  warp.broadcast(instruction.operands[0], mask, results[instruction.immediate]);
}

void lower_barrier(Decoder& decoder, Statement& statement) {
  statement.ignore({"cta", "sync", "aligned"});
  if (statement.take("warp")) {
    emit_collective(decoder, meet, {sink, decoder.source(statement.operand(0)), sink});
    return;
  }
  const auto reduction = statement.take("red") ? statement.take_one({"popc", "and", "or"}) : std::nullopt;
  // A reduction puts its result before, and its predicate after, the barrier and the thread count.
  const std::size_t first = reduction ? 1 : 0;
  const Slot id = decoder.source(statement.operand(first));
  const bool counted = statement.operands.size() > (2 * first) + 1;
  const Slot threads = counted ? decoder.source(statement.operand(first + 1)) : decoder.constant(0);
  const Slot vote = reduction ? decoder.source(statement.operands.back()) : sink;
  emit_collective(decoder, arrive, {sink, decoder.constant(all_lanes), vote, id, threads}).immediate =
      statement.take("arrive") ? 0 : 1;
  if (reduction) decoder.emit(read_tally, {decoder.target(statement.operand(0))}).immediate = *reduction;
}

}  // namespace

void add_collectives(Lowerings& lowerings) {
  lowerings["shfl"] = lower_shuffle;
  lowerings["vote"] = lower_vote;
  lowerings["redux"] = lower_reduce;
  lowerings["match"] = lower_match;
  lowerings["elect"] = lower_elect;
  lowerings["bar"] = lowerings["barrier"] = lower_barrier;
  lowerings["activemask"] = [](Decoder& decoder, Statement& statement) {
    decoder.emit(active_mask, {decoder.target(statement.operand(0))});
  };
}

}  // namespace sluice::sim::ptx

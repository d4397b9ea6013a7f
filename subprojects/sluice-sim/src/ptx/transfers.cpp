// Loads, stores and address conversions. Operand 0 is the address, and the values follow.
#include <atomic>
#include <cstring>

#include "addressing.hpp"
#include "lanewise.hpp"
#include "lowering.hpp"

namespace sluice::sim::ptx {
namespace {

template <class T>
T read(const std::byte* place) {
  T value;
  std::memcpy(&value, place, sizeof value);
  return value;
}

// Calls `move(slot, lanes, place_of_lane)` for each element of the vector.
template <class T, class Move>
void transfer(Warp& warp, const Instruction& instruction, Mask mask, Move move) {
  const std::size_t size = sizeof(T) * instruction.count;
  Places places;
  const bool consecutive = locate_lanes(warp, instruction, mask, size, places);
  for (std::size_t element = 0; element < instruction.count; ++element) {
    const Slot slot = instruction.operands[element + 1];
    const std::size_t offset = element * sizeof(T);
    if (consecutive && instruction.count == 1) {
      move(slot, all_lanes, [first = places[0]](unsigned lane) { return first + (lane * sizeof(T)); });
    } else if (consecutive) {
      move(slot, all_lanes,
           [first = places[0] + offset, size](unsigned lane) { return first + (lane * size); });
    } else {
      move(slot, mask, [&](unsigned lane) { return places[lane] + offset; });
    }
  }
}

template <class Visit>
[[gnu::always_inline]] inline void for_lanes(Mask mask, Visit visit) {
  if (mask != all_lanes) return for_each_lane(mask, visit);
  for (unsigned lane = 0; lane < warp_size; ++lane) visit(lane);
}

template <class T>
void load(Warp& warp, const Instruction& instruction, Mask mask) {
  transfer<T>(warp, instruction, mask, [&](Slot slot, Mask lanes, auto place) {
    Row& row = warp.target(slot);
    for_lanes(lanes, [&](unsigned lane) { row[lane] = to_bits(read<T>(place(lane))); });
  });
}

template <class T>
void store(Warp& warp, const Instruction& instruction, Mask mask) {
  if (window_of(instruction.space) == 0) ++warp.grid().effects;
  transfer<T>(warp, instruction, mask, [&](Slot slot, Mask lanes, auto place) {
    const Row& row = warp.row(slot);
    for_lanes(lanes, [&](unsigned lane) {
      const auto value = static_cast<T>(row[lane]);
      std::memcpy(place(lane), &value, sizeof value);
    });
  });
}

// The host may be using the same bytes, if they are mapped or managed.
template <class T>
void load_atomically(Warp& warp, const Instruction& instruction, Mask mask) {
  warp.note_poll(warp.row(instruction.operands[0])[first_lane(mask)] + instruction.immediate);
  transfer<T>(warp, instruction, mask, [&](Slot slot, Mask lanes, auto place) {
    for_each_lane(lanes, [&](unsigned lane) {
      warp.target(slot)[lane] = to_bits(std::atomic_ref{*reinterpret_cast<T*>(place(lane))}.load());
    });
  });
}

template <class T>
void store_atomically(Warp& warp, const Instruction& instruction, Mask mask) {
  transfer<T>(warp, instruction, mask, [&](Slot slot, Mask lanes, auto place) {
    for_each_lane(lanes, [&](unsigned lane) {
      const auto value = static_cast<T>(warp.row(slot)[lane]);
      if (std::atomic_ref{*reinterpret_cast<T*>(place(lane))}.exchange(value) != value) ++warp.grid().effects;
    });
  });
}

// Every lane reads the same bytes when a kernel's parameter is named outright.
template <class T>
void load_parameter(Warp& warp, const Instruction& instruction, Mask mask) {
  const std::uint64_t address = warp.row(instruction.operands[0])[0] + instruction.immediate;
  const std::vector<std::byte>& parameters = warp.grid().config.parameters;
  const std::uint64_t offset = address - parameter_base;
  if (offset >= parameters.size() || offset + (sizeof(T) * instruction.count) > parameters.size()) {
    return load<T>(warp, instruction, mask);
  }
  for (std::size_t element = 0; element < instruction.count; ++element) {
    warp.broadcast(instruction.operands[element + 1], mask,
                   to_bits(read<T>(&parameters[offset + (element * sizeof(T))])));
  }
}

template <class T>
Handler handler_for(Access access, bool parameter) {
  using Unsigned = std::make_unsigned_t<T>;
  if (access == Access::read) return parameter ? load_parameter<T> : load<T>;
  if (access == Access::write) return store<Unsigned>;
  return access == Access::atomic_read ? load_atomically<T> : store_atomically<Unsigned>;
}

Handler handler_for(const Type& type, Access access, bool parameter) {
  if (type.size == 1) return (type.is_signed() ? handler_for<S8> : handler_for<U8>)(access, parameter);
  if (type.size == 2) return (type.is_signed() ? handler_for<S16> : handler_for<U16>)(access, parameter);
  if (type.size == 4) return (type.is_signed() ? handler_for<S32> : handler_for<U32>)(access, parameter);
  return handler_for<U64>(access, parameter);
}

void lower_transfer(Decoder& decoder, Statement& statement) {
  const bool storing = statement.opcode == "st";
  const Operand& address = statement.operand(storing ? 0 : 1);
  const Operand& data = statement.operand(storing ? 1 : 0);
  const Space space = take_space(statement);
  Access access = storing ? Access::write : Access::read;
  if (take_ordering(statement) && space != Space::local)
    access = storing ? Access::atomic_write : Access::atomic_read;
  const auto vector = statement.take_one({"v2", "v4", "v8"});
  const std::size_t count = vector ? 2U << *vector : 1;
  if (vector && data.items.size() != count) throw Error{"the vector has the wrong length"};

  decltype(Instruction::operands) operands{decoder.address(address, space)};
  for (std::size_t i = 0; i < count; ++i) {
    const Operand& item = vector ? data.items[i] : data;
    operands[i + 1] =
        storing && item.text != "_" ? decoder.source(item, statement.type()) : decoder.target(item);
  }
  Instruction& instruction =
      decoder.emit(handler_for(statement.type(), access, space == Space::local && operands[0].constant != 0));
  instruction.operands = operands;
  instruction.immediate = address.offset;
  instruction.space = space;
  instruction.access = access;
  instruction.count = static_cast<U8>(count);
}

void lower_convert_address(Decoder& decoder, Statement& statement) {
  const bool from_generic = statement.take("to");
  const std::uint64_t window = window_of(take_space(statement));
  decoder.assign(decoder.target(statement.operand(0)), from_generic ? "sub.u64" : "add.u64",
                 {decoder.source(statement.operand(1)), decoder.constant(window)});
}

void lower_is_space(Decoder& decoder, Statement& statement) {
  if (statement.take("const")) throw Error{"constant memory looks like global memory here"};
  const Handler handler =
      lanewise([](U64 address, U8 space) { return space_of(address) == static_cast<Space>(space); }).handler;
  decoder.emit(handler, {decoder.target(statement.operand(0)), decoder.source(statement.operand(1)),
                         decoder.constant(static_cast<U8>(take_space(statement)))});
}

}  // namespace

Space take_space(Statement& statement) {
  if (statement.take_one({"shared", "shared::cta", "shared::cluster"})) return Space::shared;
  if (statement.take_one({"global", "const"})) return Space::global;
  return statement.take_one({"local", "param", "param::entry", "param::func"}) ? Space::local
                                                                               : Space::generic;
}

bool take_ordering(Statement& statement) {
  statement.ignore(
      {"weak", "cta", "cluster", "gpu", "sys", "mmio", "nc", "ca", "cg", "cs", "lu", "wb", "wt"});
  std::erase_if(statement.modifiers,
                [](std::string_view hint) { return hint.starts_with("L1::") || hint.starts_with("L2::"); });
  return statement.take_one({"volatile", "cv", "relaxed", "acquire", "release", "acq_rel"}).has_value();
}

void add_transfers(Lowerings& lowerings) {
  lowerings["ld"] = lowerings["ldu"] = lowerings["st"] = lower_transfer;
  lowerings["cvta"] = lower_convert_address;
  lowerings["isspacep"] = lower_is_space;
}

}  // namespace sluice::sim::ptx

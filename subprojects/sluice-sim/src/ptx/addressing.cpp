#include "addressing.hpp"

#include <fmt/core.h>

namespace sluice::sim::ptx {
namespace {

bool holds(const Region& region, std::uint64_t address, std::uint64_t size) {
  return address - region.base < region.size && size <= region.size - (address - region.base);
}

// Shared and local addresses may come in 32-bit registers, whose upper bits mean nothing.
std::uint64_t address_bits(Space space) { return window_of(space) == 0 ? UINT64_MAX : UINT32_MAX; }

Region region_at(Warp& warp, unsigned lane, std::uint64_t generic, Access access) {
  const Space space = space_of(generic);
  if (space == Space::global) return warp.grid().global.find(generic);
  if (space == Space::shared) return {shared_window, warp.block().shared.size(), warp.block().shared.data()};
  if (generic < local_window + parameter_base || access != Access::read) {
    return {local_window, warp.stack(lane).size(), warp.stack(lane).data()};
  }
  std::vector<std::byte>& parameters = warp.grid().config.parameters;
  return {local_window + parameter_base, parameters.size(), parameters.data()};
}

[[noreturn]] void refuse(const Warp& warp, unsigned lane, Fault::Kind kind, std::uint64_t generic,
                         const Request& request) {
  constexpr std::array space_names{"generic", "global", "shared", "local"};
  constexpr std::array access_names{"read", "write", "atomic read", "atomic update"};
  const Space space = request.space == Space::generic ? space_of(generic) : request.space;
  Fault fault;
  fault.kind = kind;
  fault.global = space == Space::global;
  fault.access = request.access;
  fault.address = generic - window_of(space);
  fault.size = request.size;
  fault.message = fmt::format("{} {} of {} bytes at {} address {:#x}",
                              kind == Fault::Kind::misaligned ? "misaligned" : "out-of-bounds",
                              access_names.at(static_cast<std::size_t>(request.access)), request.size,
                              space_names.at(static_cast<std::size_t>(space)), fault.address);
  warp.fail(lane, std::move(fault));
}

// `region` is where the last lane was, and saves a search when this one is there too.
[[gnu::always_inline]] inline std::byte* place(Warp& warp, unsigned lane, std::uint64_t generic,
                                               const Request& request, Region& region) {
  const Space space = space_of(generic);
  if ((generic & (request.alignment - 1)) != 0) refuse(warp, lane, Fault::Kind::misaligned, generic, request);
  if (space == Space::local || !holds(region, generic, request.size)) {
    region = region_at(warp, lane, generic, request.access);
    if (!holds(region, generic, request.size) || (request.space == Space::global && space != Space::global)) {
      refuse(warp, lane, Fault::Kind::out_of_bounds, generic, request);
    }
  }
  if (space == Space::global) warp.grid().global.log(request.access).add(generic, request.size);
  return region.host + (generic - region.base);
}

bool consecutive(const Row& addresses, std::uint64_t size, std::uint64_t bits) {
  std::uint64_t differences = 0;
  std::uint64_t expected = addresses[0];
  for (const std::uint64_t address : addresses) {
    differences |= address ^ expected;
    expected += size;
  }
  return (differences & bits) == 0;
}

}  // namespace

std::byte* locate(Warp& warp, unsigned lane, std::uint64_t address, const Request& request) {
  Region region;
  return place(warp, lane, window_of(request.space) + (address & address_bits(request.space)), request,
               region);
}

bool locate_lanes(Warp& warp, const Instruction& instruction, Mask mask, std::uint64_t size, Places& places) {
  const Row& addresses = warp.row(instruction.operands[0]);
  const std::uint64_t window = window_of(instruction.space);
  const std::uint64_t bits = address_bits(instruction.space);
  const auto generic = [&](unsigned lane) {
    return window + ((addresses[lane] + instruction.immediate) & bits);
  };
  Region region;
  if (mask == all_lanes && space_of(generic(0)) != Space::local && consecutive(addresses, size, bits)) {
    const std::uint64_t first = generic(0);
    const bool global = space_of(first) == Space::global;
    region = region_at(warp, 0, first, instruction.access);
    if (holds(region, first, size * warp_size) && (first & (size - 1)) == 0 &&
        (global || instruction.space != Space::global)) {
      if (global) warp.grid().global.log(instruction.access).add(first, size * warp_size);
      places[0] = region.host + (first - region.base);
      return true;
    }
    region = {};
  }
  const Request request{instruction.space, instruction.access, size, size};
  for_each_lane(mask,
                [&](unsigned lane) { places[lane] = place(warp, lane, generic(lane), request, region); });
  return false;
}

}  // namespace sluice::sim::ptx

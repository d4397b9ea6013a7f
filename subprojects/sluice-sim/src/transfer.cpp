#include "transfer.hpp"

namespace sluice::sim {

Rows locate(Simulator& sim, Rows rows, Access access, const Stream& stream) {
  require(rows.address != 0 && rows.pitch <= (UINT64_MAX - rows.width) / rows.height);
  rows.allocation = sim.memory.find(rows.address);
  if (!rows.allocation && !sim.memory.reserves(rows.address)) return rows;
  if (rows.allocation && rows.extent() <= rows.allocation->size - rows.offset()) return rows;
  sim.checker.refuse("out-of-bounds", {this_thread().call, stream.id, stream.legacy}, access, rows.address,
                     rows.extent());
  throw Refusal{cudaErrorInvalidValue};
}

std::shared_ptr<std::byte> access_rows(Simulator& sim, Operation& operation, const Rows& rows,
                                       Access access) {
  if (!rows.allocation) return {std::shared_ptr<void>{}, pointer_to<std::byte*>(rows.address)};
  const bool dense = rows.pitch == rows.width;
  const std::uint64_t length = dense ? rows.extent() : rows.width;
  for (std::size_t row = 0; row < (dense ? 1 : rows.height); ++row) {
    const std::uint64_t begin = rows.offset() + row * rows.pitch;
    sim.checker.touch(operation, *rows.allocation, access, {begin, begin + length});
  }
  auto bytes = rows.allocation->bytes();
  return {bytes, bytes.get() + rows.offset()};
}

}  // namespace sluice::sim

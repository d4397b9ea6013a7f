#include "transfer.hpp"

#include <cstring>

namespace sluice::sim {
namespace {

void check_direction(Simulator& sim, const Rows& to, const Rows& from, cudaMemcpyKind direction) {
  require(direction <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto is = [&](cudaMemcpyKind first, cudaMemcpyKind second) {
    return direction == first || direction == second;
  };
  const auto fits = [](const Rows& rows, bool said_device, bool said_host) {
    return !(said_device && !rows.allocation) && !(said_host && rows.on_device());
  };
  const bool right = fits(to, is(cudaMemcpyHostToDevice, cudaMemcpyDeviceToDevice),
                          is(cudaMemcpyDeviceToHost, cudaMemcpyHostToHost)) &&
                     fits(from, is(cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice),
                          is(cudaMemcpyHostToDevice, cudaMemcpyHostToHost));
  const auto distance = std::max(to.address, from.address) - std::min(to.address, from.address);
  if (right && distance >= to.width) return;
  sim.findings.report(
      "invalid-copy",
      this_thread().call + std::string{right ? " was given ranges that overlap"
                                             : " was given a direction that its pointers contradict"});
  throw Refusal{cudaErrorInvalidValue};
}

/// Whether two operands are the same kind of memory on the same device, as an update of a graph requires.
bool same_place(const Rows& first, const Rows& second) {
  if (!first.allocation || !second.allocation) return first.allocation == second.allocation;
  return first.on_device() == second.on_device() && first.allocation->device == second.allocation->device;
}

bool same_shape(const Rows& first, const Rows& second) {
  return first.width == second.width && first.height == second.height && first.depth == second.depth &&
         (first.count() == 1 || first.pitch == second.pitch);
}

}  // namespace

Rows rows_of(const cudaPitchedPtr& memory, cudaPos position, cudaExtent box) {
  const bool one_row = box.height <= 1 && box.depth <= 1;
  require(one_row || (box.width <= memory.pitch && position.x <= memory.pitch - box.width),
          cudaErrorInvalidPitchValue);
  require(box.depth <= 1 || (box.height <= memory.ysize && position.y <= memory.ysize - box.height));
  require(memory.ptr != nullptr);
  const std::uint64_t offset = (position.z * memory.ysize + position.y) * memory.pitch + position.x;
  return {address_of(memory.ptr) + offset, box.width, box.height, memory.pitch, box.depth, memory.ysize};
}

Rows locate(Simulator& sim, Rows rows, Access access, const Label& by) {
  require(rows.address != 0 && rows.width != 0 && rows.height != 0 && rows.depth != 0);
  const std::size_t tallest = std::max(rows.height, rows.depth > 1 ? rows.slice_height : 0);
  require(rows.count() == 1 || rows.pitch <= (UINT64_MAX - rows.width) / tallest / rows.depth);
  rows.allocation = sim.memory.find(rows.address);
  if (!rows.allocation && !sim.memory.reserves(rows.address)) return rows;
  if (rows.allocation && rows.extent() <= rows.allocation->size - rows.offset()) return rows;
  sim.checker.refuse("out-of-bounds", by, access, rows.address, rows.extent());
  throw Refusal{cudaErrorInvalidValue};
}

std::shared_ptr<std::byte> access_rows(Simulator& sim, Operation& operation, const Rows& rows,
                                       Access access) {
  if (!rows.allocation) return {std::shared_ptr<void>{}, pointer_to<std::byte*>(rows.address)};
  const bool dense = rows.extent() == rows.width * rows.count();
  const std::uint64_t length = dense ? rows.extent() : rows.width;
  for (std::size_t row = 0; row < (dense ? 1 : rows.count()); ++row) {
    const std::uint64_t begin = rows.offset() + rows.start(row);
    sim.checker.touch(operation, *rows.allocation, access, {begin, begin + length});
  }
  auto bytes = rows.allocation->bytes();
  return {bytes, bytes.get() + rows.offset()};
}

cudaMemcpy3DParms linear_copy(void* to, const void* from, std::size_t size, cudaMemcpyKind kind) {
  cudaMemcpy3DParms copy{};
  copy.dstPtr = {to, size, size, 1};
  copy.srcPtr = {const_cast<void*>(from), size, size, 1};
  copy.extent = {size, 1, 1};
  copy.kind = kind;
  return copy;
}

void* symbol_bytes(Simulator& sim, const void* symbol, std::size_t size, std::size_t offset) {
  const auto variable = sim.program.find_variable(sim, symbol);
  require(offset <= variable->size && size <= variable->size - offset);
  return pointer_to(variable->base + offset);
}

CopyTask::CopyTask(Simulator& sim, const cudaMemcpy3DParms& parameters, const Label& by)
    : Task{cudaGraphNodeTypeMemcpy},
      parameters{parameters},
      to{locate(sim, rows_of(parameters.dstPtr, parameters.dstPos, parameters.extent), Access::write, by)},
      from{locate(sim, rows_of(parameters.srcPtr, parameters.srcPos, parameters.extent), Access::read, by)} {
  check_direction(sim, to, from, parameters.kind);
}

void CopyTask::stage() {
  staged_.resize(from.width * from.count());
  for (std::size_t row = 0; row < from.count(); ++row)
    std::memcpy(&staged_[row * from.width], pointer_to(from.address + from.start(row)), from.width);
}

void CopyTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  const bool pageable = !to.allocation || (!from.allocation && staged_.empty());
  const auto work = [&sim, this](Operation& operation) {
    const auto source = access_rows(sim, operation, from, Access::read);
    const auto target = access_rows(sim, operation, to, Access::write);
    for (std::size_t row = 0; row < to.count(); ++row) {
      const std::byte* bytes = staged_.empty() ? source.get() + from.start(row) : &staged_[row * from.width];
      std::memmove(target.get() + to.start(row), bytes, to.width);
    }
    return Progress::finished;
  };
  enqueue(sim, stream, pageable ? Operation::Kind::pageable : Operation::Kind::device, work);
}

cudaGraphExecUpdateResult CopyTask::can_replace(const Task& old, unsigned long long /*flags*/) const {
  const CopyTask& before = *old.as<CopyTask>();
  const bool linear = to.count() == 1 && before.to.count() == 1;
  const bool fits = same_place(to, before.to) && same_place(from, before.from) &&
                    (linear || (same_shape(to, before.to) && same_shape(from, before.from)));
  return fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorParametersChanged;
}

FillTask::FillTask(Simulator& sim, const Rows& rows, unsigned value, unsigned element_size, const Label& by)
    : Task{cudaGraphNodeTypeMemset},
      to{locate(sim, rows, Access::write, by)},
      value{value},
      element_size{element_size} {
  require(to.allocation && (element_size == 1 || element_size == 2 || element_size == 4));
  require(to.address % element_size == 0);
}

void FillTask::queue(Simulator& sim, const std::shared_ptr<Stream>& stream) const {
  enqueue(sim, stream, Operation::Kind::device, [&sim, this](Operation& operation) {
    const auto target = access_rows(sim, operation, to, Access::write);
    for (std::size_t row = 0; row < to.count(); ++row) {
      // The filled part doubles with each step.
      std::byte* bytes = target.get() + to.start(row);
      std::memcpy(bytes, &value, element_size);
      for (std::size_t done = element_size; done < to.width; done *= 2)
        std::memcpy(bytes + done, bytes, std::min(done, to.width - done));
    }
    return Progress::finished;
  });
}

// CUDA may accept a new length for a fill of one row, but does not promise to.
cudaGraphExecUpdateResult FillTask::can_replace(const Task& old, unsigned long long /*flags*/) const {
  const FillTask& before = *old.as<FillTask>();
  const bool fits =
      same_place(to, before.to) && same_shape(to, before.to) && element_size == before.element_size;
  return fits ? cudaGraphExecUpdateSuccess : cudaGraphExecUpdateErrorParametersChanged;
}

}  // namespace sluice::sim

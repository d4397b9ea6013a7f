// Copies and fills. Each waits for no more than CUDA promises that it does.
#include <cstring>
#include <vector>

#include "api/call.hpp"
#include "transfer.hpp"

namespace sluice::sim {
namespace {

using Kind = Operation::Kind;

struct Copy {
  Rows to;
  Rows from;
  cudaMemcpyKind direction = cudaMemcpyDefault;
  std::optional<cudaStream_t> stream;  ///< None for the calls without Async.
  bool peer = false;
};

Rows bytes_at(const void* pointer, std::size_t size) { return {address_of(pointer), size, 1, size}; }

Rows rows_at(const void* pointer, std::size_t pitch, std::size_t width, std::size_t height) {
  require(pitch >= width, cudaErrorInvalidPitchValue);
  return {address_of(pointer), width, height, pitch};
}

Rows symbol_bytes(Simulator& sim, const void* symbol, std::size_t size, std::size_t offset) {
  const auto variable = sim.program.find_variable(sim, symbol);
  require(offset <= variable->size && size <= variable->size - offset);
  return bytes_at(pointer_to(variable->base + offset), size);
}

void check_direction(Simulator& sim, const Copy& copy) {
  require(copy.direction <= cudaMemcpyDefault, cudaErrorInvalidMemcpyDirection);
  const auto is = [&](cudaMemcpyKind first, cudaMemcpyKind second) {
    return copy.direction == first || copy.direction == second;
  };
  const auto fits = [](const Rows& rows, bool said_device, bool said_host) {
    return !(said_device && !rows.allocation) && !(said_host && rows.on_device());
  };
  const bool right = fits(copy.to, is(cudaMemcpyHostToDevice, cudaMemcpyDeviceToDevice),
                          is(cudaMemcpyDeviceToHost, cudaMemcpyHostToHost)) &&
                     fits(copy.from, is(cudaMemcpyDeviceToHost, cudaMemcpyDeviceToDevice),
                          is(cudaMemcpyHostToDevice, cudaMemcpyHostToHost));
  const auto distance =
      std::max(copy.to.address, copy.from.address) - std::min(copy.to.address, copy.from.address);
  if (right && distance >= copy.to.width) return;
  sim.findings.report(
      "invalid-copy",
      this_thread().call + std::string{right ? " was given ranges that overlap"
                                             : " was given a direction that its pointers contradict"});
  throw Refusal{cudaErrorInvalidValue};
}

void queue_copy(Simulator& sim, const std::shared_ptr<Stream>& stream, const Rows& to, const Rows& from,
                std::vector<std::byte> staged = {}) {
  const bool pageable = !to.allocation || (!from.allocation && staged.empty());
  sim.submit(stream, pageable ? Kind::pageable : Kind::device,
             [&sim, to, from, staged = std::move(staged)](Operation& operation) {
               const auto source = access_rows(sim, operation, from, Access::read);
               const auto target = access_rows(sim, operation, to, Access::write);
               for (std::size_t row = 0; row < to.height; ++row) {
                 const std::byte* bytes =
                     staged.empty() ? source.get() + row * from.pitch : &staged[row * from.width];
                 std::memmove(target.get() + row * to.pitch, bytes, to.width);
               }
               return Progress::finished;
             });
}

/// cudaMemcpy from pageable memory returns once the bytes are staged, which may be before they have arrived.
void stage_upload(Simulator& sim, const std::shared_ptr<Stream>& stream, const Rows& to, const Rows& from) {
  sim.ordering.join_legacy(stream);
  sim.synchronize(Ordering::snapshot(stream));
  std::vector<std::byte> staged(from.width * from.height);
  for (std::size_t row = 0; row < from.height; ++row) {
    std::memcpy(&staged[row * from.width], pointer_to(from.address + row * from.pitch), from.width);
  }
  queue_copy(sim, stream, to, from, std::move(staged));
}

void run_copy(Simulator& sim, Copy copy) {
  const auto stream = sim.stream(copy.stream.value_or(nullptr));
  if (copy.to.width == 0 || copy.to.height == 0) return;
  copy.to = locate(sim, copy.to, Access::write, *stream);
  copy.from = locate(sim, copy.from, Access::read, *stream);
  check_direction(sim, copy);
  const Rows& to = copy.to;
  const Rows& from = copy.from;
  const auto pooled = [](const Rows& rows) {
    return rows.allocation && rows.allocation->space == Space::pool;
  };
  require(copy.peer || !(pooled(to) || pooled(from)) || stream->device == this_thread().device);
  if (!copy.stream) Simulator::forbid_capture(*stream);
  if (!copy.stream && !from.allocation && to.on_device()) return stage_upload(sim, stream, to, from);

  queue_copy(sim, stream, to, from);
  if (stream->capture) return;
  const auto on_host = [](const Rows& rows) {
    return !rows.on_device() && !(rows.allocation && rows.allocation->space == Space::managed);
  };
  if (copy.stream ? on_host(to) && on_host(from) : !(to.on_device() && from.on_device())) {
    sim.synchronize(Ordering::snapshot(stream));
  } else if (sim.settings.hidden_synchronization && !(to.allocation && from.allocation)) {
    sim.scheduler.wait({stream, stream->queued});
  }
}

void run_fill(Simulator& sim, Rows rows, int value, std::optional<cudaStream_t> handle) {
  const auto stream = sim.stream(handle.value_or(nullptr));
  if (rows.width == 0 || rows.height == 0) return;
  rows = locate(sim, rows, Access::write, *stream);
  require(rows.allocation != nullptr);
  sim.submit(stream, Kind::device, [&sim, rows, value](Operation& operation) {
    const auto target = access_rows(sim, operation, rows, Access::write);
    for (std::size_t row = 0; row < rows.height; ++row)
      std::memset(target.get() + row * rows.pitch, value, rows.width);
    return Progress::finished;
  });
  if (!handle && rows.allocation->on_host() && !stream->capture) sim.synchronize(Ordering::snapshot(stream));
}

using OptionalStream = std::optional<cudaStream_t>;

cudaError_t copy_1d(const char* name, void* to, const void* from, size_t size, cudaMemcpyKind kind,
                    OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim, {bytes_at(to, size), bytes_at(from, size), kind, stream});
  });
}

cudaError_t copy_2d(const char* name, void* to, size_t to_pitch, const void* from, size_t from_pitch,
                    size_t width, size_t height, cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim,
             {rows_at(to, to_pitch, width, height), rows_at(from, from_pitch, width, height), kind, stream});
  });
}

cudaError_t copy_peer(const char* name, void* to, int to_device, const void* from, int from_device,
                      size_t size, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    sim.device(to_device).has_context = sim.device(from_device).has_context = true;
    if (stream)
      return run_copy(sim,
                      {bytes_at(to, size), bytes_at(from, size), cudaMemcpyDeviceToDevice, stream, true});
    // Without a stream, the copy takes its turn in the default streams of all three devices.
    const auto own = sim.stream(nullptr);
    const std::array others{sim.legacy_stream(sim.device(to_device)),
                            sim.legacy_stream(sim.device(from_device))};
    for (const auto& other : others) {
      sim.ordering.join_legacy(other);
      sim.ordering.wait(own, Ordering::snapshot(other));
    }
    run_copy(sim, {bytes_at(to, size), bytes_at(from, size), cudaMemcpyDeviceToDevice, stream, true});
    for (const auto& other : others) sim.ordering.wait(other, Ordering::snapshot(own));
  });
}

cudaError_t to_symbol(const char* name, const void* symbol, const void* from, size_t size, size_t offset,
                      cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim, {symbol_bytes(sim, symbol, size, offset), bytes_at(from, size), kind, stream});
  });
}

cudaError_t from_symbol(const char* name, void* to, const void* symbol, size_t size, size_t offset,
                        cudaMemcpyKind kind, OptionalStream stream) {
  return call({name}, [&](Simulator& sim) {
    run_copy(sim, {bytes_at(to, size), symbol_bytes(sim, symbol, size, offset), kind, stream});
  });
}

cudaError_t fill(const char* name, void* to, size_t pitch, int value, size_t width, size_t height,
                 OptionalStream stream) {
  return call({name},
              [&](Simulator& sim) { run_fill(sim, rows_at(to, pitch, width, height), value, stream); });
}

}  // namespace

extern "C" {

cudaError_t cudaMemcpy(void* to, const void* from, size_t size, cudaMemcpyKind kind) {
  return copy_1d(__func__, to, from, size, kind, {});
}

cudaError_t cudaMemcpyAsync(void* to, const void* from, size_t size, cudaMemcpyKind kind,
                            cudaStream_t stream) {
  return copy_1d(__func__, to, from, size, kind, stream);
}

cudaError_t cudaMemcpy2D(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                         size_t height, cudaMemcpyKind kind) {
  return copy_2d(__func__, to, to_pitch, from, from_pitch, width, height, kind, {});
}

cudaError_t cudaMemcpy2DAsync(void* to, size_t to_pitch, const void* from, size_t from_pitch, size_t width,
                              size_t height, cudaMemcpyKind kind, cudaStream_t stream) {
  return copy_2d(__func__, to, to_pitch, from, from_pitch, width, height, kind, stream);
}

cudaError_t cudaMemcpyPeer(void* to, int to_device, const void* from, int from_device, size_t size) {
  return copy_peer(__func__, to, to_device, from, from_device, size, {});
}

cudaError_t cudaMemcpyPeerAsync(void* to, int to_device, const void* from, int from_device, size_t size,
                                cudaStream_t stream) {
  return copy_peer(__func__, to, to_device, from, from_device, size, stream);
}

cudaError_t cudaMemcpyToSymbol(const void* symbol, const void* from, size_t size, size_t offset,
                               cudaMemcpyKind kind) {
  return to_symbol(__func__, symbol, from, size, offset, kind, {});
}

cudaError_t cudaMemcpyToSymbolAsync(const void* symbol, const void* from, size_t size, size_t offset,
                                    cudaMemcpyKind kind, cudaStream_t stream) {
  return to_symbol(__func__, symbol, from, size, offset, kind, stream);
}

cudaError_t cudaMemcpyFromSymbol(void* to, const void* symbol, size_t size, size_t offset,
                                 cudaMemcpyKind kind) {
  return from_symbol(__func__, to, symbol, size, offset, kind, {});
}

cudaError_t cudaMemcpyFromSymbolAsync(void* to, const void* symbol, size_t size, size_t offset,
                                      cudaMemcpyKind kind, cudaStream_t stream) {
  return from_symbol(__func__, to, symbol, size, offset, kind, stream);
}

cudaError_t cudaMemset(void* to, int value, size_t size) {
  return fill(__func__, to, size, value, size, 1, {});
}

cudaError_t cudaMemsetAsync(void* to, int value, size_t size, cudaStream_t stream) {
  return fill(__func__, to, size, value, size, 1, stream);
}

cudaError_t cudaMemset2D(void* to, size_t pitch, int value, size_t width, size_t height) {
  return fill(__func__, to, pitch, value, width, height, {});
}

cudaError_t cudaMemset2DAsync(void* to, size_t pitch, int value, size_t width, size_t height,
                              cudaStream_t stream) {
  return fill(__func__, to, pitch, value, width, height, stream);
}

}  // extern "C"
}  // namespace sluice::sim

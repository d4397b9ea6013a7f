#include <utility>

#include <sluice/runtime/context.hpp>

#include "runtime/scope.hpp"

namespace sluice {
namespace {

using detail::Storage;

class SharedHold final : public Counted {
 public:
  explicit SharedHold(std::shared_ptr<const void> object) noexcept : object_{std::move(object)} {}

 private:
  ~SharedHold() override = default;
  void unreferenced() noexcept override { delete this; }

  std::shared_ptr<const void> object_;
};

// One reference for the buffer and one for the scope, which has made room for it.
Storage hand_out(detail::Block& block, std::size_t bytes, int device, detail::HoldList& holds) noexcept {
  block.set_references(2);
  holds.adopt(block);
  return {Ref<Counted>::adopt(&block), block.data, bytes, device};
}

}  // namespace

cudaStream_t Context::stream() { return scope_.stream().handle(); }

std::uint64_t Context::stream_id() { return scope_.stream().id(); }

int Context::device() { return scope_.device(); }

std::string_view Context::name() const noexcept { return scope_.name(); }

void Context::hold(Counted& object) { scope_.holds().hold(object); }

void Context::hold(std::shared_ptr<const void> object) {
  detail::HoldList& holds = scope_.holds();
  holds.reserve_one();
  holds.hold(*new SharedHold{std::move(object)});
}

void* Context::read(const detail::FutureBase& product, detail::Access access) {
  return scope_.read(cell_of(product), access);
}

Storage Context::allocate_bytes(Space space, std::size_t count, std::size_t size) {
  const std::size_t bytes = detail::byte_count(count, size);
  detail::HoldList& holds = scope_.holds();
  const detail::Stream* const stream = space == Space::device ? &scope_.stream() : nullptr;
  const int device = stream != nullptr ? stream->device() : Storage::host;
  if (bytes == 0) return {{}, nullptr, 0, device};
  detail::Account& account = scope_.account();
  detail::MemoryPool& pool = stream != nullptr ? scope_.core().memory(device) : scope_.core().pinned();
  detail::Block& block = pool.acquire(bytes, stream, account);
  // Not before: an allocator, or reclaiming, may have dropped buffers into the list.
  try {
    holds.reserve_one();
  } catch (...) {
    holds.keep(block);  // The allocation itself may still be queued on the stream.
    throw;
  }
  return hand_out(block, bytes, device, holds);
}

Storage Context::adopt_bytes(Space space, void* data, std::size_t count, std::size_t size,
                             std::function<void()> deleter) {
  const std::size_t bytes = detail::byte_count(count, size);
  if (space == Space::host) {
    detail::require_pinned(scope_.core().devices().first(), data, bytes);
    detail::Account& account = scope_.account();
    scope_.holds().reserve_one();
    return hand_out(scope_.core().pinned().adopt(data, bytes, std::move(deleter), account), bytes,
                    Storage::host, scope_.holds());
  }
  const int here = scope_.stream().device();
  if (data != nullptr || bytes > 0) {
    cudaPointerAttributes where{};
    if (data != nullptr) check(cudaPointerGetAttributes(&where, data), "cudaPointerGetAttributes");
    if (where.type != cudaMemoryTypeDevice && where.type != cudaMemoryTypeManaged) {
      detail::raise(ErrorKind::invalid_argument, "'{}' cannot adopt {}, which is not device memory", name(),
                    data);
    }
    if (where.type == cudaMemoryTypeDevice) scope_.follow(where.device, "the memory to adopt");
  }
  detail::Account& account = scope_.account();
  scope_.holds().reserve_one();
  return hand_out(scope_.core().memory(here).adopt(data, bytes, std::move(deleter), account), bytes, here,
                  scope_.holds());
}

void Context::recycle_bytes(Storage&& storage) { const Storage dropped = std::move(storage); }

void Context::use_bytes(const Storage& storage) {
  static_cast<void>(storage.data());  // Refuses a released buffer.
  if (storage.block() == nullptr) return;
  if (storage.device() != Storage::host) scope_.follow(storage.device(), "a buffer that it uses");
  hold(*storage.block());
}

}  // namespace sluice

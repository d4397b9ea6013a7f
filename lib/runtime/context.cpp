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

}  // namespace

cudaStream_t Context::stream() { return scope_.stream().handle(); }

std::uint64_t Context::stream_id() { return scope_.stream().id(); }

int Context::device() { return scope_.device(); }

std::string_view Context::name() const noexcept { return scope_.name(); }

void Context::hold(Counted& object) { scope_.hold(object, false); }

void Context::hold(std::shared_ptr<const void> object) {
  const Ref<Counted> held{new SharedHold{std::move(object)}};
  scope_.hold(*held, true);
}

void* Context::read(const detail::FutureBase& product, detail::Access access) {
  return scope_.read(state_of(product), access);
}

Storage Context::allocate_bytes(Space space, std::size_t count, std::size_t size) {
  return scope_.allocate(space, detail::byte_count(count, size));
}

Storage Context::adopt_bytes(Space space, void* data, std::size_t count, std::size_t size,
                             std::function<void()> deleter) {
  const std::size_t bytes = detail::byte_count(count, size);
  if (space == Space::host) {
    detail::require_pinned(scope_.state().devices().first(), data, bytes);
  } else if (scope_.stream(); data != nullptr || bytes > 0) {
    cudaPointerAttributes where{};
    if (data != nullptr) check(cudaPointerGetAttributes(&where, data), "cudaPointerGetAttributes");
    if (where.type != cudaMemoryTypeDevice && where.type != cudaMemoryTypeManaged) {
      detail::raise(ErrorKind::invalid_argument, "'{}' cannot adopt {}, which is not device memory", name(),
                    data);
    }
    if (where.type == cudaMemoryTypeDevice) scope_.follow(where.device, "the memory to adopt");
  }
  return scope_.adopt(space, data, bytes, std::move(deleter));
}

void Context::recycle() { scope_.recycle(); }

void Context::recycle_bytes(Storage&& storage) {
  const Counted* const block = storage.block();
  storage = {};
  if (block != nullptr) scope_.recycle(block);
}

void Context::use_bytes(const Storage& storage) {
  static_cast<void>(storage.data());  // Refuses a released buffer.
  if (storage.block() == nullptr) return;
  if (storage.device() != Storage::host) scope_.follow(storage.device(), "a buffer that it uses");
  keep_bytes(storage);
}

void Context::check_unshared(const Storage& storage) {
  detail::CheckHooks* const checks = scope_.state().checks();
  // Recordings have references of their own, and a producer runs eagerly before it is recorded.
  if (checks != nullptr && !detail::Scope::capturing_here()) checks->taking(storage, name());
}

void Context::keep_bytes(const Storage& storage) {
  if (detail::Block* const block = block_of(storage)) scope_.use(*block);
}

}  // namespace sluice

#include "pipeline/replay_cache.hpp"

#include <algorithm>
#include <new>
#include <utility>

namespace sluice::detail {
namespace {

// A key holds no device memory, only its size.
std::vector<ProductCopy> key_of(std::span<Slot* const> inputs) {
  std::vector<ProductCopy> key(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Slot& input = *inputs[i];
    if (input.state != Slot::State::present) continue;
    const Storage* const memory = storage_in(input);
    key[i] = {
        *input.type, input.value, {{}, nullptr, memory != nullptr ? memory->bytes() : 0, Storage::host}};
  }
  return key;
}

}  // namespace

ProductCopy::ProductCopy(const ProductType& type, const void* from, Storage storage) {
  const std::align_val_t alignment{type.alignment};
  const auto free = [alignment](void* room) { ::operator delete(room, alignment); };
  std::unique_ptr<void, decltype(free)> room{::operator new(type.size, alignment), free};
  type.replay->copy(room.get(), from, std::move(storage));
  value_.reset(room.release(), [free, destroy = type.destroy](void* value) {
    if (destroy != nullptr) destroy(value);
    free(value);
  });
}

bool ProductCopy::matches(const Slot& slot) const {
  if (slot.state != Slot::State::present) return !value_;
  return value_ && slot.type->replay->same(get(), slot.value);
}

ReplayCache::Found ReplayCache::find(int device, std::span<Slot* const> inputs) {
  const auto matches = [&](const Entry& entry) {
    return entry.device == device &&
           std::ranges::equal(entry.key, inputs, [](const ProductCopy& known, const Slot* input) {
             return known.matches(*input);
           });
  };
  Entry evicted;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  auto entry = std::ranges::find_if(entries_, matches);
  if (entry == entries_.end()) {
    Entry fresh{device, key_of(inputs), 0, 0, nullptr};
    if (entries_.size() < most_keys) entries_.emplace_back();
    entry = entries_.end() - 1;
    evicted = std::exchange(*entry, std::move(fresh));
    if (evicted.replay) back_off(evicted);
  }
  std::rotate(entries_.begin(), entry, entry + 1);
  Entry& current = entries_.front();
  if (current.replay && ++current.replays == replays_that_pay)
    patience_ = std::max(patience_ / 2, least_patience);
  return {current.replay, ++current.sightings >= patience_};
}

void ReplayCache::back_off(const Entry& entry) noexcept {
  if (entry.replays < replays_that_pay) patience_ = std::min(2 * patience_, most_patience);
}

void ReplayCache::store(std::shared_ptr<const Replay> replay) noexcept {
  const std::scoped_lock lock{mutex_};
  if (!entries_.empty()) entries_.front().replay = std::move(replay);
}

void ReplayCache::discard() noexcept {
  std::shared_ptr<const Replay> discarded;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  if (entries_.empty()) return;
  Entry& current = entries_.front();
  back_off(current);
  discarded = std::move(current.replay);
  current.sightings = current.replays = 0;
}

void ReplayCache::clear() noexcept {
  std::vector<Entry> cleared;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  cleared.swap(entries_);
  if (!cleared.empty() && cleared.front().replay) back_off(cleared.front());
}

std::size_t ReplayCache::size() const noexcept {
  const std::scoped_lock lock{mutex_};
  return static_cast<std::size_t>(
      std::ranges::count_if(entries_, [](const Entry& entry) { return entry.replay != nullptr; }));
}

}  // namespace sluice::detail

#include "pipeline/replay_cache.hpp"

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

int origin_of(const Slot& input) noexcept {
  return input.state == Slot::State::present ? input.origin->device : Origin::no_device;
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

ReplayCache::Key::Key(int on_device, std::span<Slot* const> inputs)
    : device{on_device}, values(inputs.size()) {
  origins.reserve(inputs.size());
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    const Slot& input = *inputs[i];
    origins.push_back(origin_of(input));
    if (input.state != Slot::State::present) continue;
    const Storage* const memory = storage_in(input);
    values[i] = {
        *input.type, input.value, {{}, nullptr, memory != nullptr ? memory->bytes() : 0, Storage::host}};
  }
}

bool ReplayCache::Key::matches(int on_device, std::span<Slot* const> inputs) const {
  for (std::size_t i = 0; i < inputs.size(); ++i) {
    if (origins[i] != origin_of(*inputs[i]) || !values[i].matches(*inputs[i])) return false;
  }
  return device == on_device;
}

ReplayCache::Found ReplayCache::find(int device, std::span<Slot* const> inputs) {
  auto entry =
      std::ranges::find_if(entries_, [&](const Entry& known) { return known.key.matches(device, inputs); });
  const bool is_new = entry == entries_.end();
  Entry other{is_new ? Key{device, inputs} : Key{}, 0, 0, nullptr};  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  if (std::exchange(dropped_recordings_, false)) setback_ = "the recording was dropped to free its memory";
  if (is_new) {
    if (entries_.size() < most_keys) entries_.emplace_back();
    entry = entries_.end() - 1;
    std::swap(*entry, other);
    if (other.replay) {
      back_off(other);
      setback_.clear();
    }
  }
  std::rotate(entries_.begin(), entry, entry + 1);
  Entry& current = entries_.front();
  if (current.replay && ++current.replays == replays_that_pay)
    patience_ = std::max(patience_ / 2, least_patience);
  if (++current.sightings >= patience_) return {current.replay, {}};
  if (!is_new && !setback_.empty()) return {current.replay, setback_};
  return {current.replay, "the inputs' sizes and values have not repeated often enough"};
}

void ReplayCache::back_off(const Entry& entry) noexcept {
  if (entry.replays < replays_that_pay) patience_ = std::min(2 * patience_, most_patience);
}

void ReplayCache::store(std::shared_ptr<const Replay> replay) noexcept {
  const std::scoped_lock lock{mutex_};
  Entry& current = entries_.front();
  if (current.sightings > 0) {
    current.replay = std::move(replay);
  } else {
    back_off(current);
    dropped_recordings_ = true;
  }
}

void ReplayCache::discard(std::string_view reason) noexcept {
  if (caught([&] { setback_ = reason; })) setback_.clear();
  std::shared_ptr<const Replay> discarded;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  if (entries_.empty()) return;
  Entry& current = entries_.front();
  back_off(current);
  discarded = std::move(current.replay);
  current.sightings = current.replays = 0;
}

void ReplayCache::clear() noexcept {
  std::array<std::shared_ptr<const Replay>, most_keys> cleared;  // Outlives the lock.
  const std::scoped_lock lock{mutex_};
  if (!entries_.empty() && entries_.front().replay) back_off(entries_.front());
  for (std::size_t i = 0; Entry& entry : entries_) {
    if (entry.replay) dropped_recordings_ = true;
    cleared[i++] = std::move(entry.replay);
    entry.sightings = entry.replays = 0;
  }
}

std::size_t ReplayCache::size() const noexcept {
  const std::scoped_lock lock{mutex_};
  return static_cast<std::size_t>(
      std::ranges::count_if(entries_, [](const Entry& entry) { return entry.replay != nullptr; }));
}

}  // namespace sluice::detail

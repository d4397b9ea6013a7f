#include <algorithm>
#include <functional>
#include <unordered_set>

#include <sluice/memory/nested.hpp>

namespace sluice {
namespace detail {

/// One traversal. The objects still to be opened are on the heap, so depth costs no stack.
class Walk {
 public:
  struct Pending {
    void* object;
    void (*open)(Parts&, void*);
  };

  /// An object shares its address with its first member, so the type is part of what tells them apart.
  struct Identity {
    const void* address;
    const std::type_info* type;
    bool restricted;

    bool operator==(const Identity& other) const noexcept {
      return address == other.address && restricted == other.restricted && *type == *other.type;
    }
  };

  struct ByAddress {
    std::size_t operator()(const Identity& identity) const noexcept {
      return std::hash<const void*>{}(identity.address);
    }
  };

  std::vector<Pending> pending;
  std::unordered_set<Identity, ByAddress> seen;
  std::vector<Storage*> handles;
  std::vector<std::shared_ptr<const void>> owners;
};

void Reach::walk(void (*start)(Parts&, void*), void* root, bool writing) {
  Walk state;
  Parts parts{detail::passkey, state, writing};
  start(parts, root);
  while (!state.pending.empty()) {
    const Walk::Pending next = state.pending.back();
    state.pending.pop_back();
    next.open(parts, next.object);
  }
  handles_ = std::move(state.handles);
  owners_ = std::move(state.owners);
}

Reach::~Reach() {
  // In this order an object dies while its children are still kept, so its destructor does not recurse.
  for (auto& owner : owners_) owner.reset();
}

std::vector<Storage> Reach::allocations() const {
  std::unordered_set<const Counted*> blocks{nullptr};
  std::vector<Storage> distinct;
  for (const Storage* handle : handles_) {
    if (blocks.insert(handle->block()).second) distinct.push_back(handle->whole());
  }
  return distinct;
}

std::size_t Reach::device_bytes(std::optional<int> device) const {
  std::size_t bytes = 0;
  for (const Storage& storage : allocations()) {
    if (storage.device() != Storage::host && storage.device() == device.value_or(storage.device())) {
      bytes += storage.bytes();
    }
  }
  return bytes;
}

// By handle and not by allocation: an old handle left in a cycle would keep shared memory for good.
void Reach::exclude(const Reach& other) {
  const std::unordered_set<const Storage*> kept(other.handles_.begin(), other.handles_.end());
  std::erase_if(handles_, [&](const Storage* handle) { return kept.contains(handle); });
}

void Reach::release() {
  for (Storage* handle : handles_) handle->release();
}

}  // namespace detail

void Parts::push(void* object, const std::type_info& type, bool restricted, Open opener) {
  if (walk_->seen.insert({object, &type, restricted}).second) walk_->pending.push_back({object, opener});
}

void Parts::keep(std::shared_ptr<const void> owner) { walk_->owners.push_back(std::move(owner)); }

void Parts::found(detail::Storage& storage) {
  if (walk_->seen.insert({&storage, &typeid(detail::Storage), false}).second)
    walk_->handles.push_back(&storage);
}

}  // namespace sluice

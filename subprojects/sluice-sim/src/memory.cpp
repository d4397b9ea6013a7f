#include "memory.hpp"

#include <algorithm>
#include <cstring>
#include <iterator>
#include <utility>

#include <fmt/core.h>
#include <sys/mman.h>
#include <unistd.h>

#include "refusal.hpp"

namespace sluice::sim {
namespace {

constexpr std::uint64_t gap = std::uint64_t{1} << 16;
// All that CUDA promises of a device pointer.
constexpr std::uint64_t device_alignment = 256;
constexpr std::size_t quarantine_length = 4096;
constexpr std::size_t max_guarded_host_allocations = 8192;
constexpr int reservation = MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE;

std::uint64_t round_up(std::uint64_t value, std::uint64_t unit) { return (value + unit - 1) / unit * unit; }

std::shared_ptr<std::byte> poisoned_bytes(std::uint64_t size) {
  auto* bytes = static_cast<std::byte*>(::operator new(size));
  std::memset(bytes, poison, size);
  return {bytes, [](std::byte* pointer) { ::operator delete(pointer); }};
}

}  // namespace

std::string Allocation::describe() const {
  return fmt::format("{} bytes at {:#x}, from {} on device {}", size, base, origin, device);
}

// Device bytes are made at first use, so that a large allocation that is never touched costs nothing.
std::shared_ptr<std::byte> Allocation::bytes() {
  if (freed) return poisoned_bytes(size);
  if (!bytes_) bytes_ = poisoned_bytes(size);
  return bytes_;
}

void AddressSpace::reserve() {
  for (std::uint64_t size = std::uint64_t{1} << 38; size > gap; size /= 2) {
    if (void* range = mmap(nullptr, size, PROT_NONE, reservation, -1, 0); range != MAP_FAILED) {
      begin_ = address_of(range);
      size_ = size;
      const std::uint64_t border = begin_ + size / 4 * 3;
      guarded_ = {begin_ + gap, border, begin_ + gap};
      unguarded_ = {border, begin_ + size, border};
      return;
    }
  }
  throw Refusal{cudaErrorMemoryAllocation};
}

std::shared_ptr<std::byte> AddressSpace::open_to_host(const Allocation& allocation) {
  auto* bytes = pointer_to<std::byte*>(allocation.base);
  const bool guarded = allocation.base < unguarded_.begin;
  const std::uint64_t size = allocation.size;
  require(mprotect(bytes, guarded ? size : allocation.span_, PROT_READ | PROT_WRITE) == 0,
          cudaErrorMemoryAllocation);
  std::memset(bytes, poison, size);
  ++host_allocations_;
  return {bytes, [size, guarded](std::byte* pointer) {
            if (guarded) {
              (void)mmap(pointer, size, PROT_NONE, reservation | MAP_FIXED, -1, 0);
            } else {
              madvise(pointer, size, MADV_DONTNEED);
            }
          }};
}

std::shared_ptr<Allocation> AddressSpace::allocate(Space space, int device, std::uint64_t size, bool reuse) {
  if (size_ == 0) reserve();
  require(size < size_ / 2, cudaErrorMemoryAllocation);
  auto allocation = std::make_shared<Allocation>();
  allocation->size = size;
  allocation->space = space;
  allocation->device = device;
  const bool crowded = allocation->on_host() && host_allocations_ >= max_guarded_host_allocations;
  if (!reuse || !take_freed_place(*allocation)) take_new_place(*allocation, crowded ? unguarded_ : guarded_);
  if (allocation->on_host()) allocation->bytes_ = open_to_host(*allocation);
  allocations_[allocation->base] = allocation;
  return allocation;
}

bool AddressSpace::take_freed_place(Allocation& allocation) {
  const auto fits = [&](const auto& old) {
    return old->space == allocation.space && old->device == allocation.device &&
           allocation.size + gap <= old->span_ && old->bytes_in_use_.expired();
  };
  const auto old = std::find_if(quarantine_.rbegin(), quarantine_.rend(), fits);
  if (old == quarantine_.rend()) return false;
  allocation.base = (*old)->base;
  allocation.span_ = (*old)->span_;
  allocation.earlier_free = (*old)->freed;
  allocations_.erase(allocation.base);
  quarantine_.erase(std::prev(old.base()));
  return true;
}

void AddressSpace::take_new_place(Allocation& allocation, Arena& arena) {
  const auto alignment = allocation.on_host() ? static_cast<std::uint64_t>(getpagesize()) : device_alignment;
  allocation.span_ = round_up(allocation.size, alignment) + gap;
  for (int laps = 0; laps < 3;) {
    allocation.base = round_up(arena.next, alignment);
    const std::uint64_t end = allocation.base + allocation.span_;
    if (end > arena.end) {
      arena.next = arena.begin;
      if (++laps == 2) {
        while (!quarantine_.empty()) end_oldest_quarantine();
      }
      continue;
    }
    const auto after = allocations_.lower_bound(end);
    const Allocation* before = after == allocations_.begin() ? nullptr : std::prev(after)->second.get();
    if (before == nullptr || before->base + before->span_ <= allocation.base) {
      arena.next = end;
      return;
    }
    arena.next = before->base + before->span_;
  }
  throw Refusal{cudaErrorMemoryAllocation};
}

std::shared_ptr<Allocation> AddressSpace::adopt(void* pointer, std::uint64_t size, int device) {
  auto allocation = std::make_shared<Allocation>();
  allocation->base = address_of(pointer);
  allocation->size = allocation->span_ = size;
  allocation->space = Space::registered;
  allocation->device = device;
  allocation->bytes_ = {static_cast<std::byte*>(pointer), [](std::byte*) {}};
  return allocations_[allocation->base] = allocation;
}

void AddressSpace::free(Allocation& allocation, const Label& by) {
  const bool again = std::exchange(allocation.freed, by).has_value();
  allocation.shadow = {};
  allocation.bytes_in_use_ = allocation.bytes_;
  allocation.bytes_.reset();
  if (allocation.space == Space::registered) {
    const auto is_it = [&](const auto& other) { return other.get() == &allocation; };
    if (std::erase_if(disowned_, is_it) == 0) allocations_.erase(allocation.base);
    return;
  }
  if (allocation.on_host()) --host_allocations_;
  if (!again && !allocation.kept) retire(allocation);
}

void AddressSpace::disown(const std::shared_ptr<Allocation>& allocation) {
  allocations_.erase(allocation->base);
  disowned_.push_back(allocation);
}

void AddressSpace::retire(const Allocation& allocation) {
  quarantine_.push_back(allocations_.at(allocation.base));
  if (quarantine_.size() > quarantine_length) end_oldest_quarantine();
}

void AddressSpace::end_oldest_quarantine() {
  allocations_.erase(quarantine_.front()->base);
  quarantine_.pop_front();
}

std::shared_ptr<Allocation> AddressSpace::find(std::uint64_t address) const {
  const auto after = allocations_.upper_bound(address);
  if (after == allocations_.begin() || !std::prev(after)->second->holds(address)) return nullptr;
  return std::prev(after)->second;
}

std::shared_ptr<Allocation> AddressSpace::find_for_kernel(std::uint64_t address) const {
  if (auto allocation = find(address)) return allocation;
  const auto found = std::ranges::find_if(disowned_, [&](const auto& old) { return old->holds(address); });
  return found != disowned_.end() ? *found : nullptr;
}

std::shared_ptr<Allocation> AddressSpace::nearest(std::uint64_t address) const {
  const auto after = allocations_.upper_bound(address + gap / 2);
  if (after == allocations_.begin()) return nullptr;
  const auto& before = std::prev(after)->second;
  return address < before->base + before->size + gap ? before : nullptr;
}

bool AddressSpace::overlaps(std::uint64_t address, std::uint64_t size) const {
  const auto next = allocations_.lower_bound(address);
  return find(address) || (next != allocations_.end() && next->first - address < size);
}

}  // namespace sluice::sim

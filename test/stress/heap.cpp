#include "stress/heap.hpp"

#include <atomic>
#include <cstddef>
#include <cstdlib>
#include <new>

#include <malloc.h>

namespace stress {
namespace {

// All relaxed, so that allocating orders nothing that could hide a race from ThreadSanitizer.
constexpr auto relaxed = std::memory_order_relaxed;
std::atomic<std::int64_t> blocks{0};
std::atomic<std::int64_t> bytes{0};
std::atomic<std::int64_t> countdown{0};

void count(void* block, std::int64_t sign) noexcept {
  if (block == nullptr) return;
  blocks.fetch_add(sign, relaxed);
  bytes.fetch_add(sign * static_cast<std::int64_t>(malloc_usable_size(block)), relaxed);
}

void* try_allocate(std::size_t size, std::align_val_t alignment = {}) noexcept {
  if (countdown.load(relaxed) > 0 && countdown.fetch_sub(1, relaxed) == 1) return nullptr;
  const auto boundary = static_cast<std::size_t>(alignment);
  void* const block = boundary > alignof(std::max_align_t) ? memalign(boundary, size) : std::malloc(size);
  count(block, 1);
  return block;
}

void* allocate(std::size_t size, std::align_val_t alignment = {}) {
  void* const block = try_allocate(size, alignment);
  if (block == nullptr) throw std::bad_alloc{};
  return block;
}

void release(void* block) noexcept {
  count(block, -1);
  std::free(block);
}

}  // namespace

HeapUse heap_use() noexcept { return {blocks.load(relaxed), bytes.load(relaxed)}; }

void fail_allocation(std::int64_t nth) noexcept { countdown = nth; }

bool stop_failing_allocations() noexcept { return countdown.exchange(0) <= 0; }

}  // namespace stress

// A sanitizer brings its own of each form, so none may be left to fall back on another.
using Align = std::align_val_t;
using NoThrow = const std::nothrow_t&;
// NOLINTBEGIN(readability-named-parameter, readability-inconsistent-declaration-parameter-name)
void* operator new(std::size_t size) { return stress::allocate(size); }
void* operator new[](std::size_t size) { return stress::allocate(size); }
void* operator new(std::size_t size, Align align) { return stress::allocate(size, align); }
void* operator new[](std::size_t size, Align align) { return stress::allocate(size, align); }
void* operator new(std::size_t size, NoThrow) noexcept { return stress::try_allocate(size); }
void* operator new[](std::size_t size, NoThrow) noexcept { return stress::try_allocate(size); }
void operator delete(void* block) noexcept { stress::release(block); }
void operator delete[](void* block) noexcept { stress::release(block); }
void operator delete(void* block, std::size_t) noexcept { stress::release(block); }
void operator delete[](void* block, std::size_t) noexcept { stress::release(block); }
void operator delete(void* block, Align) noexcept { stress::release(block); }
void operator delete[](void* block, Align) noexcept { stress::release(block); }
void operator delete(void* block, std::size_t, Align) noexcept { stress::release(block); }
void operator delete[](void* block, std::size_t, Align) noexcept { stress::release(block); }
// NOLINTEND(readability-named-parameter, readability-inconsistent-declaration-parameter-name)

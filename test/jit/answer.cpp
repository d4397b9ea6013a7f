#include "jit/answer.hpp"

#include <cstdlib>
#include <new>
#include <utility>

namespace {
thread_local std::size_t allocation_count = 0;
thread_local bool next_fails = false;
}  // namespace

void* operator new(std::size_t bytes, const std::nothrow_t& /*unused*/) noexcept {
  ++allocation_count;
  if (std::exchange(next_fails, false)) return nullptr;
  return std::malloc(bytes > 0 ? bytes : 1);
}
void* operator new(std::size_t bytes) {
  if (void* memory = operator new(bytes, std::nothrow)) return memory;
  throw std::bad_alloc{};
}
[[gnu::noinline]] void operator delete(void* memory) noexcept { std::free(memory); }
[[gnu::noinline]] void operator delete(void* memory, std::size_t /*bytes*/) noexcept { std::free(memory); }

namespace jit_test {

int answer_of(sluice::Runtime& runtime, const sluice::Kernel& kernel, int device) {
  const auto result = runtime.enqueue({.device = device}, [&](sluice::Context& ctx) {
    auto out = ctx.allocate<int>(1);
    kernel.launch(ctx, {1, 1}, out.data());
    return ctx.download(out);
  });
  return *result.get().data();
}

std::size_t allocations() { return allocation_count; }

void fail_next_allocation() { next_fails = true; }

}  // namespace jit_test

#include "program_cache.hpp"

#include <utility>

namespace sluice::jit {
namespace {

Program as_memory_hit(const Program& program) {
  return {{program.result.code, KernelOrigin::memory, {}}, program.from_store, program.module};
}

bool is_cacheable(const Program& program) { return !program.result.code->key.empty(); }

}  // namespace

// Each function that forgets programs declares the list that receives them before it takes the lock, so that
// they are destroyed after it is released.

ProgramCache::ProgramCache(KernelCacheOptions options, ModuleMaker make_module)
    : builder_{std::move(options.stores)},
      make_module_{std::move(make_module)},
      max_programs_{options.max_programs},
      max_bytes_{options.max_bytes} {}

Program ProgramCache::get(const Snapshot& source, Target target, const Rejection* rejection) {
  if (!source.uncached_reason.empty()) return make(source, target, nullptr);
  const Request request{source.digest, target};
  while (true) {
    Slots forgotten;
    std::unique_lock lock{mutex_};
    if (const auto slot = index_.find(request); slot != index_.end()) {
      if (rejection == nullptr || slot->second->program.result.code.get() != rejection->code) {
        note_hit(slot->second);
        return as_memory_hit(slot->second->program);
      }
      forget(slot->second, forgotten);
    }
    const auto running = builds_.find(request);
    if (running == builds_.end()) {
      std::promise<Program> outcome;
      builds_.emplace(request, Build{&source, outcome.get_future().share()});
      lock.unlock();
      return lead(request, source, rejection, outcome);
    }
    const Build build = running->second;
    lock.unlock();
    // Another source with this digest may lie in other folders, which a log and uncached code depend on.
    try {
      const Program& program = build.outcome.get();
      if (!is_cacheable(program)) continue;
      lock.lock();
      ++memory_hits_;
      return as_memory_hit(program);
    } catch (...) {
      if (build.source == &source) throw;
    }
  }
}

Program ProgramCache::make(const Snapshot& source, Target target, const Rejection* rejection) {
  Program program;
  program.result = rejection != nullptr ? builder_.rebuild(source, target, rejection->reason)
                                        : builder_.build(source, target);
  program.from_store = program.result.origin == KernelOrigin::store;
  if (make_module_) program.module = make_module_(program.result);
  return program;
}

Program ProgramCache::lead(const Request& request, const Snapshot& source, const Rejection* rejection,
                           std::promise<Program>& outcome) {
  Slots forgotten;
  Program program;
  try {
    program = make(source, request.target, rejection);
    const std::scoped_lock lock{mutex_};
    if (is_cacheable(program)) remember(request, program, forgotten);
    builds_.erase(request);
  } catch (...) {
    const std::scoped_lock lock{mutex_};
    builds_.erase(request);
    outcome.set_exception(std::current_exception());
    throw;
  }
  outcome.set_value(program);
  return program;
}

void ProgramCache::remember(const Request& request, const Program& program, Slots& forgotten) {
  // Both allocations come first, so that running out of memory changes nothing.
  const auto slot = forgotten.insert(forgotten.end(), {request, program});
  if (slot->bytes() > max_bytes_) return;
  index_.emplace(request, slot);
  slots_.splice(slots_.begin(), forgotten, slot);
  bytes_ += slot->bytes();
  while (slots_.size() > max_programs_ || bytes_ > max_bytes_) {
    forget(std::prev(slots_.end()), forgotten);
    ++evictions_;
  }
}

void ProgramCache::forget(Slots::iterator slot, Slots& forgotten) noexcept {
  bytes_ -= slot->bytes();
  index_.erase(slot->request);
  forgotten.splice(forgotten.end(), slots_, slot);
}

std::vector<Ref<Counted>> ProgramCache::trim() { return give_up_modules(false); }

std::vector<Ref<Counted>> ProgramCache::close() { return give_up_modules(true); }

std::vector<Ref<Counted>> ProgramCache::give_up_modules(bool closing) {
  Slots forgotten;
  std::vector<Ref<Counted>> modules;
  const std::scoped_lock lock{mutex_};
  modules.reserve(slots_.size());
  if (closing) max_programs_ = 0;
  for (auto next = slots_.begin(); next != slots_.end();) {
    const auto slot = next++;
    if (!closing && slot->in_use()) continue;
    modules.push_back(std::move(slot->program.module));
    forget(slot, forgotten);
  }
  return modules;
}

KernelCacheStats ProgramCache::stats() const {
  const std::scoped_lock lock{mutex_};
  KernelCacheStats stats{
      .memory_hits = memory_hits_, .evictions = evictions_, .programs = slots_.size(), .bytes = bytes_};
  builder_.add_counts(stats);
  return stats;
}

PoolStats ProgramCache::pool_stats() const {
  const KernelCacheStats counts = stats();
  PoolStats stats{
      .name = "kernels", .hits = counts.memory_hits + counts.store_hits, .misses = counts.compiles};
  const std::scoped_lock lock{mutex_};
  for (const Slot& slot : slots_) {
    const bool in_use = slot.in_use();
    ++(in_use ? stats.in_use : stats.idle);
    (in_use ? stats.bytes_in_use : stats.bytes_idle) += slot.bytes();
  }
  return stats;
}

}  // namespace sluice::jit

#include "program_cache.hpp"

#include <new>
#include <utility>

#include "core/may_block.hpp"

namespace sluice::jit {
namespace {

Program as_memory_hit(const Program& program) {
  return {{program.result.code, KernelOrigin::memory, {}}, program.from_store, program.module};
}

bool is_cacheable(const Program& program) { return !program.result.code->key.empty(); }

void wait_for(const std::shared_future<Program>& outcome) {
  const detail::MayBlock blocking;
  outcome.wait();
}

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
    wait_for(build.outcome);
    // Another source with this digest may lie in other folders, which a log and uncached code depend on.
    try {
      const Program& program = build.outcome.get();
      if (!is_cacheable(program)) continue;
      lock.lock();
      ++memory_hits_;
      return as_memory_hit(program);
    } catch (const std::bad_alloc&) {
      continue;  // That says nothing about the source, so this request gets a try of its own.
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
  if (!is_cacheable(program) && program.holds_state())
    program.module = share_uncached(source, target, program);
  return program;
}

// An uncached source is compiled for every request, but keeps its variables while the code comes out the
// same.
Ref<Counted> ProgramCache::share_uncached(const Snapshot& source, Target target, const Program& program) {
  // Such code may depend on where the source lies. No ordinary request has this digest.
  FieldHasher hasher;
  hasher.add(as_text(source.digest));
  hasher.add(source.name());
  for (const auto& folder : source.include_dirs) hasher.add(folder.native());
  const Request request{hasher.finish(), target};

  Slots forgotten;
  const std::scoped_lock lock{mutex_};
  if (const auto known = index_.find(request); known != index_.end()) {
    const Program& earlier = known->second->program;
    if (earlier.result.code->image == program.result.code->image) return earlier.module;
    forget(known->second, forgotten);
  }
  remember(request, program, forgotten);
  return program.module;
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
  if (closed_) return;
  // Both allocations come first, so that running out of memory changes nothing.
  const auto slot = forgotten.insert(forgotten.end(), {request, program});
  const bool too_large = slot->bytes() > max_bytes_;
  if (too_large && !program.holds_state()) return;
  index_.emplace(request, slot);
  slots_.splice(slots_.begin(), forgotten, slot);
  bytes_ += slot->bytes();
  if (too_large) keep(slot);
  while (slots_.size() > max_programs_ || bytes_ > max_bytes_) {
    const auto oldest = std::prev(slots_.end());
    if (oldest->program.holds_state()) {
      keep(oldest);
    } else {
      forget(oldest, forgotten);
      ++evictions_;
    }
  }
}

void ProgramCache::keep(Slots::iterator slot) noexcept {
  bytes_ -= slot->bytes();
  slot->kept = true;
  kept_.splice(kept_.end(), slots_, slot);
}

void ProgramCache::forget(Slots::iterator slot, Slots& forgotten) noexcept {
  if (!slot->kept) bytes_ -= slot->bytes();
  index_.erase(slot->request);
  forgotten.splice(forgotten.end(), slot->kept ? kept_ : slots_, slot);
}

std::vector<Ref<Counted>> ProgramCache::trim() { return give_up_modules(false); }

std::vector<Ref<Counted>> ProgramCache::close() { return give_up_modules(true); }

std::vector<Ref<Counted>> ProgramCache::give_up_modules(bool closing) {
  Slots forgotten;
  std::vector<Ref<Counted>> modules;
  const std::scoped_lock lock{mutex_};
  modules.reserve(index_.size());
  closed_ |= closing;
  for (Slots* const slots : {&slots_, &kept_}) {
    for (auto next = slots->begin(); next != slots->end();) {
      const auto slot = next++;
      if (!closing && slot->in_use()) continue;
      modules.push_back(std::move(slot->program.module));
      forget(slot, forgotten);
    }
  }
  return modules;
}

KernelCacheStats ProgramCache::stats() const {
  const std::scoped_lock lock{mutex_};
  KernelCacheStats stats{
      .memory_hits = memory_hits_, .evictions = evictions_, .programs = index_.size(), .bytes = bytes_};
  for (const Slot& slot : kept_) stats.bytes += slot.bytes();
  builder_.add_counts(stats);
  return stats;
}

PoolStats ProgramCache::pool_stats() const {
  const KernelCacheStats counts = stats();
  PoolStats stats{
      .name = "kernels", .hits = counts.memory_hits + counts.store_hits, .misses = counts.compiles};
  const std::scoped_lock lock{mutex_};
  for (const auto& [request, slot] : index_) {
    const bool in_use = slot->in_use();
    ++(in_use ? stats.in_use : stats.idle);
    (in_use ? stats.bytes_in_use : stats.bytes_idle) += slot->bytes();
  }
  return stats;
}

}  // namespace sluice::jit

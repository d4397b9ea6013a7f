#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <functional>
#include <future>
#include <list>
#include <memory>
#include <mutex>
#include <string>
#include <unordered_map>
#include <vector>

#include <sluice/core/counted.hpp>
#include <sluice/core/resource.hpp>
#include <sluice/jit/cache_options.hpp>

#include "module.hpp"
#include "program_builder.hpp"

namespace sluice::jit {

/// A program as the memory cache hands it out.
struct Program {
  CompileResult result;
  bool from_store = false;  ///< Whether its code was read, and not compiled, by this cache.
  Ref<Counted> module;      ///< Null unless the cache has a module maker.

  [[nodiscard]] bool holds_state() const noexcept { return module && Module::of(*module).holds_state(); }
};

/// The bounded memory in front of a ProgramBuilder. Equal requests share one build, and different ones build
/// in parallel. A module that holds state is kept until `close`, outside the bounds. Any thread may call; no
/// store, compiler or module maker runs under its lock.
class ProgramCache {
 public:
  using ModuleMaker = std::function<Ref<Counted>(const CompileResult&)>;

  /// Says that the driver would not take `code`.
  struct Rejection {
    const KernelCode* code;
    std::string reason;
  };

  explicit ProgramCache(KernelCacheOptions options, ModuleMaker make_module = {});

  /// Blocks while the program is being built, here or on another thread.
  Program get(const Snapshot& source, Target target, const Rejection* rejection = nullptr);

  /// The fast way to a program that is in memory: its module, if `accept(module)` says under the lock that
  /// this is a hit, and otherwise null. Never allocates.
  template <class Accept>
  Ref<Counted> find(const Snapshot& source, Target target, Accept accept) {
    const std::scoped_lock lock{mutex_};
    const auto found = index_.find(Request{source.digest, target});
    if (found == index_.end()) return {};
    const Slots::iterator slot = found->second;
    if (!accept(*slot->program.module)) return {};
    note_hit(slot);
    return slot->program.module;
  }

  /// Forgets the programs whose module holds no state and is held by nothing else, and hands over those
  /// modules.
  std::vector<Ref<Counted>> trim();
  /// The same for every program; none is kept from now on.
  std::vector<Ref<Counted>> close();

  [[nodiscard]] KernelCacheStats stats() const;
  [[nodiscard]] PoolStats pool_stats() const;

 private:
  struct Request {
    Digest digest;
    Target target;
    bool operator==(const Request&) const = default;
  };
  struct RequestHash {
    std::size_t operator()(const Request& request) const noexcept {
      std::size_t hash = 0;
      std::memcpy(&hash, request.digest.data(), sizeof hash);
      return hash;
    }
  };
  struct Slot {
    Request request;
    Program program;
    bool kept = false;  ///< Whether it is in `kept_`, and not in `slots_`.
    [[nodiscard]] std::size_t bytes() const noexcept { return program.result.code->image.size(); }
    [[nodiscard]] bool in_use() const noexcept {
      return program.holds_state() || (program.module && program.module->references() > 1);
    }
  };
  using Slots = std::list<Slot>;
  struct Build {
    const Snapshot* source;
    std::shared_future<Program> outcome;
  };

  void note_hit(Slots::iterator slot) noexcept {
    ++memory_hits_;
    if (!slot->kept) slots_.splice(slots_.begin(), slots_, slot);
  }

  Program make(const Snapshot& source, Target target, const Rejection* rejection);
  Program lead(const Request& request, const Snapshot& source, const Rejection* rejection,
               std::promise<Program>& outcome);
  Ref<Counted> share_uncached(const Snapshot& source, Target target, const Program& program);
  void remember(const Request& request, const Program& program, Slots& forgotten);
  std::vector<Ref<Counted>> give_up_modules(bool closing);
  void keep(Slots::iterator slot) noexcept;
  void forget(Slots::iterator slot, Slots& forgotten) noexcept;

  ProgramBuilder builder_;
  ModuleMaker make_module_;

  mutable std::mutex mutex_;
  std::size_t max_programs_;
  std::size_t max_bytes_;
  Slots slots_;  ///< The most recently used first.
  Slots kept_;   ///< Those that hold state, once they would otherwise have been evicted.
  std::unordered_map<Request, Slots::iterator, RequestHash> index_;
  std::unordered_map<Request, Build, RequestHash> builds_;
  std::size_t bytes_ = 0;  ///< Of `slots_`.
  bool closed_ = false;
  std::uint64_t memory_hits_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace sluice::jit

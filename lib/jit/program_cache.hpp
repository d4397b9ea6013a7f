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

#include "program_builder.hpp"

namespace sluice::jit {

/// A program as the memory cache hands it out.
struct Program {
  CompileResult result;
  bool from_store = false;  ///< Whether its code was read, and not compiled, by this cache.
  Ref<Counted> module;      ///< Null unless the cache has a module maker.
};

/// The bounded memory in front of a ProgramBuilder. Equal requests share one build, and different ones build
/// in parallel. Any thread may call; no store, compiler or module maker runs under its lock.
class ProgramCache {
 public:
  using ModuleMaker = std::function<Ref<Counted>(const CompileResult&)>;

  /// Says that the driver would not take `code`.
  struct Rejection {
    const KernelCode* code;
    std::string reason;
  };

  explicit ProgramCache(CacheOptions options, ModuleMaker make_module = {});

  /// Blocks while the program is being built, here or on another thread.
  Program get(const Snapshot& source, Target target, const Rejection* rejection = nullptr);

  /// The fast way to a program that is in memory. `pick` runs under the lock, and is given its module; if
  /// what it returns is true, that is a hit. Never allocates.
  template <class Pick>
  auto find(const Snapshot& source, Target target, Pick pick) -> decltype(pick(std::declval<Counted&>())) {
    const std::scoped_lock lock{mutex_};
    const auto slot = index_.find(Request{source.digest, target});
    if (slot == index_.end()) return {};
    auto picked = pick(*slot->second->program.module);
    if (picked) note_hit(slot->second);
    return picked;
  }

  /// Forgets the programs whose module nothing else holds, and hands over those modules.
  std::vector<Ref<Counted>> trim();
  /// The same for every program; none is kept from now on.
  std::vector<Ref<Counted>> close();

  [[nodiscard]] CacheCounters counters() const;
  [[nodiscard]] PoolStats stats() const;

 private:
  struct Request {
    Digest digest;
    Target target;
    bool operator==(const Request& other) const noexcept {
      return target == other.target && std::memcmp(digest.data(), other.digest.data(), digest.size()) == 0;
    }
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
    [[nodiscard]] std::size_t bytes() const noexcept { return program.result.code->image.size(); }
    [[nodiscard]] bool in_use() const noexcept { return program.module && program.module->references() > 1; }
  };
  using Slots = std::list<Slot>;
  struct Build {
    const Snapshot* source;
    std::shared_future<Program> outcome;
  };

  void note_hit(Slots::iterator slot) noexcept {
    ++memory_hits_;
    if (slot != slots_.begin()) slots_.splice(slots_.begin(), slots_, slot);
  }

  Program make(const Snapshot& source, Target target, const Rejection* rejection);
  Program lead(const Request& request, const Snapshot& source, const Rejection* rejection,
               std::promise<Program>& outcome);
  void remember(const Request& request, const Program& program, Slots& forgotten);
  std::vector<Ref<Counted>> give_up_modules(bool closing);
  void forget(Slots::iterator slot, Slots& forgotten) noexcept;

  ProgramBuilder builder_;
  ModuleMaker make_module_;

  mutable std::mutex mutex_;
  std::size_t max_programs_;
  std::size_t max_bytes_;
  Slots slots_;  ///< The most recently used first.
  std::unordered_map<Request, Slots::iterator, RequestHash> index_;
  std::unordered_map<Request, Build, RequestHash> builds_;
  std::size_t bytes_ = 0;
  std::uint64_t memory_hits_ = 0;
  std::uint64_t evictions_ = 0;
};

}  // namespace sluice::jit

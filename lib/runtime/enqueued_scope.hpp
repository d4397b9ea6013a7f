#pragma once

#include <array>
#include <string>

#include <sluice/runtime/options.hpp>

#include "runtime/scope.hpp"

namespace sluice::detail {

/// The future of a scope that belongs to no pipeline. It is also that scope's work, which keeps the value.
class ScopeCell final : public Cell, public Work {
 public:
  void set_name(std::string_view text);
  /// Keeps the cell until `finish`.
  void begin() noexcept { retain(); }
  void mark_failed() noexcept { failed_ = true; }
  void finish(const std::exception_ptr& fault) noexcept override;

 private:
  ~ScopeCell() override = default;

  bool failed_ = false;
  std::array<char, 47> short_name_;  // Longer than std::string keeps without the heap.
  std::string long_name_;
};

/// An open scope that ends in a future: what `enqueue` and ScopedContext share.
class EnqueuedScope {
 public:
  /// Throws if the runtime is unusable, and `cell` is then untouched. The caller keeps the cell's value until
  /// the scope has ended, and the cell for as long as this.
  EnqueuedScope(Core& core, const ScopeOptions& options, ScopeCell& cell);
  /// Fails it, if it has not ended.
  ~EnqueuedScope();
  EnqueuedScope(const EnqueuedScope&) = delete;
  EnqueuedScope& operator=(const EnqueuedScope&) = delete;

  [[nodiscard]] Scope& scope() noexcept { return scope_; }
  [[nodiscard]] ScopeCell& cell() const noexcept { return cell_; }

  /// Applies the options that can be refused.
  void place(const ScopeOptions& options);
  /// The value has been constructed. Throws, and then `fail` must follow.
  void commit();
  void fail(std::exception_ptr error) noexcept;

 private:
  /// The thread's part: it ends with the scope, though a ScopedContext lives on.
  struct Visit {
    explicit Visit(Core& core) : entry{core} { ++this_thread.scopes; }
    ~Visit() { --this_thread.scopes; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    Core::Entry entry;
    CudaSection section;
  };

  void hand_over(const Origin& origin) noexcept;

  ScopeCell& cell_;
  std::optional<Visit> visit_;
  Placement placement_;
  Scope scope_;
};

}  // namespace sluice::detail

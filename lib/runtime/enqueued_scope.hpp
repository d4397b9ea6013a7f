#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include <sluice/runtime/options.hpp>

#include "runtime/observe/occasion.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

/// The future of a scope that belongs to no pipeline. It is also that scope's work, which keeps the value.
class ScopeCell final : public Cell, public Work {
 public:
  /// `otherwise` is a literal, for when `text` is empty.
  void set_name(std::string_view text, std::string_view otherwise) {
    name = otherwise;
    if (!text.empty()) copy_name(text);
  }
  void mark_failed() noexcept { failed_ = true; }
  void finish(const std::exception_ptr& fault, std::size_t count) noexcept override;

 private:
  ~ScopeCell() override = default;
  void copy_name(std::string_view text);

  bool failed_ = false;
  std::array<char, 47> short_name_;
  std::unique_ptr<char[]> long_name_;
};

/// An open scope that ends in a future: what `enqueue` and ScopedContext share. It must be ended, by
/// `commit`, `fail` or `abandon`.
class EnqueuedScope {
 public:
  /// Throws if the runtime is unusable, and `cell` is then untouched. The caller keeps the cell's value until
  /// the scope has ended, and the cell for as long as this.
  [[gnu::always_inline]] EnqueuedScope(Core& core, const ScopeOptions& options, ScopeCell& cell)
      : cell_{cell},
        visit_{std::in_place, core},
        scope_{core,
               cell,
               cell.name,
               {.device = options.device.value_or(Origin::no_device),
                .priority = options.priority,
                .inherit = options.inherit},
               nullptr} {
    cell.retain();  // Until it is finished.
    scope_.open(visit_->section);
    if (core.observer() != nullptr) scope_.observe({.result = &cell.origin()});
  }

  [[nodiscard]] Scope& scope() noexcept { return scope_; }
  [[nodiscard]] ScopeCell& cell() const noexcept { return cell_; }

  /// Applies the options that can be refused.
  void place(const ScopeOptions& options) {
    if (options.device) static_cast<void>(scope_.core().devices().streams(*options.device));
    if (options.stream) scope_.run_on(*options.stream);
  }

  /// The value has been constructed. Throws, and then `fail` must follow.
  [[gnu::always_inline]] void commit() {
    cell_.value_constructed();
    scope_.commit(true);
    cell_.publish(scope_.origin());
    hand_over();
  }

  void fail(std::exception_ptr error) noexcept;
  /// Fails a scope that was left without a commit.
  void abandon() noexcept;

 private:
  /// The thread's part: it ends with the scope, though a ScopedContext lives on.
  struct Visit {
    [[gnu::always_inline]] explicit Visit(Core& core) : entry{core} { ++this_thread.scopes; }
    [[gnu::always_inline]] ~Visit() { --this_thread.scopes; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    Core::Entry entry;
    CudaSection section;
  };

  [[gnu::always_inline]] void hand_over() noexcept {
    if (scope_.origin().mark.stream == nullptr) {
      cell_.holds.release_all();
      cell_.finish(nullptr, 1);
    }
    visit_.reset();
  }

  ScopeCell& cell_;
  std::optional<Visit> visit_;
  Scope scope_;
};

}  // namespace sluice::detail

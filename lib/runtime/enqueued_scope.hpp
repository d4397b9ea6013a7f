#pragma once

#include <array>
#include <memory>
#include <optional>
#include <string_view>

#include <sluice/runtime/options.hpp>

#include "runtime/scope.hpp"

namespace sluice::detail {

/// The future of a scope that belongs to no pipeline. It is also that scope's work.
class ScopeFuture final : public FutureState, public QueuedWork, public PendingInputs {
 public:
  /// `otherwise` is a literal, for when `text` is empty.
  void set_name(std::string_view text, std::string_view otherwise);
  /// Keeps the value until `finish`, and the outcome until it has been resolved.
  void begin_work(std::shared_ptr<DeviceSet> devices) noexcept;
  /// The scope has failed, and its caller resolves the future.
  void mark_failed() noexcept { failed_ = true; }
  void finish() noexcept override;

  Product product{*this};

 private:
  ~ScopeFuture() override = default;
  void hurry() noexcept override;
  void inputs_resolved() noexcept override;

  bool failed_ = false;
  std::array<char, 47> short_name_;
  std::unique_ptr<char[]> long_name_;
};

/// An open scope that ends in a future, which is what `enqueue` and ScopedContext share. It must be ended, by
/// `commit`, `fail` or `abandon`.
class EnqueuedScope {
 public:
  /// Throws if the runtime is unusable, and `future` is then untouched. The caller keeps a handle to the
  /// future until the scope has ended.
  EnqueuedScope(RuntimeState& state, const ScopeOptions& options, ScopeFuture& future);

  [[nodiscard]] Scope& scope() noexcept { return scope_; }
  [[nodiscard]] ScopeFuture& future() const noexcept { return future_; }

  /// Applies the options that can be refused.
  void place(const ScopeOptions& options);
  /// The value has been constructed. If this throws, `fail` must follow.
  void commit(const ProductType& type);
  void fail(std::exception_ptr error) noexcept;
  /// Fails a scope that was left without a commit.
  void abandon() noexcept;

 private:
  /// The thread's part. It ends with the scope, though a ScopedContext lives on.
  struct Visit {
    explicit Visit(RuntimeState& state) : entry{state} { ++this_thread.unfinished; }
    ~Visit() { --this_thread.unfinished; }
    Visit(const Visit&) = delete;
    Visit& operator=(const Visit&) = delete;

    RuntimeState::Entry entry;
    CudaSection section;
  };

  void leave() noexcept;

  ScopeFuture& future_;
  std::optional<Visit> visit_;
  Scope scope_;
};

}  // namespace sluice::detail

#pragma once

#include <cstdint>
#include <exception>
#include <memory>
#include <optional>
#include <span>
#include <string_view>

#include <sluice/memory/buffer.hpp>
#include <sluice/runtime/options.hpp>

#include "memory/ledger.hpp"
#include "runtime/product.hpp"

/// \file
/// All that the runtime knows of counters, traces and checks. The layer `observe` implements it. A hook's own
/// failures go to the error handler, and never to the scope.

namespace sluice::detail {

/// A synchronizing producer's call has two scopes.
enum class Part : std::uint8_t { whole, acquire, produce };

/// What an observer must know of a scope, besides its name.
struct ScopeInfo {
  const Origin* result = nullptr;  ///< Where its readers will find its origin, which identifies it to them.
  std::optional<std::uint64_t> frame{};
  Part part = Part::whole;
};

/// Follows one scope, on that scope's thread.
class ScopeHooks {
 public:
  virtual ~ScopeHooks() = default;

  /// The scope has its stream, and has queued nothing yet. What goes into `holds` lasts until its work ends.
  virtual void took_stream(Stream& stream, HoldList& holds) noexcept = 0;
  /// These two are called around the ordering of the scope after an input.
  virtual void before_read(const Origin& origin) noexcept = 0;
  virtual void after_read(const Origin& origin, std::string_view from, HoldList& holds) noexcept = 0;
  /// The user's code has ended. It is called again if the commit then fails.
  virtual void before_end(bool failed) noexcept = 0;
  virtual void after_end(const Origin& origin, bool failed) noexcept = 0;
  /// If `error` is a device fault that is known to be some scope's, this gives that scope's failure.
  virtual std::optional<Failure> culprit(const std::exception_ptr& error) noexcept = 0;
};

/// The checking mode. Unlike the other hooks it throws, to fail the scope. Any threads may call at once.
class CheckHooks {
 public:
  using Bytes = std::span<const std::byte>;

  /// The device will have written all of `target`, which is pinned memory, by `end`.
  virtual void download_queued(Bytes target, Point end) = 0;
  [[nodiscard]] virtual bool has_arrived(Bytes bytes) noexcept = 0;
  /// Throws if anything has the buffer's memory but that handle and the scope that takes it.
  virtual void taking(const Storage& buffer, std::string_view taker) = 0;

 protected:
  ~CheckHooks() = default;
};

/// Follows one runtime. Any threads may call at once.
class RuntimeHooks {
 public:
  /// Null if nothing is turned on. Throws if the trace cannot be written or a variable is invalid.
  static std::unique_ptr<RuntimeHooks> make(const ObserveOptions& options, Health& health);
  virtual ~RuntimeHooks() = default;

  /// Whether the accounts' counters are kept.
  [[nodiscard]] virtual bool profiling() const noexcept = 0;
  /// Whether the checking mode is on.
  [[nodiscard]] virtual bool checking() const noexcept = 0;
  /// Null unless it is.
  [[nodiscard]] virtual CheckHooks* checks() noexcept = 0;
  /// Whether each scope waits for its own work.
  [[nodiscard]] virtual bool synchronizing() const noexcept = 0;
  /// Whether every scope must record an event at its end.
  [[nodiscard]] virtual bool needs_events() const noexcept = 0;

  /// Null if nothing that is turned on follows scopes.
  virtual std::unique_ptr<ScopeHooks> scope_opened(Account& account, std::string_view name,
                                                   const ScopeInfo& info) = 0;
  virtual void drained() noexcept = 0;
  /// The runtime has closed, and no device work is pending.
  virtual void closed() noexcept = 0;
  /// The runtime will never close, as when the process is exiting.
  virtual void abandoned() noexcept = 0;
};

}  // namespace sluice::detail

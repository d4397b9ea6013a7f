#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>

#include "async/cell.hpp"
#include "memory/ledger.hpp"
#include "runtime/observe/occasion.hpp"
#include "runtime/observe/synchronizer.hpp"

namespace sluice::detail {

class DeviceSpan;
class Observer;
struct Span;

/// Follows one scope for an Observer. Its own failures go to the error handler, never to the scope.
class Probe {
 public:
  Probe(Observer& observer, Account& account, std::string_view name, const Occasion& occasion);
  ~Probe();
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  /// The scope has its stream, and has queued nothing yet.
  void took(Stream& stream, HoldList& holds) noexcept;
  /// Around the ordering of the scope after an input. `stream` is the scope's by then, if it has one.
  void before_read(const Origin& origin) noexcept;
  void after_read(const Origin& origin, std::string_view from, Stream* stream, HoldList& holds) noexcept;

  /// The user's code has ended, and the work is about to be submitted.
  void before_end(bool failed) noexcept;
  void after_end(const Origin& origin, bool failed) noexcept;
  /// If `error` is a device fault that is known to be some scope's, that scope's failure.
  std::optional<Failure> culprit(const std::exception_ptr& error) noexcept;

 private:
  [[nodiscard]] bool must_wait(const Origin& origin) const noexcept;

  Observer& observer_;
  Account& account_;
  Part part_;
  std::thread::id thread_ = std::this_thread::get_id();
  std::chrono::steady_clock::time_point begin_;
  std::optional<std::chrono::steady_clock::time_point> end_;
  Synchronizer::Turn turn_;
  std::shared_ptr<Span> span_;
  DeviceSpan* device_span_ = nullptr;  // The scope's holds keep it.
  bool paused_ = false;
};

}  // namespace sluice::detail

#pragma once

#include <chrono>
#include <exception>
#include <memory>
#include <optional>
#include <string_view>
#include <thread>

#include "observe/synchronizer.hpp"
#include "runtime/hooks.hpp"

namespace sluice::detail {

class DeviceSpan;
class Observer;
struct Span;

/// Follows one scope for an Observer.
class Probe final : public ScopeHooks {
 public:
  Probe(Observer& observer, Account& account, std::string_view name, const ScopeInfo& info);
  ~Probe() override;
  Probe(const Probe&) = delete;
  Probe& operator=(const Probe&) = delete;

  void took_stream(Stream& stream, HoldList& holds) noexcept override;
  void before_read(const Origin& origin) noexcept override;
  void after_read(const Origin& origin, std::string_view from, HoldList& holds) noexcept override;
  void before_end(bool failed) noexcept override;
  void after_end(const Origin& origin, bool failed) noexcept override;
  std::optional<Failure> culprit(const std::exception_ptr& error) noexcept override;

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
  bool reading_ = false;
  Stream* taken_while_reading_ = nullptr;
};

}  // namespace sluice::detail

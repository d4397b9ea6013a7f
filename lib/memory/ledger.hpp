#pragma once

#include <atomic>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include "core/atomic_max.hpp"

namespace sluice::detail {

/// A number of bytes that rises and falls, and the most that it has been.
struct Gauge {
  void add(std::size_t bytes) noexcept { raise_to(peak, now += bytes); }

  std::atomic<std::size_t> now{0};
  std::atomic<std::size_t> peak{0};
};

/// What is counted under one producer's name. The counters move only in a runtime that profiles.
struct Account {
  std::string_view name;
  std::atomic<std::uint64_t> calls{0};
  std::atomic<std::uint64_t> failures{0};
  std::atomic<std::uint64_t> streams{0};
  std::atomic<std::uint64_t> inherited{0};
  std::atomic<std::int64_t> host_ns{0};
  std::atomic<std::int64_t> device_ns{0};
  Gauge device_bytes;
  Gauge pinned_bytes;
};

/// The accounts of one runtime. They keep their addresses for as long as it lives.
class Ledger {
 public:
  Account& open(std::string_view name) {
    const std::scoped_lock lock{mutex_};
    return find_or_add(name);
  }

  /// For names that a program may make up without end: past a bound, new ones share an account.
  Account& open_bounded(std::string_view name) {
    constexpr std::size_t bound = 1024;
    const std::scoped_lock lock{mutex_};
    if (const auto known = accounts_.find(name); known != accounts_.end()) return known->second;
    return find_or_add(++made_up_ <= bound ? name : "(other scopes)");
  }

  /// Sorted by name.
  std::vector<const Account*> accounts() {
    std::vector<const Account*> all;
    const std::scoped_lock lock{mutex_};
    all.reserve(accounts_.size());
    for (const auto& entry : accounts_) all.push_back(&entry.second);
    return all;
  }

 private:
  Account& find_or_add(std::string_view name) {
    auto& [key, account] = *accounts_.try_emplace(std::string{name}).first;
    if (account.name.empty()) account.name = key;
    return account;
  }

  std::mutex mutex_;
  std::map<std::string, Account, std::less<>> accounts_;
  std::size_t made_up_ = 0;
};

}  // namespace sluice::detail

#pragma once

#include <functional>
#include <map>
#include <mutex>
#include <string>
#include <string_view>

namespace sluice::detail {

/// What is counted under one producer's name.
struct Account {
  std::string_view name;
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

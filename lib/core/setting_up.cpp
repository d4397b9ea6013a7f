#include "core/setting_up.hpp"

#include <atomic>

namespace sluice::detail {
namespace {

constinit std::atomic<int> under_way{0};

}  // namespace

SettingUp::SettingUp() noexcept { ++under_way; }

SettingUp::~SettingUp() { --under_way; }

bool is_setting_up() noexcept { return under_way > 0; }

}  // namespace sluice::detail

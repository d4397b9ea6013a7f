#pragma once

#include <cstdlib>
#include <memory>
#include <string>
#include <string_view>

#include <cxxabi.h>

namespace sluice::jit {

/// "dsp::gain" for "_ZN3dsp4gainE". A name that is not mangled stays as it is.
inline std::string demangle(const std::string& lowered) {
  if (!lowered.starts_with("_Z")) return lowered;
  const std::unique_ptr<char, void (*)(void*)> name{
      abi::__cxa_demangle(lowered.c_str(), nullptr, nullptr, nullptr), &std::free};
  return name ? name.get() : lowered;
}

/// So that "pair<int,float>" finds "pair<int, float>", and "&scale" finds "scale".
inline std::string comparable(std::string_view name) {
  std::string result{name.substr(name.starts_with('&') ? 1 : 0)};
  std::erase(result, ' ');
  return result;
}

}  // namespace sluice::jit

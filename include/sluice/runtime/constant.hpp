#pragma once

#include <functional>
#include <memory>
#include <string_view>
#include <utility>

#include <sluice/runtime/runtime.hpp>

namespace sluice {
namespace detail {

class SLUICE_API ConstantBase {
 protected:
  using Make = std::function<FutureBase(const RuntimeLink&, const ScopeOptions&)>;

  ConstantBase(const Runtime& runtime, std::string_view name, Make make);

  [[nodiscard]] FutureBase copy_on(int device) const;
  void replace_all(Make make);

 private:
  class Copies;

  std::shared_ptr<Copies> copies_;
};

}  // namespace detail

/// A value that each device needs one copy of: a table, a calibration, a template bank. Read it with
/// Context::get, from any stream. Copies of a Constant share everything, and any threads may call at once.
template <class T>
class Constant : private detail::ConstantBase {
 public:
  /// `make` runs once for each device, in a scope of its own, when that device's copy is first needed. Other
  /// threads that need the same copy wait for it to return. It must give the same value each time. If it
  /// fails, the reader that caused the call fails, and the next reader tries again. The Constant keeps
  /// `make`, so whatever the function refers to must last as long as any copy of the Constant.
  Constant(Runtime& runtime, std::string_view name, std::function<T(Context&)> make)
      : ConstantBase{runtime, name, erase(std::move(make))} {}

  /// Returns the device's copy. If there is none yet, this runs `make` on the calling thread, or waits for
  /// the thread that is already running it. An error in `make` goes into the future. Throws if the runtime is
  /// closed or has faulted.
  [[nodiscard]] Future<T> on_device(int device) const { return Future<T>{detail::passkey, copy_on(device)}; }

  /// Scopes that read it from now on get the new value; those that already have keep the old one until their
  /// work ends. Never blocks.
  void replace(std::function<T(Context&)> make) { replace_all(erase(std::move(make))); }

 private:
  static Make erase(std::function<T(Context&)> make) {
    return [make = std::move(make)](const RuntimeLink& runtime, const ScopeOptions& options) {
      return detail::FutureBase{runtime.enqueue(options, make)};
    };
  }
};

}  // namespace sluice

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
  /// `make` runs in a scope of its own on each device that first asks, while other askers wait for it to
  /// return. It must give the same value each time. If it fails, the asker fails and the next one tries
  /// again. It is kept, so what it refers to must last as long as any copy of the Constant.
  Constant(Runtime& runtime, std::string_view name, std::function<T(Context&)> make)
      : ConstantBase{runtime, name, erase(std::move(make))} {}

  /// The device's copy, made now if need be: `make` then runs on this thread, or another's is waited for.
  /// What goes wrong in it goes into the future. Throws if the runtime is closed or has faulted.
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

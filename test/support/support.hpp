#pragma once

#include <atomic>
#include <cstddef>
#include <functional>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <vector>

#include <catch2/catch_test_macros.hpp>

#include <sluice/sluice.hpp>
#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

#include "support/kernels.hpp"

// Use these at the top of a case, since Catch2 takes a skip from inside a CHECK for a failure.
#define NEEDS_SIMULATOR()                                            \
  if (!sluice_sim::active()) SKIP("needs the simulator's controls"); \
  const sluice_sim::ScopedReset reset_faults

#define NEEDS_DEVICES(count) \
  if (sluice::inspect_machine().devices.size() < (count)) SKIP("needs more devices")

#define NEEDS_PROGRAM(name) \
  if (!test::is_installed(name)) SKIP("needs " name)

namespace test {

using Ints = sluice::Buffer<int>;
using sluice::Context;
using sluice::ErrorKind;
using sluice::Future;

/// The elements in each of the helpers' buffers.
inline constexpr std::size_t length = 256;
inline constexpr std::size_t bytes = length * sizeof(int);

Ints filled(Context& ctx, int value);
Ints plus(Context& ctx, const Ints& in, int offset);
Ints sum(Context& ctx, const Ints& a, const Ints& b);
Future<Ints> make(sluice::Runtime& runtime, int value, const sluice::ScopeOptions& options = {});

/// The value of all the elements; throws if they differ.
int value_of(const sluice::HostBuffer<int>& values);
int value_of(sluice::Runtime& runtime, const Future<Ints>& product);

/// Whether allocating, planning or loading a kernel may wait for a held stream: on a GPU, or with
/// --hidden-sync.
bool driver_may_wait();

/// A runtime whose pools start empty. If `driver_may_wait`, the helpers' kernel is loaded on each device, and
/// as soon as a Dam exists the pools are filled with streams and with buffers of `bytes`.
class Runtime : public sluice::Runtime {
 public:
  explicit Runtime(sluice::RuntimeOptions options = {});
  ~Runtime();  // NOLINT(bugprone-derived-method-shadowing-base-method): none is deleted through its base.

  [[nodiscard]] sluice::PoolStats pool(const std::string& name) const;
  /// In device buffers, or pinned ones.
  [[nodiscard]] std::size_t held_bytes(sluice::Space space = sluice::Space::device) const;
};

/// Holds shut any number of streams, from any thread, until it is opened or destroyed.
class Dam {
 public:
  Dam();
  ~Dam();

  cudaStream_t hold(cudaStream_t stream);
  /// Throws if something waited for a held stream until the hold gave up.
  void open();

 private:
  std::mutex mutex_;
  std::vector<std::unique_ptr<sluice_sim::Hold>> holds_;
};

/// The application's own stream.
class OwnStream {
 public:
  OwnStream();
  ~OwnStream();
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  [[nodiscard]] cudaStream_t get() const { return stream_; }

 private:
  cudaStream_t stream_ = nullptr;
};

/// Gathers what reaches the error handler while it lives.
class Reports {
 public:
  Reports();
  ~Reports();
  Reports(const Reports&) = delete;
  Reports& operator=(const Reports&) = delete;

  /// All the messages, a line each.
  [[nodiscard]] std::string text() const;

 private:
  struct Log;

  std::shared_ptr<Log> log_;
  sluice::ErrorHandler previous_;
};

/// Whether a program of this name is on PATH.
bool is_installed(const std::string& program);

/// Waits for something that another thread is about to do. False after a long while.
bool eventually(const std::function<bool()>& condition);

/// The kind of the Error that `action` throws, if it throws one.
std::optional<ErrorKind> kind_of(const std::function<void()>& action);
/// Waits for the work, and gives the kind of its Error, if it has one.
std::optional<ErrorKind> kind_of(const sluice::Status& status);
/// The message of what `action` throws; empty if it does not.
std::string message_of(const std::function<void()>& action);

inline bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

}  // namespace test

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

#define NEEDS_SIMULATOR()                                            \
  if (!sluice_sim::active()) SKIP("needs the simulator's controls"); \
  const sluice_sim::ScopedReset reset_faults

#define NEEDS_DEVICES(count) \
  if (sluice::inspect_machine().devices.size() < (count)) SKIP("needs more devices")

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

/// A runtime whose kernel is loaded on each device, as a GPU needs before a stream is held. Its pools are
/// empty.
class Runtime : public sluice::Runtime {
 public:
  explicit Runtime(sluice::RuntimeOptions options = {});

  [[nodiscard]] sluice::PoolStats pool(const std::string& name) const;
  /// In device buffers, or pinned ones.
  [[nodiscard]] std::size_t held_bytes(sluice::Space space = sluice::Space::device) const;
};

/// Holds shut any number of streams, from any thread, until it is opened or destroyed.
class Dam {
 public:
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

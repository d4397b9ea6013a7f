#pragma once

#include <atomic>
#include <chrono>
#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <string_view>

#include <sluice/sluice.hpp>
#include <sluice_sim/control.hpp>
#include <sluice_sim/hold.hpp>

/// Fails the running case unless the condition holds, and goes on. Any thread may use it.
#define EXPECT(...) released::expect(static_cast<bool>(__VA_ARGS__), #__VA_ARGS__, __FILE__, __LINE__)

/// Defines a case, which `main` runs.
#define CASE(name)                               \
  void name();                                   \
  const released::Case name##_case{#name, name}; \
  void name()

namespace released {

using sluice::Context;
using sluice::ErrorKind;
using sluice::Future;
using Bytes = sluice::Buffer<unsigned char>;
using HostBytes = sluice::HostBuffer<unsigned char>;

/// The size of the buffers that these helpers make.
inline constexpr std::size_t length = 1024;
/// Longer than anything takes, even on a loaded machine.
inline constexpr std::chrono::seconds patience{20};
/// Long enough for something to happen that should not.
inline constexpr std::chrono::milliseconds moment{30};

struct Case {
  Case(const char* name, void (*run)());
};

/// Thrown by a case that this machine cannot run.
struct Skipped {
  const char* why;
};

void expect(bool holds, const char* condition, const char* file, int line);
bool contains(std::string_view text, std::string_view part);
/// Waits for what another thread is about to do, and gives false if it does not.
bool eventually(const std::function<bool()>& condition);
/// The kind of the Error that `action` throws, if it throws one.
std::optional<ErrorKind> kind_of(const std::function<void()>& action);

void set_bytes(Context& ctx, void* data, int value);
void copy_bytes(Context& ctx, const void* from, void* to);
Bytes filled(Context& ctx, int value);
Future<Bytes> make(sluice::Runtime& runtime, int value, const sluice::ScopeOptions& options = {});
/// The value of all the bytes, or -1 if they differ.
int value_of(const HostBytes& bytes);
int value_of(sluice::Runtime& runtime, const Future<Bytes>& product);

/// Loads and allocates ahead of time, since a driver may wait for a shut stream to do either.
void warm_up(sluice::Runtime& runtime);

/// Keeps one stream shut until it is opened or destroyed. One thread may shut it, and another open it.
class Gate {
 public:
  void shut(cudaStream_t stream);
  [[nodiscard]] bool is_shut() const { return shut_; }
  /// Fails the case if something waited for the stream until the gate gave up.
  void open();

 private:
  std::unique_ptr<sluice_sim::Hold> hold_;
  std::atomic<bool> shut_{false};
};

/// The application's own stream.
struct OwnStream {
  OwnStream();
  ~OwnStream();
  OwnStream(const OwnStream&) = delete;
  OwnStream& operator=(const OwnStream&) = delete;

  cudaStream_t handle = nullptr;
};

/// Sets an environment variable, or unsets it for a null value, until the end of the block.
class Variable {
 public:
  Variable(const char* name, const char* value);
  ~Variable();
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> before_;
};

/// An empty folder that lasts until the end of the block.
struct Folder {
  Folder();
  ~Folder();
  Folder(const Folder&) = delete;
  Folder& operator=(const Folder&) = delete;

  std::string path;
};

std::string read_file(const std::string& path);
void write_file(const std::string& path, std::string_view text);

}  // namespace released

#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <string>

#include <cuda_runtime_api.h>

// What the server and its plug-ins agree on. The server knows nothing of Sluice.

struct Request {
  std::uint64_t id;
  std::shared_ptr<float> values;  ///< On the device, and filled by work that is queued on `stream`.
  std::size_t count;
  cudaStream_t stream;
};

class Server {
 public:
  virtual ~Server() = default;

  /// Device memory, or null. Any thread may call these two.
  virtual void* allocate(std::size_t bytes) = 0;
  virtual void deallocate(void* data) = 0;

  /// The stream on which `reply` queues its read of `values`.
  virtual cudaStream_t reply_stream() = 0;
  virtual void reply(std::uint64_t id, const float* values, std::size_t count) = 0;
  virtual void refuse(std::uint64_t id, const std::string& why) = 0;
};

/// Called on the event loop's thread, which it must never make wait for the device.
class Plugin {
 public:
  virtual ~Plugin() = default;

  virtual void submit(const Request& request) = 0;
  /// The loop calls `on_readable` whenever this descriptor is.
  [[nodiscard]] virtual int fd() const = 0;
  virtual void on_readable() = 0;
};

/// The one symbol that a plug-in exports. The caller owns what it gives.
extern "C" [[gnu::visibility("default")]] Plugin* create_plugin(Server& server);

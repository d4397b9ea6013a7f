// A small server that owns its streams, its device memory and an epoll loop, and does not link Sluice. It
// loads the plug-in named on its command line, sends it requests, checks the replies and unloads it.

#include <array>
#include <atomic>
#include <cstdlib>
#include <iostream>
#include <stdexcept>

#include <dlfcn.h>
#include <sys/epoll.h>
#include <unistd.h>

#include "plugin_api.hpp"

namespace {

constexpr std::size_t requests = 20;
constexpr std::size_t empty_request = 7;
constexpr std::size_t length = 100;

void require(bool ok, const char* what) {
  if (!ok) throw std::runtime_error{what};
}

void check(cudaError_t code) { require(code == cudaSuccess, cudaGetErrorString(code)); }

/// Stands in for the network: pinned memory that requests come from and replies go to.
struct Wire {
  using Message = std::array<float, length>;
  std::array<Message, requests> in;
  std::array<Message, requests> out;
};

class SmallServer final : public Server {
 public:
  SmallServer() {
    check(cudaStreamCreateWithFlags(&receiving_, cudaStreamNonBlocking));
    check(cudaStreamCreateWithFlags(&replying_, cudaStreamNonBlocking));
    check(cudaHostAlloc(reinterpret_cast<void**>(&wire_), sizeof(Wire), cudaHostAllocDefault));
    *wire_ = {};
  }
  ~SmallServer() override {
    cudaFreeHost(wire_);
    cudaStreamDestroy(replying_);
    cudaStreamDestroy(receiving_);
  }

  void* allocate(std::size_t bytes) override {
    void* data = nullptr;
    if (cudaMalloc(&data, bytes) == cudaSuccess) ++allocations_;
    return data;
  }
  void deallocate(void* data) override {
    if (data != nullptr && cudaFree(data) == cudaSuccess) --allocations_;
  }

  cudaStream_t reply_stream() override { return replying_; }
  void reply(std::uint64_t id, const float* values, std::size_t count) override {
    check(cudaMemcpyAsync(wire_->out.at(id).data(), values, count * sizeof(float), cudaMemcpyDefault,
                          replying_));
    ++replies_;
  }
  void refuse(std::uint64_t id, const std::string& why) override {
    std::cout << "request " << id << " was refused: " << why << '\n';
    ++refusals_;
  }

  /// The event loop. A real one would watch its sockets too.
  void serve(Plugin& plugin) {
    const int epoll = epoll_create1(EPOLL_CLOEXEC);
    epoll_event event{.events = EPOLLIN, .data = {}};
    require(epoll_ctl(epoll, EPOLL_CTL_ADD, plugin.fd(), &event) == 0, "cannot watch the plug-in");
    std::size_t received = 0;
    while (replies_ + refusals_ < requests) {
      if (received < requests) plugin.submit(receive(received++));
      if (epoll_wait(epoll, &event, 1, received < requests ? 0 : -1) == 1) plugin.on_readable();
    }
    close(epoll);
  }

  void verify() const {
    check(cudaStreamSynchronize(replying_));
    for (std::size_t id = 0; id < requests; ++id) {
      for (std::size_t i = 0; i < length && id != empty_request; ++i) {
        require(wire_->out[id][i] == wire_->in[id][i] * wire_->in[id][i], "a reply is wrong");
      }
    }
    require(refusals_ == 1, "only the empty request should be refused");
    require(allocations_ == 0, "the plug-in did not give all its memory back");
    std::cout << replies_ << " replies are right, and all memory is back\n";
  }

 private:
  Request receive(std::size_t id) {
    Wire::Message& message = wire_->in[id];
    for (std::size_t i = 0; i < length; ++i) message[i] = static_cast<float>(id + i);
    const std::shared_ptr<float> values{static_cast<float*>(allocate(sizeof message)),
                                        [this](float* data) { deallocate(data); }};
    check(cudaMemcpyAsync(values.get(), message.data(), sizeof message, cudaMemcpyDefault, receiving_));
    return {.id = id, .values = values, .count = id == empty_request ? 0 : length, .stream = receiving_};
  }

  cudaStream_t receiving_ = nullptr;
  cudaStream_t replying_ = nullptr;
  Wire* wire_ = nullptr;
  std::atomic<int> allocations_ = 0;
  std::size_t replies_ = 0;
  std::size_t refusals_ = 0;
};

}  // namespace

int main(int argc, char** argv) try {
  require(argc == 2, "usage: server PLUGIN");
  SmallServer server;

  void* const library = dlopen(argv[1], RTLD_NOW | RTLD_LOCAL);
  if (library == nullptr) throw std::runtime_error{dlerror()};
  auto* const create = reinterpret_cast<decltype(&create_plugin)>(dlsym(library, "create_plugin"));
  require(create != nullptr, "that library is not a plug-in");

  std::unique_ptr<Plugin> plugin{create(server)};
  server.serve(*plugin);
  plugin.reset();
  dlclose(library);

  server.verify();
  return EXIT_SUCCESS;
} catch (const std::exception& error) {
  std::cerr << "server: " << error.what() << '\n';
  return EXIT_FAILURE;
}

// A plug-in that squares the numbers it is sent, on the server's streams and in the server's memory.

#include <map>
#include <stdexcept>

#include <sluice/sluice.hpp>

#include "plugin_api.hpp"

namespace {

using Values = sluice::Buffer<float>;

__global__ void square(const float* in, float* out, std::size_t count) {
  const std::size_t i = (std::size_t{blockIdx.x} * blockDim.x) + threadIdx.x;
  if (i < count) out[i] = in[i] * in[i];
}

class ServerAllocator final : public sluice::Allocator {
 public:
  explicit ServerAllocator(Server& server) : server_{server} {}

  void* allocate(int /*device*/, std::size_t bytes, cudaStream_t /*stream*/) override {
    return server_.allocate(bytes);
  }
  void deallocate(int /*device*/, void* data, std::size_t /*bytes*/) override { server_.deallocate(data); }

 private:
  Server& server_;
};

class Squares final : public Plugin {
 public:
  explicit Squares(Server& server)
      : server_{server}, runtime_{{.allocator = std::make_shared<ServerAllocator>(server)}} {}

  void submit(const Request& request) override {
    // This scope runs on the server's stream, so the product is ordered after the work that fills it.
    const auto input =
        runtime_.enqueue({.name = "adopt", .stream = request.stream}, [&](sluice::Context& ctx) {
          return ctx.adopt(request.values.get(), request.count, [owner = request.values](float*) {});
        });

    // This one gets a stream of Sluice's, and leaves the server's free for the next request.
    const auto output = runtime_.enqueue({.name = "square"}, [&](sluice::Context& ctx) {
      const Values& in = ctx.get(input);
      if (in.empty()) throw std::invalid_argument{"the request is empty"};
      Values out = ctx.allocate<float>(in.size());
      const auto blocks = static_cast<unsigned>((in.size() + 255) / 256);
      square<<<blocks, 256, 0, ctx.stream()>>>(in.data(), out.data(), in.size());
      return out;
    });

    pending_.emplace(request.id, output);
    completions_.add(output.status(), request.id);
  }

  [[nodiscard]] int fd() const override { return completions_.fd(); }

  void on_readable() override {
    while (const auto done = completions_.try_pop()) {
      const sluice::Future<Values> output = std::move(pending_.extract(done->tag).mapped());
      if (done->status.failed()) {
        server_.refuse(done->tag, done->status.message());
        continue;
      }
      // The server only queues its read. The hand-off keeps the memory until that has run.
      const sluice::Handoff values{runtime_, output, server_.reply_stream()};
      server_.reply(done->tag, values->data(), values->size());
    }
  }

 private:
  Server& server_;
  sluice::Runtime runtime_;  // Its destructor waits for the work, and gives the server all its memory back.
  sluice::CompletionQueue completions_;
  std::map<std::uint64_t, sluice::Future<Values>> pending_;
};

}  // namespace

Plugin* create_plugin(Server& server) { return new Squares{server}; }

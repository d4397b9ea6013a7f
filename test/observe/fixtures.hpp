#pragma once

#include <cstdlib>
#include <optional>
#include <stdexcept>
#include <string>
#include <utility>

#include "support/producers.hpp"

namespace test {

/// Sets an environment variable while it lives.
class Variable {
 public:
  Variable(const char* name, const char* value) : name_{name} {
    if (const char* const old = std::getenv(name)) old_ = old;
    setenv(name, value, 1);
  }
  ~Variable() { old_ ? setenv(name_, old_->c_str(), 1) : unsetenv(name_); }
  Variable(const Variable&) = delete;
  Variable& operator=(const Variable&) = delete;

 private:
  const char* name_;
  std::optional<std::string> old_;
};

/// "top" feeds "left" and "right", which "join" sums for "read join". "right" throws in frame `failing`.
inline IntGraph diamond(std::optional<std::uint64_t> failing = {}) {
  IntGraph graph;
  graph.source("top");
  graph.offset("left", "top", 1);
  graph.node("right", {"top"}, [failing](ProduceContext& ctx, const Wires& wires) {
    Ints out = plus(ctx, ctx.get(wires.in[0]), 2);
    if (ctx.frame() == failing) throw std::runtime_error{"not this frame"};
    return out;
  });
  graph.node("join", {"left", "right"}, [](ProduceContext& ctx, const Wires& wires) {
    const Ints& left = ctx.get(wires.in[0]);
    return sum(ctx, left, ctx.get(wires.in[1]));
  });
  static_cast<void>(graph.read_back("join"));
  return graph;
}

/// Gives how many frames failed.
inline int run_frames(sluice::Runtime& runtime, IntGraph graph, int frames) {
  IntPipeline pipeline{runtime, std::move(graph)};
  int next = 0;
  int failed = 0;
  pipeline.run([&] { return next < frames ? std::optional{next++} : std::nullopt; },
               [&](std::uint64_t /*index*/, const Future<sluice::Frame>& frame) {
                 if (frame.status().error()) ++failed;
               });
  return failed;
}

}  // namespace test

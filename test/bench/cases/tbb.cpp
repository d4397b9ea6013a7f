#include <deque>

#include <tbb/flow_graph.h>
#include <tbb/task_arena.h>

#include "cases/workload.hpp"

namespace bench {
namespace {

class TbbChain final : public Workload {
 public:
  TbbChain() : Workload{chain_length} {
    arena_.execute([this] { graph_.reset(); });  // Ties the graph to the arena, and so to this one thread.
    for (std::size_t i = 0; i < chain_length; ++i) {
      nodes_.emplace_back(graph_, tbb::flow::serial, [this](Value value) { return last_ = value + 1; });
      if (i > 0) tbb::flow::make_edge(nodes_[i - 1], nodes_[i]);
    }
  }

  void run(std::size_t rounds) override {
    arena_.execute([&] {
      for (Value round = 0; round < rounds; ++round) {
        nodes_.front().try_put(round);
        graph_.wait_for_all();
        expect(last_, round + chain_length);
      }
    });
  }

 private:
  tbb::task_arena arena_{1};
  tbb::flow::graph graph_;
  std::deque<tbb::flow::function_node<Value, Value>> nodes_;
  Value last_ = 0;
};

}  // namespace

std::unique_ptr<Workload> tbb_chain() { return std::make_unique<TbbChain>(); }

}  // namespace bench

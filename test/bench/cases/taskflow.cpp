#include <taskflow/taskflow.hpp>

#include "cases/workload.hpp"

namespace bench {
namespace {

class TaskflowChain final : public Workload {
 public:
  TaskflowChain() : Workload{chain_length} {
    tf::Task previous;
    for (std::size_t i = 0; i < chain_length; ++i) {
      tf::Task task = flow_.emplace([this] { ++value_; });
      if (i > 0) previous.precede(task);
      previous = task;
    }
  }

  void run(std::size_t rounds) override {
    value_ = 0;
    executor_.run_n(flow_, rounds).get();
    expect(value_, rounds * chain_length);
  }

 private:
  tf::Taskflow flow_;
  tf::Executor executor_{1};
  Value value_ = 0;
};

}  // namespace

std::unique_ptr<Workload> taskflow_chain() { return std::make_unique<TaskflowChain>(); }

}  // namespace bench

#include <utility>

#include <sluice/pipeline/pipeline.hpp>

#include "pipeline/engine.hpp"
#include "pipeline/pump.hpp"

namespace sluice::detail {

PipelineBase::PipelineBase(Runtime& runtime, Graph graph, const PipelineOptions& options,
                           const ValueType& input) {
  const std::optional<PortSpec>& declared = graph.spec(passkey).input;
  if (!declared) {
    raise(ErrorKind::invalid_graph, "the graph has no input: name it with graph.input<{}>", type_name(input));
  }
  if (*declared->type->info != *input.info) {
    raise(ErrorKind::invalid_graph, "the pipeline takes {}, but the graph's input '{}' is {}",
          type_name(input), declared->product, type_name(*declared->type));
  }
  engine_ = std::make_shared<Engine>(runtime, std::move(graph), options);
  engine_->state().attach(engine_);
  Joints::connect_senders(*engine_);
}

PipelineBase::~PipelineBase() {
  if (!process_running()) {
    leak(std::move(engine_));
    return;
  }
  Joints* const joints = engine_->joints();
  if (joints != nullptr) joints->shut();
  if (engine_->in_use_here()) return;
  or_report([&] {
    engine_->drain();
    if (joints != nullptr) joints->close();
    engine_->dismantle();
  });
}

void PipelineBase::drain() { engine_->drain(); }

std::vector<ReplayStats> PipelineBase::replay_stats() const { return engine_->replay_stats(); }

void PipelineBase::cancel() { engine_->cancel(); }

std::vector<Future<Frame>> PipelineBase::flush() {
  std::vector<Future<Frame>> frames;
  frames.reserve(engine_->wiring().flush_frames);
  for (std::size_t round = 1; round <= engine_->wiring().flush_frames; ++round) {
    frames.emplace_back(passkey, FutureBase{engine_->submit(nullptr, true, round)});
  }
  return frames;
}

std::string PipelineBase::graphviz() const { return engine_->graph().graphviz(); }

Future<Frame> PipelineBase::push(void* input, bool wait) {
  return Future<Frame>{passkey, FutureBase{engine_->submit(input, wait)}};
}

void PipelineBase::pump(const std::function<void*()>& next, const Sink& sink, Order order) {
  if (!sink) raise(ErrorKind::invalid_argument, "Pipeline::run needs a sink");
  run_source(*engine_, next, sink, order);
}

}  // namespace sluice::detail

#include "pipeline/stretch_capture.hpp"

#include <algorithm>
#include <map>
#include <optional>
#include <set>
#include <utility>

#include "runtime/capture.hpp"
#include "runtime/graph_nodes.hpp"

namespace sluice::detail {
namespace {

/// A slot that the capture uses in place of the frame's.
struct StandIn {
  StandIn() = default;
  StandIn(const StandIn&) = delete;
  StandIn& operator=(const StandIn&) = delete;
  ~StandIn() {
    clear();
    if (slot.value != nullptr) ::operator delete(slot.value, std::align_val_t{slot.type->alignment});
  }

  void clear() noexcept {
    if (std::exchange(slot.constructed, false) && slot.counted()) slot.type->destroy(slot.value);
  }

  Slot slot;
  Origin origin;  ///< It has only a device.
};

/// One pass over a stretch's producers, under capture.
class StretchCapture {
 public:
  StretchCapture(const StretchParts& parts, int device, const Capture::Settings& settings,
                 CudaSection& section)
      : parts_{parts},
        work_{new RecordedWork{parts.runtime, parts.name, device}},
        capture_{*work_, section, settings} {
    work_->make_expendable();
    for (const StretchPlan::Member& member : parts.plan.members) {
      for (const std::size_t product : parts.wiring.nodes[member.node].products) add_user(product);
    }
    for (const std::size_t product : parts.plan.outputs) add_user(product);
  }

  [[nodiscard]] const Slot& slot(std::size_t product) const { return stand_ins_.at(product).slot; }
  [[nodiscard]] const RecordedMemory& memory() const noexcept { return work_->memory(); }

  /// Captures one member. In the checking mode, it gives the signatures of that member's nodes.
  std::vector<std::string> run(std::size_t place) {
    const StretchPlan::Member& member = parts_.plan.members[place];
    Step& step = parts_.steps[member.node];
    const std::vector<std::size_t>& products = parts_.wiring.nodes[member.node].products;
    const int device = capture_.run_part(step.scope(), member.after, [&] {
      if (place == 0) stage_inputs();
      produce(step, products);
    });
    for (const std::size_t product : products) {
      if (product != Wiring::none && parts_.wiring.products[product].maker == member.node)
        stand_ins_.at(product).origin.device = device;
    }
    std::vector<std::string> signatures;
    if (!parts_.checking) return signatures;
    for (cudaGraphNode_t node : nodes_of(capture_.graph())) {
      if (known_nodes_.insert(node).second) signatures.push_back(signature_of(node));
    }
    std::ranges::sort(signatures);
    return signatures;
  }

  /// Captures all the members, and gives the signatures of each.
  std::vector<std::vector<std::string>> run_all() {
    std::vector<std::vector<std::string>> signatures(parts_.plan.members.size());
    for (std::size_t place = 0; place < signatures.size(); ++place) signatures[place] = run(place);
    return signatures;
  }

  void end() { capture_.end(); }

  void finish(Replay& replay) {
    capture_.finish();
    replay.work = work_;
    replay.staged_inputs = std::move(staged_inputs_);
  }

 private:
  void add_user(std::size_t product) {
    Slot& stand_in = stand_ins_[product].slot;
    if (stand_in.users_to_run++ > 0 || product == Wiring::none) return;
    const PortSpec& port = *parts_.wiring.products[product].port;
    stand_in.type = port.type;
    stand_in.name = port.product;
    stand_in.origin = &stand_ins_[product].origin;
    stand_in.value = ::operator new(port.type->size, std::align_val_t{port.type->alignment});
  }

  // An input's address changes from frame to frame, so the work reads a copy whose address does not.
  void stage_inputs() {
    for (std::size_t i = 0; i < parts_.inputs.size(); ++i) {
      const Slot& real = *parts_.inputs[i];
      const Storage* const memory = storage_in(real);
      Storage staged = memory != nullptr ? allocate(memory->bytes()) : Storage{};
      staged_inputs_.push_back(staged.data());
      if (real.state != Slot::State::present) continue;
      Slot& stand_in = stand_ins_.at(parts_.plan.inputs[i]).slot;
      real.type->replay->copy(stand_in.value, real.value, std::move(staged));
      stand_in.constructed = true;
      stand_in.state = Slot::State::present;
      stand_ins_.at(parts_.plan.inputs[i]).origin.device = real.origin->device;
    }
  }

  // It goes round the member's scope, which would settle on a device.
  Storage allocate(std::size_t bytes) {
    if (bytes == 0) return {{}, nullptr, 0, capture_.device()};
    Block& block = capture_.allocate(Space::device, bytes, parts_.account);
    return {Ref<Counted>{&block}, block.data, bytes, capture_.device()};
  }

  void produce(Step& step, const std::vector<std::size_t>& products) {
    std::vector<Slot*> ports;
    for (const std::size_t product : products) {
      Slot* const port = ports.emplace_back(&stand_ins_.at(product).slot);
      const Storage* const memory = storage_in(*port);
      if (memory != nullptr && memory->block() != nullptr) capture_.keep(*block_of(*memory));
    }
    step.produce_into(ports);
    for (const std::size_t product : products) {
      if (StandIn& used = stand_ins_.at(product); --used.slot.users_to_run == 0) used.clear();
    }
    capture_.recycle(nullptr);
  }

  const StretchParts& parts_;
  Ref<RecordedWork> work_;
  std::map<std::size_t, StandIn> stand_ins_;  // By product. They outlast the capture.
  std::vector<void*> staged_inputs_;
  std::set<cudaGraphNode_t> known_nodes_;
  Capture capture_;
};

void add_output(Replay& replay, const Slot& output, bool copied) {
  const Storage* const memory = storage_in(output);
  ProductCopy& kept = replay.outputs.emplace_back();
  replay.made_on_device.push_back(output.origin->device != Origin::no_device);
  if (output.state != Slot::State::present) return;
  kept = {*output.type, output.value, memory != nullptr ? *memory : Storage{}};
  // Memory that the work did not allocate, such as a constant's, is passed on as it would be eagerly.
  if (memory == nullptr || !replay.work->memory().owns(block_of(*memory))) return;
  // Its readers would not be ordered after the copy of the input that it is a view of.
  if (!replay.made_on_device.back())
    raise(ErrorKind::invalid_use, "'{}' is device memory, but its maker runs on no device", output.name);
  const auto holds_it = [&](const Replay::Result& result) { return result.whole.block() == memory->block(); };
  auto result = std::ranges::find_if(replay.results, holds_it);
  // The work has one reference, the result another, and each output one more.
  if (result == replay.results.end()) result = replay.results.insert(result, {memory->whole(), false, 2});
  result->copied = result->copied || copied;
  ++result->idle_references;
}

/// The bytes of all the pinned memory that the work allocated, where uploads are staged.
std::string pinned_bytes(const RecordedWork& work) {
  std::string bytes;
  for (const auto& [block, size] : work.memory().allocations()) {
    if (!block->pool().location()) bytes.append(reinterpret_cast<const char*>(block->data), size);
  }
  return bytes;
}

bool is_same_output(const ProductCopy& recorded, const Slot& now) {
  if (!recorded.matches(now)) return false;
  const Storage* const memory = storage_in(now);
  return memory == nullptr || memory->block() == storage_in(*now.type, recorded.get())->block();
}

}  // namespace

void Step::produce_into(std::vector<Slot*>& ports) {
  for (std::size_t i = 0; i < ports.size(); ++i) {
    const bool required = !node_.ports[i].is_output() && node_.ports[i].kind != PortKind::optional_in;
    if (required && ports[i]->state != Slot::State::present) return;
  }
  ports_.swap(ports);
  const std::exception_ptr error = caught([this] {
    ProduceContext context{passkey, scope_, *this};
    producer_.run_produce(context, nullptr);
  });
  ports_.swap(ports);
  if (error) std::rethrow_exception(error);
  for (std::size_t i = 0; i < ports.size(); ++i) {
    if (ports[i]->state == Slot::State::staged) {
      ports[i]->state = Slot::State::present;
    } else if (node_.ports[i].kind == PortKind::out) {
      raise(ErrorKind::invalid_use, "'{}' returned without putting '{}'", node_.name, ports[i]->name);
    }
  }
}

std::shared_ptr<const Replay> record_stretch(const StretchParts& parts, int device, bool copy_outputs,
                                             CudaSection& section) {
  SharedBlocks* const shared = &parts.chain->temporaries;
  // Other threads cannot use the default stream during this capture, so it is made only until it succeeds.
  if (parts.checking && !parts.plan.probed) {
    StretchCapture{parts, device, {.bars_default_stream = true, .shared = shared}, section}.run_all();
    parts.plan.probed = true;
  }
  auto replay = std::make_shared<Replay>();
  Capture::Settings settings{.will_be_repeated = parts.checking, .shared = shared};
  std::optional<StretchCapture> capture{std::in_place, parts, device, settings, section};
  replay->signatures = capture->run_all();
  // An output must neither be overwritten by another stretch nor keep a large temporary. Only a capture shows
  // which allocations become outputs, so it takes a second one to set them apart.
  if (capture->memory().has_misplaced()) {
    settings.set_apart = capture->memory().lasting();
    capture->end();
    replay->signatures = capture.emplace(parts, device, settings, section).run_all();
    if (capture->memory().has_misplaced())
      raise(ErrorKind::invalid_use, "the producers did not allocate the same buffers in each call");
  }
  capture->finish(*replay);
  for (const std::size_t product : parts.plan.outputs) {
    // What the frame keeps, or another producer takes, is likely to outlast the frame.
    const Wiring::Product& output = parts.wiring.products[product];
    add_output(*replay, capture->slot(product), copy_outputs || output.kept || output.taker != Wiring::none);
  }
  return replay;
}

std::size_t find_changed_member(const StretchParts& parts, const Replay& replay, CudaSection& section) {
  const StretchPlan& plan = parts.plan;
  const std::string uploads = pinned_bytes(*replay.work);
  StretchCapture capture{parts, replay.work->device(), {.repeats = replay.work.get()}, section};
  for (std::size_t place = 0; place < plan.members.size(); ++place) {
    if (capture.run(place) != replay.signatures[place] || pinned_bytes(*replay.work) != uploads) return place;
    for (std::size_t i = 0; i < plan.outputs.size(); ++i) {
      const bool made_here = parts.wiring.products[plan.outputs[i]].maker == plan.members[place].node;
      if (made_here && !is_same_output(replay.outputs[i], capture.slot(plan.outputs[i]))) return place;
    }
  }
  return Wiring::none;
}

}  // namespace sluice::detail

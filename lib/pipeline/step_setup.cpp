#include <algorithm>

#include "pipeline/lane.hpp"
#include "pipeline/step.hpp"

namespace sluice::detail {
namespace {

std::unique_ptr<Producer> make_another(const Node& first) {
  Node other;
  other.id = first.id;
  other.name = first.name;
  Ports ports{passkey, other};
  std::unique_ptr<Producer> producer = first.make(ports);
  if (other.ports != first.declared_ports) {
    raise(ErrorKind::invalid_graph, "the instances of '{}' declare different ports", first.name);
  }
  return producer;
}

Placement place(const Stage& stage, const Lane& lane) {
  const ProducerOptions& options = stage.node->options;
  return {.device = options.device.value_or(Origin::no_device),
          .default_device = lane.device(),
          .priority = options.priority,
          .inherit = options.inherit && !options.fixed_stream,
          .fixed = options.fixed_stream ? &stage.fixed_streams : nullptr,
          // A sender takes turns on the host only.
          .after = stage.turnstile && stage.outlet == nullptr ? &stage.turnstile->previous : nullptr};
}

}  // namespace

// A lane producer needs no ordering after its previous call, whose frame had ended before this one began.
Step::Step(Lane& lane, const Stage& stage, Slot& acquired)
    : lane_{lane},
      node_{*stage.node},
      own_producer_{node_.kind == ProducerKind::lane && lane.index() > 0 ? make_another(node_) : nullptr},
      producer_{own_producer_ ? *own_producer_ : *node_.producer},
      stage_{stage},
      turnstile_{stage.turnstile.get()},
      outlet_{stage.outlet},
      acquired_{acquired},
      scope_{
          lane.state(), {*this, lane, node_.name, stage.account, &lane.memory_user()}, place(stage, lane)} {}

void Step::use_slot(Slot& slot) {
  slot.users.push_back(&origin());
  if (!slot.counted()) return;
  counted_.push_back(&slot);
  if (!slot.lasts_the_frame()) held_.push_back(&slot);
  ends_a_destructor_wait_ = ends_a_destructor_wait_ || (!slot.kept && !slot.type->passive);
}

StreamingPorts& Step::streaming() {
  if (!streaming_) streaming_ = std::make_unique<StreamingPorts>(*this, scope_);
  return *streaming_;
}

void Step::connect(const Wiring& wiring, std::size_t index, std::deque<Step>& steps, std::span<Slot> slots) {
  const Wiring::Links& links = wiring.nodes[index];
  predecessors_to_run_ = predecessors_ = links.predecessors;
  for (const std::size_t successor : links.successors) successors_.push_back(&steps[successor]);
  flush_round_ = links.serial_depth;
  use_slot(acquired_);
  for (std::size_t i = 0; i < links.products.size(); ++i) {
    const PortSpec& port = node_.ports[i];
    if (links.products[i] == Wiring::none) {
      ports_.push_back(&slots.back());
      continue;
    }
    const Wiring::Product& product = wiring.products[links.products[i]];
    Slot* slot = &slots[links.products[i]];
    if (port.kind == PortKind::previous) slot = &streaming().add_previous(*slot, *stage_.delay_lines[i]);
    ports_.push_back(slot);
    use_slot(*slot);
    if (slot->carried || port.kind == PortKind::on_host) streaming().add(port, *slot);
    if (port.is_output()) {
      outputs_.push_back({slot, port.kind == PortKind::out});
      ending_.reserve = ending_.reserve || !product.readers.empty();
      ending_.record = ending_.record || slot->carried || product.read_on_host;
    } else if (port.kind != PortKind::previous && !slot->parameter) {
      inputs_.push_back({slot, port.kind != PortKind::optional_in});
    }
  }

  // A single successor either takes the stream over, or can still have an event recorded at this very place.
  const bool has_one_successor =
      !successors_.empty() && std::ranges::count(successors_, successors_.front()) == std::ssize(successors_);
  ending_.record = ending_.record || !has_one_successor || turnstile_ != nullptr || ends_a_destructor_wait_;
}

}  // namespace sluice::detail

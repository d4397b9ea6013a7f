#include "pipeline/lane.hpp"
#include "pipeline/step.hpp"

namespace sluice::detail {
namespace {

std::unique_ptr<Producer> make_another(const Node& first) {
  Node other;
  other.id = first.id;
  other.name = first.name;
  Ports ports{other};
  std::unique_ptr<Producer> producer = first.make(ports);
  if (other.ports != first.ports) {
    raise(ErrorKind::invalid_graph, "the instances of '{}' declare different ports", first.name);
  }
  return producer;
}

}  // namespace

void Step::set_up(Lane& lane, const Stage& stage, void* acquired) {
  const Node& node = *stage.node;
  lane_ = &lane;
  core_ = &lane.core();
  node_ = &node;
  id_ = node.id;
  synchronizing_ = node.kind == ProducerKind::synchronizing;
  acquired_ = acquired;
  if (node.kind == ProducerKind::lane) {
    if (lane.index() > 0) own_producer_ = make_another(node);
    previous_ = &own_previous_;
  }
  producer_ = own_producer_ ? own_producer_.get() : node.producer.get();
  turnstile_ = stage.turnstile.get();
  if (turnstile_ != nullptr) previous_ = &turnstile_->previous;
  placement_ = {.name = node.name,
                .account = stage.account,
                .device = node.options.device.value_or(Origin::no_device),
                .default_device = lane.device(),
                .priority = node.options.priority,
                .inherit = node.options.inherit && !node.options.fixed_stream,
                .fixed = node.options.fixed_stream ? &stage.fixed_streams : nullptr,
                .after = previous_};
}

void Step::connect(const Wiring& wiring, std::size_t index, std::span<Step> steps, std::span<Slot> slots) {
  const Wiring::Links& links = wiring.nodes[index];
  waiting_ = predecessors_ = links.predecessors;
  for (const std::size_t successor : links.successors) successors_.push_back(&steps[successor]);
  for (std::size_t i = 0; i < links.products.size(); ++i) {
    const PortSpec& port = node_->ports[i];
    if (links.products[i] == Wiring::none) {
      ports_.push_back(&slots.back());  // The spare, which is always absent.
      continue;
    }
    const Wiring::Product& product = wiring.products[links.products[i]];
    Slot* const slot = ports_.emplace_back(&slots[links.products[i]]);
    if (slot->counted()) counted_.push_back(slot);
    if (port.is_output()) {
      outputs_.push_back({slot, port.kind == PortKind::out});
      has_readers_ |= !product.readers.empty();
    } else {
      inputs_.push_back({slot, port.kind != PortKind::optional_in});
    }
    if (port.kind != PortKind::in_place) continue;
    for (const std::size_t reader : product.readers) {
      if (reader != index) earlier_readers_.emplace_back(slot, &steps[reader]);
    }
  }
}

}  // namespace sluice::detail

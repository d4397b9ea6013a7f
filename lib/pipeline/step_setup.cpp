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

Placement place(const Stage& stage, const Lane& lane, const Mark* previous) {
  const ProducerOptions& options = stage.node->options;
  return {.device = options.device.value_or(Origin::no_device),
          .default_device = lane.device(),
          .priority = options.priority,
          .inherit = options.inherit && !options.fixed_stream,
          .fixed = options.fixed_stream ? &stage.fixed_streams : nullptr,
          .after = previous};
}

}  // namespace

Step::Step(Lane& lane, const Stage& stage, void* acquired)
    : lane_{&lane},
      node_{stage.node},
      own_producer_{node_->kind == ProducerKind::lane && lane.index() > 0 ? make_another(*node_) : nullptr},
      producer_{own_producer_ ? own_producer_.get() : node_->producer.get()},
      turnstile_{stage.turnstile.get()},
      previous_{turnstile_ != nullptr               ? &turnstile_->previous
                : node_->kind == ProducerKind::lane ? &own_previous_
                                                    : nullptr},
      scope_{lane.core(), *this, node_->name, place(stage, lane, previous_), stage.account},
      id_{node_->id},
      synchronizing_{node_->kind == ProducerKind::synchronizing},
      observed_{lane.core().observer() != nullptr},
      simple_{node_->kind == ProducerKind::global && !observed_},
      acquired_{acquired} {
  group = &lane;
}

void Step::connect(const Wiring& wiring, std::size_t index, std::deque<Step>& steps, std::span<Slot> slots) {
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
  quiet = counted_.empty();
}

}  // namespace sluice::detail

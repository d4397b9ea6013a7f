#include "pipeline/wiring.hpp"

#include <algorithm>
#include <string_view>
#include <unordered_map>

#include "core/raise.hpp"

namespace sluice::detail {
namespace {

constexpr std::size_t none = Wiring::none;

class Wirer {
 public:
  explicit Wirer(const GraphSpec& graph) : graph_{graph} { wiring_.nodes.resize(graph.nodes.size()); }

  Wiring run() && {
    if (graph_.input) add_product(*graph_.input, none);
    for (const ParameterSpec& parameter : graph_.parameters) add_product(parameter.port, none, true);
    for (std::size_t node = 0; node < graph_.nodes.size(); ++node) {
      for (const PortSpec& port : graph_.nodes[node]->ports) {
        wiring_.nodes[node].products.push_back(port.is_output() ? add_product(port, node) : none);
      }
    }
    for (std::size_t node = 0; node < graph_.nodes.size(); ++node) connect_inputs(node);
    for (const OutputSpec& output : graph_.outputs) keep(output.port);
    for (const Wiring::Product& product : wiring_.products) {
      refuse_conflicts(product);
      for (const std::size_t reader : product.readers) {
        if (product.taker != none && reader != product.taker) add_edge(reader, product.taker);
      }
    }
    count_serial_producers(running_order());
    return std::move(wiring_);
  }

 private:
  [[nodiscard]] std::string name_of(std::size_t node) const {
    return node == none ? "the graph's input" : fmt::format("'{}'", graph_.nodes[node]->name);
  }

  [[nodiscard]] std::string maker_of(const Wiring::Product& product) const {
    return product.parameter ? "a parameter" : name_of(product.maker);
  }

  std::size_t add_product(const PortSpec& port, std::size_t maker, bool parameter = false) {
    const Wiring::Product product{.port = &port, .maker = maker, .parameter = parameter};
    const auto [entry, added] = by_name_.try_emplace(port.product, wiring_.products.size());
    if (!added) {
      raise(ErrorKind::invalid_graph, "the product '{}' is made twice, by {} and by {}", port.product,
            maker_of(wiring_.products[entry->second]), maker_of(product));
    }
    wiring_.products.push_back(product);
    return entry->second;
  }

  [[nodiscard]] std::size_t find(const PortSpec& port, std::size_t reader) const {
    const auto who = [&] { return reader == none ? "the graph's output" : name_of(reader); };
    const auto entry = by_name_.find(port.product);
    if (entry == by_name_.end()) {
      if (port.kind == PortKind::optional_in) return none;
      raise(ErrorKind::invalid_graph, "{} needs the product '{}', which nothing makes", who(), port.product);
    }
    const Wiring::Product& product = wiring_.products[entry->second];
    if (*product.port->type->info != *port.type->info) {
      raise(ErrorKind::invalid_graph, "{} wants the product '{}' as {}, but {} makes it as {}", who(),
            port.product, type_name(*port.type), maker_of(product), type_name(*product.port->type));
    }
    return entry->second;
  }

  void connect_inputs(std::size_t node) {
    const std::vector<PortSpec>& ports = graph_.nodes[node]->ports;
    for (std::size_t i = 0; i < ports.size(); ++i) {
      const std::size_t index = ports[i].is_output() ? none : find(ports[i], node);
      if (index == none) continue;
      wiring_.nodes[node].products[i] = index;
      Wiring::Product& product = wiring_.products[index];
      if (ports[i].kind == PortKind::previous) {
        product.later_reader = node;
        continue;
      }
      product.readers.push_back(node);
      product.read_on_host = product.read_on_host || ports[i].kind == PortKind::on_host;
      if (product.maker != none) add_edge(product.maker, node);
      if (ports[i].kind != PortKind::in_place) continue;
      if (product.taker != none) {
        raise(ErrorKind::invalid_graph, "the product '{}' is taken twice, by {} and by {}", ports[i].product,
              name_of(product.taker), name_of(node));
      }
      product.taker = node;
    }
  }

  void keep(const PortSpec& port) {
    Wiring::Product& product = wiring_.products[wiring_.outputs.emplace_back(find(port, none))];
    if (product.taker != none) {
      raise(ErrorKind::invalid_graph,
            "the product '{}' cannot be an output of the graph, because {} takes it", port.product,
            name_of(product.taker));
    }
    product.kept = true;
  }

  void refuse_conflicts(const Wiring::Product& product) const {
    const std::string& name = product.port->product;
    if (product.taker != none && product.later_reader != none) {
      raise(ErrorKind::invalid_graph, "{} cannot take the product '{}', because {} reads it in a later frame",
            name_of(product.taker), name, name_of(product.later_reader));
    }
    if (!product.parameter) return;
    if (product.kept)
      raise(ErrorKind::invalid_graph, "the parameter '{}' cannot be an output of the graph", name);
    if (const std::size_t user = std::min(product.taker, product.later_reader); user != none) {
      raise(ErrorKind::invalid_graph, "{} can only read the parameter '{}', and only in its own frame",
            name_of(user), name);
    }
  }

  void count_serial_producers(const std::vector<std::size_t>& order) {
    for (const std::size_t node : order) {
      Wiring::Links& links = wiring_.nodes[node];
      if (graph_.nodes[node]->kind == ProducerKind::serial) ++links.serial_depth;
      wiring_.flush_frames = std::max(wiring_.flush_frames, links.serial_depth);
      for (const std::size_t next : links.successors) {
        wiring_.nodes[next].serial_depth = std::max(wiring_.nodes[next].serial_depth, links.serial_depth);
      }
    }
  }

  void add_edge(std::size_t from, std::size_t to) {
    wiring_.nodes[from].successors.push_back(to);
    ++wiring_.nodes[to].predecessors;
  }

  // Each node comes after its predecessors. Throws if there is a cycle.
  [[nodiscard]] std::vector<std::size_t> running_order() const {
    std::vector<std::size_t> waiting;
    std::vector<std::size_t> ready;
    for (const Wiring::Links& links : wiring_.nodes) {
      if (links.predecessors == 0) ready.push_back(waiting.size());
      waiting.push_back(links.predecessors);
    }
    for (std::size_t i = 0; i < ready.size(); ++i) {
      for (const std::size_t next : wiring_.nodes[ready[i]].successors) {
        if (--waiting[next] == 0) ready.push_back(next);
      }
    }
    if (ready.size() == waiting.size()) return ready;

    // Each node that is left waits for another that is left, so walking back must come round.
    std::vector<std::size_t> awaited(waiting.size(), none);
    std::size_t start = none;
    for (std::size_t node = 0; node < waiting.size(); ++node) {
      if (waiting[node] == 0) continue;
      start = std::min(start, node);
      for (const std::size_t next : wiring_.nodes[node].successors) awaited[next] = node;
    }
    for (std::size_t i = 0; i < waiting.size(); ++i) start = awaited[start];
    std::string cycle = name_of(start);
    std::size_t node = start;
    do {
      node = awaited[node];
      cycle += " waits for " + name_of(node);
    } while (node != start);
    raise(ErrorKind::invalid_graph, "the graph has a cycle: {}", cycle);
  }

  const GraphSpec& graph_;
  Wiring wiring_;
  std::unordered_map<std::string_view, std::size_t> by_name_;
};

}  // namespace

Wiring wire(const GraphSpec& graph) { return Wirer{graph}.run(); }

void report_unmade_inputs(const GraphSpec& graph, const Wiring& wiring) {
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (std::size_t i = 0; const PortSpec& port : graph.nodes[node]->ports) {
      if (wiring.nodes[node].products[i++] != none) continue;
      or_report([&] {
        raise(ErrorKind::invalid_graph, "'{}' may consume the product '{}', which nothing makes",
              graph.nodes[node]->name, port.product);
      });
    }
  }
}

}  // namespace sluice::detail

// Moves one graph into another, under new names.
#include <algorithm>
#include <map>
#include <utility>

#include <sluice/pipeline/graph.hpp>

#include "core/raise.hpp"
#include "pipeline/graph_spec.hpp"

namespace sluice {
namespace {

using detail::GraphSpec;
using detail::PortSpec;
using detail::raise;

std::vector<PortSpec*> all_ports(GraphSpec& graph) {
  std::vector<PortSpec*> ports;
  if (graph.input) ports.push_back(&*graph.input);
  for (detail::ParameterSpec& parameter : graph.parameters) ports.push_back(&parameter.port);
  for (detail::OutputSpec& output : graph.outputs) ports.push_back(&output.port);
  for (const auto& node : graph.nodes) {
    for (PortSpec& port : node->ports) ports.push_back(&port);
  }
  return ports;
}

void rename_products(GraphSpec& part, std::string_view prefix, const std::vector<Rename>& renames) {
  const std::vector<PortSpec*> ports = all_ports(part);
  std::map<std::string_view, std::string_view> outer_names;
  for (const Rename& rename : renames) {
    const auto refuse = [&](std::string_view why) {
      raise(ErrorKind::invalid_graph, "cannot rename the product '{}' of the sub-graph '{}': {}",
            rename.inner, prefix, why);
    };
    if (std::ranges::find(ports, rename.inner, &PortSpec::product) == ports.end()) refuse("it has none");
    if (rename.outer.empty()) refuse("the new name is empty");
    if (!outer_names.emplace(rename.inner, rename.outer).second) refuse("it is renamed twice");
  }
  for (PortSpec* port : ports) {
    const auto renamed = outer_names.find(port->product);
    port->product = renamed != outer_names.end() ? std::string{renamed->second}
                                                 : fmt::format("{}{}", prefix, port->product);
  }
}

}  // namespace

void Graph::include(std::string_view prefix, Graph part, const std::vector<Rename>& renames) {
  GraphSpec& whole = spec(detail::passkey);
  GraphSpec& inner = part.spec(detail::passkey);
  rename_products(inner, prefix, renames);
  for (const auto& node : inner.nodes) {
    node->name.insert(0, prefix);
    if (whole.names.contains(node->name)) {
      raise(ErrorKind::invalid_graph, "two producers are named '{}'", node->name);
    }
  }
  std::vector<detail::OutputSpec> outputs = whole.outputs;
  for (const detail::OutputSpec& output : inner.outputs) {
    if (std::ranges::find(outputs, output.port, &detail::OutputSpec::port) != outputs.end()) {
      raise(ErrorKind::invalid_graph, "the sub-graph '{}' has the output '{}', which is an output already",
            prefix, output.port.product);
    }
    outputs.push_back(output);
  }

  whole.outputs = std::move(outputs);
  for (auto& parameter : inner.parameters) whole.parameters.push_back(std::move(parameter));
  for (auto& node : inner.nodes) whole.names.insert(whole.nodes.emplace_back(std::move(node))->name);
}

}  // namespace sluice

#include <atomic>
#include <cstdlib>
#include <utility>

#include <cxxabi.h>

#include <sluice/pipeline/graph.hpp>

#include "core/raise.hpp"
#include "pipeline/graph_spec.hpp"
#include "pipeline/wiring.hpp"

namespace sluice {
namespace {

using detail::PortKind;
using detail::raise;

std::uint32_t next_id() noexcept {
  static std::atomic<std::uint32_t> last{0};
  return ++last;
}

detail::PortSpec named_port(PortKind kind, std::string_view product, const detail::ProductType& type,
                            std::string_view owner) {
  if (product.empty()) raise(ErrorKind::invalid_graph, "'{}' has a product with an empty name", owner);
  return {kind, std::string{product}, &type};
}

}  // namespace

std::string detail::type_name(const ValueType& type) {
  const std::unique_ptr<char, void (*)(void*)> readable{
      abi::__cxa_demangle(type.info->name(), nullptr, nullptr, nullptr), std::free};
  if (!readable) return type.info->name();
  const std::string_view named{readable.get()};
  const std::size_t begin = named.find('<') + 1;
  return std::string{named.substr(begin, named.find_last_not_of(' ', named.size() - 2) + 1 - begin)};
}

detail::PortId Ports::declare(PortKind kind, std::string_view product, const detail::ProductType& type,
                              std::size_t back) {
  constexpr std::size_t furthest_back = 4096;
  if (kind == PortKind::previous && (back < 1 || back > furthest_back)) {
    raise(ErrorKind::invalid_graph, "'{}' can read '{}' from 1 to {} frames back, not {}", node_.name,
          product, furthest_back, back);
  }
  node_.ports.emplace_back(named_port(kind, product, type, node_.name)).back = back;
  return {node_.id, static_cast<std::uint32_t>(node_.ports.size() - 1)};
}

void Ports::set_options(const ProducerOptions& options) noexcept { node_.options = options; }

Graph::Graph() : spec_{std::make_unique<detail::GraphSpec>()} {}
Graph::Graph(Graph&& other) noexcept = default;
Graph& Graph::operator=(Graph&& other) noexcept = default;
Graph::~Graph() = default;

detail::GraphSpec& Graph::spec(detail::Passkey /*key*/) const {
  if (!spec_) raise(ErrorKind::invalid_use, "this Graph was moved from");
  return *spec_;
}

void Graph::set_input(std::string_view product, const detail::ProductType& type) {
  if (const auto& input = spec(detail::passkey).input) {
    raise(ErrorKind::invalid_graph,
          "the graph already has the input '{}': submit several values as one struct", input->product);
  }
  spec_->input = named_port(PortKind::out, product, type, "the graph");
}

void Graph::add_parameter(std::string_view product, const detail::ProductType& type,
                          std::shared_ptr<detail::ParameterValue> value) {
  spec(detail::passkey)
      .parameters.push_back({named_port(PortKind::out, product, type, "the graph"), std::move(value)});
}

std::uint32_t Graph::add_output(std::string_view product, const detail::ProductType& type) {
  detail::PortSpec port = named_port(PortKind::in, product, type, "the graph");
  for (const detail::OutputSpec& output : spec(detail::passkey).outputs) {
    if (output.port == port) return output.id;
  }
  spec_->outputs.push_back({next_id(), std::move(port)});
  return spec_->outputs.back().id;
}

detail::Producer& Graph::add_node(std::string_view name, detail::ProducerKind kind,
                                  const detail::ProductType& acquired, detail::ProducerFactory make) {
  auto node = std::make_unique<detail::Node>();
  node->id = next_id();
  node->name = name;
  node->kind = kind;
  node->acquired = &acquired;
  if (name.empty()) raise(ErrorKind::invalid_graph, "a producer needs a name");
  if (spec(detail::passkey).names.contains(node->name))
    raise(ErrorKind::invalid_graph, "two producers are named '{}'", name);
  Ports ports{detail::passkey, *node};
  node->producer = make(ports);
  if (kind == detail::ProducerKind::lane) {
    node->make = std::move(make);
    node->declared_ports = node->ports;
  }
  spec_->names.insert(node->name);
  return *spec_->nodes.emplace_back(std::move(node))->producer;
}

void Graph::check() const { static_cast<void>(detail::wire(spec(detail::passkey))); }

}  // namespace sluice

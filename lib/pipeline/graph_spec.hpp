#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <unordered_set>
#include <vector>

#include <sluice/pipeline/graph.hpp>

namespace sluice::detail {

struct PortSpec {
  [[nodiscard]] bool is_output() const noexcept {
    return kind == PortKind::out || kind == PortKind::optional_out;
  }
  bool operator==(const PortSpec& other) const noexcept {
    return kind == other.kind && product == other.product && back == other.back &&
           *type->info == *other.type->info;
  }

  PortKind kind;
  std::string product;
  const ProductType* type;
  std::size_t back = 0;  ///< How many frames earlier, for PortKind::previous.
};

/// One producer, as it declared itself.
struct Node {
  std::uint32_t id = 0;
  std::string name;
  ProducerKind kind = ProducerKind::global;
  const ProductType* acquired = nullptr;
  std::vector<PortSpec> ports;
  ProducerOptions options;
  std::unique_ptr<Producer> producer;

  // For making a LaneProducer's other instances, which know nothing of the names that `include` gives.
  ProducerFactory make;
  std::vector<PortSpec> declared_ports;
};

struct OutputSpec {
  std::uint32_t id;
  PortSpec port;
};

struct ParameterSpec {
  PortSpec port;
  std::shared_ptr<ParameterValue> value;
};

/// A graph, as the user described it.
struct GraphSpec {
  std::optional<PortSpec> input;
  std::vector<ParameterSpec> parameters;
  std::vector<OutputSpec> outputs;
  std::vector<std::unique_ptr<Node>> nodes;
  std::unordered_set<std::string> names;
};

/// A type's name, as in source code.
std::string type_name(const ValueType& type);

}  // namespace sluice::detail

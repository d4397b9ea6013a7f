#pragma once

#include <cstddef>
#include <optional>
#include <vector>

#include "pipeline/graph_spec.hpp"

namespace sluice::detail {

/// A graph with its names resolved. Nodes and products are indices; the input, if any, is product 0,
/// and the parameters follow it.
struct Wiring {
  static constexpr std::size_t none = ~std::size_t{0};

  struct Product {
    const PortSpec* port = nullptr;
    std::size_t maker = none;
    std::size_t taker = none;
    std::vector<std::size_t> readers{};  ///< One entry for each port, the taker's too.
    bool kept = false;                   ///< An output of the graph.
    bool parameter = false;
    bool read_on_host = false;
    std::size_t later_reader =
        none;  ///< One of the nodes that read it in a later frame. They are no `readers`.
  };

  struct Links {
    std::vector<std::size_t> products;  ///< By port; `none` for an optional input that nothing makes.
    std::vector<std::size_t> successors;
    std::size_t predecessors = 0;
    /// The serial producers in the longest chain that ends here. A serial producer's last call is in this
    /// round of a flush, so that it comes after all that earlier ones publish.
    std::size_t serial_depth = 0;
  };

  std::vector<Product> products;
  std::vector<Links> nodes;
  std::vector<std::size_t> outputs;  ///< The product of each of the graph's outputs.
  std::size_t flush_frames = 1;
};

/// Throws an Error that names the producers unless the graph can run. Linear in its size.
Wiring wire(const GraphSpec& graph);

/// Tells the error handler of each optional input that nothing makes, which may be a misspelt name.
void report_unmade_inputs(const GraphSpec& graph, const Wiring& wiring);

}  // namespace sluice::detail

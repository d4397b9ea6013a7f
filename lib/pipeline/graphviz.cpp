#include <map>
#include <string>
#include <string_view>
#include <vector>

#include <fmt/core.h>

#include <sluice/pipeline/graph.hpp>

#include "core/printable.hpp"
#include "pipeline/graph_spec.hpp"

namespace sluice {
namespace {

using detail::PortKind;
using detail::PortSpec;
using detail::ProducerKind;

// For the inside of a quoted label, where Graphviz expands both backslash escapes and HTML entities.
std::string label_text(std::string_view name) {
  std::string text;
  for (const char character : detail::printable(name)) {
    if (character == '"' || character == '\\') text += '\\';
    text += character;
    if (character == '&') text += "amp;";
  }
  return text;
}

std::string producer_look(const detail::Node& node) {
  const auto look = [&](std::string_view kind, std::string_view colour) {
    return fmt::format(R"(label="{}{}", fillcolor="{}")", label_text(node.name), kind, colour);
  };
  if (node.kind == ProducerKind::lane) return look("\\n(lane)", "#dcf0d8");
  if (node.kind == ProducerKind::serial) return look("\\n(serial)", "#fdeccd");
  if (node.kind == ProducerKind::synchronizing) return look("\\n(synchronizing)", "#ecdff5");
  return look("", "#dbe9f7");
}

std::string when_read(const PortSpec& port) {
  if (port.kind == PortKind::previous) return fmt::format(" ({} back)", port.back);
  return port.kind == PortKind::on_host ? " (on host)" : "";
}

// Nodes are numbered, so that names appear only in labels. It does not use the wiring, which refuses the
// graphs that most need looking at.
class Drawing {
 public:
  std::size_t node(std::string_view look) {
    text_ += fmt::format("  n{} [{}];\n", count_, look);
    return count_++;
  }

  void makes(std::size_t node, const PortSpec& port) { makers_[port.product].push_back({node, port.kind}); }

  void reads(std::size_t reader, const PortSpec& port) {
    const bool optional = port.kind == PortKind::optional_in;
    const auto makers = makers_.find(port.product);
    if (makers == makers_.end()) {
      const std::string_view colour = optional ? "gray50" : "red";
      return edge({node(fmt::format(R"(label="missing", shape=plaintext, style="", fontcolor={})", colour)),
                   PortKind::out},
                  reader, port);
    }
    for (const Maker& maker : makers->second) edge(maker, reader, port);
  }

  [[nodiscard]] std::string finish() const {
    return fmt::format(R"(digraph sluice {{
  node [shape=box, style="rounded,filled", color=gray40, fontname="Helvetica", fontsize=12];
  edge [color=gray40, fontname="Helvetica", fontsize=10];
{}}}
)",
                       text_);
  }

 private:
  struct Maker {
    std::size_t node;
    PortKind kind;
  };

  void edge(Maker maker, std::size_t reader, const PortSpec& port) {
    const bool optional = maker.kind == PortKind::optional_out || port.kind == PortKind::optional_in;
    text_ +=
        fmt::format("  n{} -> n{} [label=\" {}{}\", tooltip=\"{}\"{}{}{}];\n", maker.node, reader,
                    label_text(port.product), when_read(port), label_text(detail::type_name(*port.type)),
                    optional ? ", style=dashed" : "", port.kind == PortKind::in_place ? ", penwidth=2.5" : "",
                    port.kind == PortKind::previous ? ", constraint=false" : "");
  }

  std::string text_;
  std::size_t count_ = 0;
  std::map<std::string_view, std::vector<Maker>> makers_;
};

}  // namespace

std::string Graph::graphviz() const {
  const detail::GraphSpec& graph = spec(detail::passkey);
  Drawing drawing;
  for (const auto& producer : graph.nodes) {
    const std::size_t node = drawing.node(producer_look(*producer));
    for (const PortSpec& port : producer->ports) {
      if (port.is_output()) drawing.makes(node, port);
    }
  }
  if (graph.input) drawing.makes(drawing.node(R"(label="input", shape=ellipse, style=solid)"), *graph.input);
  for (const detail::ParameterSpec& parameter : graph.parameters) {
    drawing.makes(drawing.node(R"(label="parameter", shape=ellipse, style=solid)"), parameter.port);
  }
  for (std::size_t node = 0; node < graph.nodes.size(); ++node) {
    for (const PortSpec& port : graph.nodes[node]->ports) {
      if (!port.is_output()) drawing.reads(node, port);
    }
  }
  if (!graph.outputs.empty()) {
    const std::size_t node = drawing.node(R"(label="output", shape=ellipse, style=solid)");
    for (const detail::OutputSpec& output : graph.outputs) drawing.reads(node, output.port);
  }
  return drawing.finish();
}

}  // namespace sluice

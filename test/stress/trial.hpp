#pragma once

#include <map>
#include <optional>
#include <vector>

#include "stress/harness.hpp"
#include "stress/workshop.hpp"

namespace stress {

enum class Base : std::uint8_t { global, lane, serial, synchronizing, count };

/// One producer, which makes one product. It names others by their place, which is before its own.
struct Node {
  Base base = Base::global;
  Operation operation = Operation::none;
  std::vector<std::size_t> needs{};
  std::vector<std::size_t> may_use{};
  std::optional<std::size_t> takes{};
  unsigned filter_odds = 0;  ///< It gives nothing in one frame of this many; 0 for never.
  unsigned mishap_odds = 0;
  bool shown = true;  ///< Whether the frame has a download of its product.
  sluice::ProducerOptions options{};
};

std::vector<Node> random_nodes(Dice& dice, const std::vector<int>& devices);
/// Every base class, kind of port and operation, and no mishap.
std::vector<Node> every_part();

/// Makes a graph of some nodes, and follows its frames with a sequential model on the host.
class Trial {
 public:
  /// The most frames that may be submitted but not yet checked.
  static constexpr std::size_t window = 64;

  Trial(Workshop& shop, std::vector<Node> nodes, std::uint64_t seed);

  /// For one pipeline, which this must outlive. Submit each frame's index as its input.
  sluice::Graph graph();

  /// Throws unless the next frame, which has ended, ran the right producers and has the right outcome.
  /// `frame` is empty if it was dropped. One that is `excused` may have stopped anywhere, with any error.
  void check_next(const sluice::Future<sluice::Frame>& frame, bool excused);

 private:
  class Body;
  template <class Parent>
  class Stateful;
  class Stateless;
  class Synchronizing;

  /// What a producer noted in one frame. The library chooses the lane, and where an interrupted frame stops.
  struct Visit {
    unsigned calls = 0;
    std::size_t lane = 0;
    bool changed_state = false;
  };

  struct Product {
    std::optional<Values> values;
    bool failed = false;
  };

  Visit& visit(std::uint64_t frame, std::size_t node);
  [[nodiscard]] bool filters(std::uint64_t frame, std::size_t node) const;
  [[nodiscard]] Mishap mishap(std::uint64_t frame, std::size_t node) const;
  Product model(std::uint64_t frame, std::size_t node, const std::vector<Product>& made, bool excused);

  Workshop& shop_;
  std::vector<Node> nodes_;
  std::uint64_t seed_;
  bool has_pins_;
  std::vector<Visit> visits_;
  std::map<std::size_t, sluice::Output<sluice::HostBuffer<int>>> outputs_;
  std::map<std::pair<std::size_t, std::size_t>, Values> states_;  // By node and lane.
  std::uint64_t checked_ = 0;
};

}  // namespace stress

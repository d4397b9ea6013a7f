#pragma once

#include <deque>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "stress/harness.hpp"
#include "stress/workshop.hpp"

namespace stress {

enum class Base : std::uint8_t { global, lane, serial, synchronizing, count };

/// A product of an earlier frame. It may be any node's that nothing takes.
struct Earlier {
  static constexpr std::size_t furthest = 3;

  std::size_t node;
  std::size_t back;
};

/// One producer, which makes one product. It names others by their place, which is before its own.
struct Node {
  Base base = Base::global;
  Operation operation = Operation::none;
  std::vector<std::size_t> needs{};
  std::vector<std::size_t> may_use{};
  std::optional<std::size_t> takes{};
  std::optional<std::size_t> on_host{};  ///< A node that is shown, whose download it reads.
  std::optional<Earlier> previous{};
  bool tuned = false;        ///< Whether it reads the parameter.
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

  /// If it `fetches`, the pipeline must have that option.
  Trial(Workshop& shop, std::vector<Node> nodes, std::uint64_t seed, bool fetches = false);

  /// For one pipeline, which this must outlive. Submit each frame's index as its input.
  sluice::Graph graph();

  /// Sets the parameter, just before `next_frame` is submitted.
  void tune(std::uint64_t next_frame, int value);

  /// Throws unless the next frame, which has ended, ran the right producers and has the right outcome.
  /// `frame` is empty if it was dropped. One that is `excused` may have stopped anywhere, with any error.
  void check_next(const sluice::Future<sluice::Frame>& frame, bool excused);
  /// Throws unless the frames of a final flush show each serial producer's state once, and nothing else.
  void check_flush(const std::vector<sluice::Future<sluice::Frame>>& frames, bool excused) const;

 private:
  class Body;
  template <class Parent>
  class Stateful;
  class Serial;
  class Stateless;
  class Synchronizing;

  /// What a producer noted in one frame. The library chooses the lane, and where an interrupted frame stops.
  struct Visit {
    unsigned calls = 0;
    std::size_t lane = 0;
    bool changed_state = false;
    std::uint64_t missed = 0;
    std::optional<bool> had_previous{};
  };

  struct Product {
    std::optional<Values> values;
    bool failed = false;
  };

  struct Past {
    std::vector<Product> made;
    bool excused;
  };

  /// The frames from which a serial producer may count those that it misses. They differ after an excused
  /// frame, in which it may have failed unseen.
  struct Expected {
    std::uint64_t earliest = 0;
    std::uint64_t latest = 0;
  };

  static std::string name_of(std::size_t node);
  /// `read` is the first value of its download, and `tuning` is the parameter. Each is 0 if it has none.
  static int offset_of(std::uint64_t frame, std::size_t node, int read, int tuning);

  Visit& visit(std::uint64_t frame, std::size_t node);
  [[nodiscard]] bool filters(std::uint64_t frame, std::size_t node) const;
  [[nodiscard]] Mishap mishap(std::uint64_t frame, std::size_t node) const;
  const Values* model_previous(std::uint64_t frame, std::size_t node, const Visit& seen) const;
  void model_missed(std::uint64_t frame, std::size_t node, const Visit& seen, bool excused);
  Product model(std::uint64_t frame, std::size_t node, const std::vector<Product>& made, bool excused);

  Workshop& shop_;
  std::vector<Node> nodes_;
  std::uint64_t seed_;
  bool has_pins_;
  bool fetches_;
  std::optional<sluice::Parameter<int>> parameter_;
  std::map<std::uint64_t, int> tunings_{{0, 1}};  // By the first frame that has each.
  std::deque<Past> past_;                         // The newest first.
  std::map<std::size_t, Expected> expected_;
  std::vector<Visit> visits_;
  std::map<std::size_t, sluice::Output<sluice::HostBuffer<int>>> outputs_;
  std::map<std::pair<std::size_t, std::size_t>, Values> states_;  // By node and lane.
  std::uint64_t checked_ = 0;
};

}  // namespace stress

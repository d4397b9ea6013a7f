#include "stress/trial.hpp"

#include <algorithm>
#include <numeric>
#include <utility>

#include <fmt/core.h>

namespace stress {
namespace {

using sluice::AcquireContext;
using sluice::Ports;
using sluice::ProduceContext;
using HostInts = sluice::HostBuffer<int>;

// A die that depends on nothing but its arguments, so that producers and the model agree.
std::uint64_t roll(std::uint64_t seed, std::uint64_t frame, std::size_t node) {
  std::uint64_t bits = seed + (frame * 1009) + node;
  for (int i = 0; i < 2; ++i) bits = (bits ^ (bits >> 31U)) * 0x9e3779b97f4a7c15U;
  return bits >> 32U;
}

}  // namespace

std::vector<Node> random_nodes(Dice& dice, const std::vector<int>& devices) {
  std::vector<Node> nodes(1 + dice.below(12));
  const bool pins = devices.size() > 1 && dice.one_in(2);
  const bool mishaps = dice.one_in(2);
  std::vector<std::size_t> readable;
  for (std::size_t index = 0; Node& node : nodes) {
    if (dice.one_in(2)) node.base = static_cast<Base>(dice.below(static_cast<std::size_t>(Base::count)));
    node.operation = static_cast<Operation>(dice.below(static_cast<std::size_t>(Operation::count)));
    std::vector<std::size_t> unread = readable;
    for (std::size_t left = dice.below(4); left > 0 && !unread.empty(); --left) {
      const std::size_t input = unread[dice.below(unread.size())];
      std::erase(unread, input);
      if (!node.takes && dice.one_in(4)) {
        node.takes = input;
        std::erase(readable, input);
      } else {
        (dice.one_in(4) ? node.may_use : node.needs).push_back(input);
      }
    }
    if (const std::size_t read = dice.below(nodes.size());
        read < index && nodes[read].shown && dice.one_in(2)) {
      node.on_host = read;
    }
    node.tuned = dice.one_in(4);
    if (dice.one_in(6)) node.filter_odds = 3;
    if (mishaps && dice.one_in(4)) node.mishap_odds = 4;
    node.shown = !dice.one_in(3);
    node.options = random_placement<sluice::ProducerOptions>(dice);
    node.options.fixed_stream = dice.one_in(8);
    if (pins && !node.takes && dice.one_in(2)) node.options.device = devices[dice.below(devices.size())];
    readable.push_back(index++);
  }
  for (Node& node : nodes) {
    if (dice.one_in(4))
      node.previous = {readable[dice.below(readable.size())], 1 + dice.below(Earlier::furthest)};
  }
  return nodes;
}

std::vector<Node> every_part() {
  return {
      {.operation = Operation::upload, .shown = false},
      {.operation = Operation::fft, .needs = {0}, .shown = false},
      {.base = Base::lane,
       .operation = Operation::constant,
       .needs = {0},
       .filter_odds = 3,
       .options = {.priority = sluice::Priority::high}},
      {.base = Base::synchronizing, .operation = Operation::run_time_kernel, .takes = 0, .shown = false},
      {.base = Base::serial,
       .operation = Operation::copy,
       .needs = {1, 3},
       .may_use = {2},
       .options = {.fixed_stream = true}},
      {.on_host = 2, .previous = Earlier{4, 1}, .tuned = true},
  };
}

/// The ports and the work that all four base classes share.
class Trial::Body {
 public:
  Body(Ports& ports, Trial& trial, std::size_t index)
      : trial_{trial},
        index_{index},
        node_{trial.nodes_[index]},
        frame_{ports.consumes<std::uint64_t>("frame")},
        out_{node_.filter_odds > 0 ? ports.may_produce<Ints>(name_of(index))
                                   : ports.produces<Ints>(name_of(index))} {
    for (const std::size_t input : node_.needs) needs_.push_back(ports.consumes<Ints>(name_of(input)));
    for (const std::size_t input : node_.may_use) may_use_.push_back(ports.may_consume<Ints>(name_of(input)));
    if (node_.takes) takes_ = ports.takes<Ints>(name_of(*node_.takes));
    if (node_.on_host) on_host_ = ports.consumes_on_host<HostInts>(name_of(*node_.on_host) + " shown");
    if (const auto& earlier = node_.previous)
      previous_ = ports.consumes_previous<Ints>(name_of(earlier->node), earlier->back);
    if (node_.tuned) tuning_ = ports.consumes<int>("tuning");
    ports.set_options(node_.options);
  }

  Ints compute(AcquireContext& ctx, Ints* state = nullptr) const {
    Visit& visit = trial_.visit(ctx.get(frame_), index_);
    ++visit.calls;
    visit.lane = ctx.lane();
    if (node_.base == Base::serial) visit.missed = ctx.missed_frames();
    if (mishap(ctx) == Mishap::throws_first) throw Planned{};
    Ints values = combine_inputs(ctx, visit);
    if (state != nullptr) {
      accumulate(ctx, values, *state, visit);
      values = ctx.copy(*state);
    }
    return trial_.shop_.apply(ctx, node_.operation, std::move(values));
  }

  void put(ProduceContext& ctx, Ints values) const {
    if (!trial_.filters(ctx.frame(), index_)) ctx.put(out_, std::move(values));
  }

  void publish(ProduceContext& ctx, Ints state) const {
    ctx.use(state);
    if (!state.empty()) ctx.put(out_, std::move(state));
  }

  [[nodiscard]] Mishap mishap(const AcquireContext& ctx) const { return trial_.mishap(ctx.frame(), index_); }

 private:
  Ints combine_inputs(AcquireContext& ctx, Visit& visit) const {
    Ints base = takes_ ? std::move(ctx.take(*takes_)) : Ints{};
    std::array<const Ints*, 4> inputs{};
    std::size_t count = 0;
    // Where some nodes name a device, only a first input is sure to be on this one's.
    const auto remote = [&] {
      return trial_.has_pins_ && !trial_.fetches_ && (node_.options.device || takes_ || count > 0);
    };
    for (const auto port : needs_) {
      const Ints& input = remote() ? ctx.get_remote(port) : ctx.get(port);
      inputs.at(count++) = &input;
    }
    for (const auto port : may_use_) {
      if (const Ints* input = remote() ? ctx.get_remote(port) : ctx.get(port)) inputs.at(count++) = input;
    }
    if (previous_) {
      const Ints* const earlier = trial_.fetches_ ? ctx.get(*previous_) : ctx.get_remote(*previous_);
      visit.had_previous = earlier != nullptr;
      if (earlier != nullptr) inputs.at(count++) = earlier;
    }
    const std::span read{inputs.data(), count};
    if (trial_.fetches_) {
      for (const Ints* input : read) ctx.use(*input);  // Refuses one that was not fetched.
    }
    const int offset =
        offset_of(ctx.frame(), index_, on_host_ ? ctx.get(*on_host_)[0] : 0, tuning_ ? ctx.get(*tuning_) : 0);
    return combine(ctx, std::move(base), read, offset);
  }

  // Later frames build on the state, so it must be known whether each launch was accepted.
  static void accumulate(Context& ctx, const Ints& values, Ints& state, Visit& visit) {
    sluice::check(cudaGetLastError(), "combining");
    if (state.empty()) {
      state = ctx.copy(values);
    } else {
      if (state.device() != ctx.device()) state = ctx.copy(state);
      ctx.use(state);
      test::add(ctx.stream(), state.data(), values.data(), state.data(), length);
      sluice::check(cudaGetLastError(), "accumulating");
    }
    visit.changed_state = true;
  }

  Trial& trial_;
  std::size_t index_;
  const Node& node_;
  sluice::In<std::uint64_t> frame_;
  sluice::Out<Ints> out_;
  std::vector<sluice::In<Ints>> needs_;
  std::vector<sluice::OptionalIn<Ints>> may_use_;
  std::optional<sluice::InPlace<Ints>> takes_;
  std::optional<sluice::In<HostInts>> on_host_;
  std::optional<sluice::OptionalIn<Ints>> previous_;
  std::optional<sluice::In<int>> tuning_;
};

class Trial::Stateless final : public sluice::GlobalProducer {
 public:
  Stateless(Ports& ports, Trial* trial, std::size_t index) : body_{ports, *trial, index} {}

 private:
  void produce(ProduceContext& ctx) const override {
    body_.put(ctx, body_.compute(ctx));
    suffer(ctx, body_.mishap(ctx));
  }

  Body body_;
};

template <class Parent>
class Trial::Stateful : public Parent {
 public:
  Stateful(Ports& ports, Trial* trial, std::size_t index) : body_{ports, *trial, index} {}

 protected:
  void publish_state(ProduceContext& ctx) { body_.publish(ctx, std::move(state_)); }

 private:
  void produce(ProduceContext& ctx) override {
    body_.put(ctx, body_.compute(ctx, &state_));
    suffer(ctx, body_.mishap(ctx));
  }

  Body body_;
  Ints state_;
};

class Trial::Serial final : public Stateful<sluice::SerialProducer> {
 public:
  using Stateful::Stateful;

 private:
  void on_flush(ProduceContext& ctx) override { publish_state(ctx); }
};

class Trial::Synchronizing final : public sluice::SynchronizingProducer<HostInts> {
 public:
  Synchronizing(Ports& ports, Trial* trial, std::size_t index) : body_{ports, *trial, index} {}

 private:
  HostInts acquire(AcquireContext& ctx) const override {
    HostInts values = ctx.download(body_.compute(ctx));
    if (ctx.frame() % 2 == 0) suffer(ctx, body_.mishap(ctx));
    return values;
  }

  void produce(ProduceContext& ctx, HostInts& values) const override {
    std::ranges::reverse(values);
    body_.put(ctx, ctx.upload(values));
    suffer(ctx, body_.mishap(ctx));
  }

  Body body_;
};

Trial::Trial(Workshop& shop, std::vector<Node> nodes, std::uint64_t seed, bool fetches)
    : shop_{shop},
      nodes_{std::move(nodes)},
      seed_{seed},
      has_pins_{
          std::ranges::any_of(nodes_, [](const Node& node) { return node.options.device.has_value(); })},
      fetches_{fetches},
      visits_(window * nodes_.size()) {}

sluice::Graph Trial::graph() {
  sluice::Graph graph;
  graph.input<std::uint64_t>("frame");
  parameter_ = graph.parameter("tuning", tunings_.at(0));
  std::vector<std::size_t> order(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64{seed_});
  for (const std::size_t index : order) {
    const std::string name = name_of(index);
    const Base base = nodes_[index].base;
    if (base == Base::global) graph.add<Stateless>(name, this, index);
    if (base == Base::lane) graph.add<Stateful<sluice::LaneProducer>>(name, this, index);
    if (base == Base::serial) graph.add<Serial>(name, this, index);
    if (base == Base::synchronizing) graph.add<Synchronizing>(name, this, index);
    if (!nodes_[index].shown) continue;
    graph.add("show " + name, {name}, {name + " shown"},
              [](Context& ctx, const Ints& values) { return ctx.download(values); });
    outputs_.emplace(index, graph.output<HostInts>(name + " shown"));
  }
  return graph;
}

void Trial::tune(std::uint64_t next_frame, int value) {
  tunings_[next_frame] = value;
  if (parameter_) parameter_->set(value);
}

std::string Trial::name_of(std::size_t node) { return fmt::format("node {}", node); }

int Trial::offset_of(std::uint64_t frame, std::size_t node, int read, int tuning) {
  return static_cast<int>((frame * 100) + node) + (read % 1000) + tuning;
}

Trial::Visit& Trial::visit(std::uint64_t frame, std::size_t node) {
  return visits_[(frame % window * nodes_.size()) + node];
}

bool Trial::filters(std::uint64_t frame, std::size_t node) const {
  const unsigned odds = nodes_[node].filter_odds;
  return odds > 0 && roll(seed_, frame, node) % odds == 0;
}

Mishap Trial::mishap(std::uint64_t frame, std::size_t node) const {
  const unsigned odds = nodes_[node].mishap_odds;
  const std::uint64_t die = roll(~seed_, frame, node);
  return odds > 0 && die % odds == 0 ? static_cast<Mishap>(1 + (die / odds % 3)) : Mishap::none;
}

}  // namespace stress

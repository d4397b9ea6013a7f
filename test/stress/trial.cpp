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

std::string name_of(std::size_t node) { return fmt::format("node {}", node); }

// A die that depends on nothing but its arguments, so that producers and the model agree.
std::uint64_t roll(std::uint64_t seed, std::uint64_t frame, std::size_t node) {
  std::uint64_t bits = seed + (frame * 1009) + node;
  for (int i = 0; i < 2; ++i) bits = (bits ^ (bits >> 31U)) * 0x9e3779b97f4a7c15U;
  return bits >> 32U;
}

int offset_of(std::uint64_t frame, std::size_t node) { return static_cast<int>((frame * 100) + node); }

class Download final : public sluice::GlobalProducer {
 public:
  Download(Ports& ports, const std::string& product)
      : in_{ports.consumes<Ints>(product)}, out_{ports.produces<HostInts>(product + " shown")} {}

 private:
  void produce(ProduceContext& ctx) const override { ctx.put(out_, ctx.download(ctx.get(in_))); }

  sluice::In<Ints> in_;
  sluice::Out<HostInts> out_;
};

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
    if (dice.one_in(6)) node.filter_odds = 3;
    if (mishaps && dice.one_in(4)) node.mishap_odds = 4;
    node.shown = !dice.one_in(3);
    node.options = random_placement<sluice::ProducerOptions>(dice);
    node.options.fixed_stream = dice.one_in(8);
    if (pins && !node.takes && dice.one_in(2)) node.options.device = devices[dice.below(devices.size())];
    readable.push_back(index++);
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
    ports.set_options(node_.options);
  }

  Ints compute(AcquireContext& ctx, Ints* state = nullptr) const {
    Visit& visit = trial_.visit(ctx.get(frame_), index_);
    ++visit.calls;
    visit.lane = ctx.lane();
    if (mishap(ctx) == Mishap::throws_first) throw Planned{};
    Ints values = combine_inputs(ctx);
    if (state != nullptr) {
      accumulate(ctx, values, *state, visit);
      values = ctx.copy(*state);
    }
    return trial_.shop_.apply(ctx, node_.operation, std::move(values));
  }

  void put(ProduceContext& ctx, Ints values) const {
    if (!trial_.filters(ctx.frame(), index_)) ctx.put(out_, std::move(values));
  }

  [[nodiscard]] Mishap mishap(const AcquireContext& ctx) const { return trial_.mishap(ctx.frame(), index_); }

 private:
  Ints combine_inputs(AcquireContext& ctx) const {
    Ints base = takes_ ? std::move(ctx.take(*takes_)) : Ints{};
    std::array<const Ints*, 3> inputs{};
    std::size_t count = 0;
    // Where some nodes name a device, only a first input is sure to be on this one's.
    const auto remote = [&] { return trial_.has_pins_ && (node_.options.device || takes_ || count > 0); };
    for (const auto port : needs_) {
      const Ints& input = remote() ? ctx.get_remote(port) : ctx.get(port);
      inputs.at(count++) = &input;
    }
    for (const auto port : may_use_) {
      if (const Ints* input = remote() ? ctx.get_remote(port) : ctx.get(port)) inputs.at(count++) = input;
    }
    return combine(ctx, std::move(base), {inputs.data(), count}, offset_of(ctx.frame(), index_));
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
class Trial::Stateful final : public Parent {
 public:
  Stateful(Ports& ports, Trial* trial, std::size_t index) : body_{ports, *trial, index} {}

 private:
  void produce(ProduceContext& ctx) override {
    body_.put(ctx, body_.compute(ctx, &state_));
    suffer(ctx, body_.mishap(ctx));
  }

  Body body_;
  Ints state_;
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

Trial::Trial(Workshop& shop, std::vector<Node> nodes, std::uint64_t seed)
    : shop_{shop},
      nodes_{std::move(nodes)},
      seed_{seed},
      has_pins_{
          std::ranges::any_of(nodes_, [](const Node& node) { return node.options.device.has_value(); })},
      visits_(window * nodes_.size()) {}

sluice::Graph Trial::graph() {
  sluice::Graph graph;
  graph.input<std::uint64_t>("frame");
  std::vector<std::size_t> order(nodes_.size());
  std::iota(order.begin(), order.end(), 0);
  std::shuffle(order.begin(), order.end(), std::mt19937_64{seed_});
  for (const std::size_t index : order) {
    const std::string name = name_of(index);
    const Base base = nodes_[index].base;
    if (base == Base::global) graph.add<Stateless>(name, this, index);
    if (base == Base::lane) graph.add<Stateful<sluice::LaneProducer>>(name, this, index);
    if (base == Base::serial) graph.add<Stateful<sluice::SerialProducer>>(name, this, index);
    if (base == Base::synchronizing) graph.add<Synchronizing>(name, this, index);
    if (!nodes_[index].shown) continue;
    graph.add<Download>("show " + name, name);
    outputs_.emplace(index, graph.output<HostInts>(name + " shown"));
  }
  return graph;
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

Trial::Product Trial::model(std::uint64_t frame, std::size_t index, const std::vector<Product>& made,
                            bool excused) {
  const Node& node = nodes_[index];
  const Visit seen = std::exchange(visit(frame, index), {});
  bool failed = node.takes && made[*node.takes].failed;
  bool runs = !node.takes || made[*node.takes].values;
  std::vector<const Values*> inputs;
  for (const auto* list : {&node.needs, &node.may_use}) {
    for (const std::size_t input : *list) {
      const Product& product = made[input];
      if (product.values) inputs.push_back(&*product.values);
      failed |= product.failed;
      runs &= product.values || list == &node.may_use;
    }
  }
  runs &= !failed;
  if (seen.calls != (runs ? 1 : 0) && !(excused && seen.calls == 0)) {
    expect(false, fmt::format("node {} ran {} times in frame {}", index, seen.calls, frame));
  }
  if (!runs) return {.values = {}, .failed = failed};

  Values values =
      combine(node.takes ? made[*node.takes].values.value() : Values{}, inputs, offset_of(frame, index));
  if (seen.changed_state) {
    Values& state = states_[{index, node.base == Base::lane ? seen.lane : 0}];
    state = values = combine({}, std::array<const Values*, 2>{&state, &values}, 0);
  }
  values = Workshop::apply(node.operation, values);
  if (node.base == Base::synchronizing) std::ranges::reverse(values);
  if (mishap(frame, index) != Mishap::none) return {.values = {}, .failed = true};
  return filters(frame, index) ? Product{} : Product{.values = values};
}

void Trial::check_next(const sluice::Future<sluice::Frame>& frame, bool excused) {
  const std::uint64_t index = checked_++;
  const auto demand = [index](bool condition, const std::string& otherwise) {
    if (!condition) expect(false, fmt::format("frame {} {}", index, otherwise));
  };
  demand(!frame.valid() || !frame.status().pending(), "is still pending");
  const bool ready = frame.valid() && frame.status().ready();
  std::vector<Product> made;
  made.reserve(nodes_.size());
  for (std::size_t node = 0; node < nodes_.size(); ++node) {
    made.push_back(model(index, node, made, excused && !ready));
  }
  if (!frame.valid()) return;
  const bool should_fail = std::ranges::any_of(made, &Product::failed);
  if (!ready) {
    const sluice::Status status = frame.status();
    const bool planned = is_planned(status.error()) && should_fail;
    return demand(planned || excused, "failed: " + status.message());
  }
  demand(!should_fail, "should have failed");
  demand(frame.get().index() == index, "has another's index");
  for (const auto& [node, output] : outputs_) {
    const HostInts* const actual = frame.get().find(output);
    const std::optional<Values>& expected = made[node].values;
    demand(expected ? actual != nullptr && same(*actual, *expected) : actual == nullptr,
           "has wrong values from " + name_of(node));
  }
}

}  // namespace stress

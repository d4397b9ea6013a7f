// The sequential model that a Trial's frames are compared with.
#include <algorithm>
#include <iterator>
#include <utility>

#include <fmt/core.h>

#include "stress/trial.hpp"

namespace stress {

using HostInts = sluice::HostBuffer<int>;

// An excused frame may have stopped early, or have left a gap by never starting.
const Values* Trial::model_previous(std::uint64_t frame, std::size_t index, const Visit& seen) const {
  const std::optional<Earlier>& earlier = nodes_[index].previous;
  if (!earlier || !seen.had_previous) return nullptr;
  const Values* made = nullptr;
  bool may_lack = false;
  if (earlier->back <= past_.size()) {
    if (const auto& values = past_[earlier->back - 1].made[earlier->node].values) made = &*values;
    for (std::size_t i = 0; i < earlier->back; ++i) may_lack |= past_[i].excused;
  }
  if (*seen.had_previous ? made == nullptr : made != nullptr && !may_lack) {
    expect(false, fmt::format("node {} is wrong about a previous product in frame {}", index, frame));
  }
  return *seen.had_previous ? made : nullptr;
}

void Trial::model_missed(std::uint64_t frame, std::size_t index, const Visit& seen, bool excused) {
  if (nodes_[index].base != Base::serial || seen.calls == 0) return;
  Expected& expected = expected_[index];
  if (seen.missed < frame - expected.latest || seen.missed > frame - expected.earliest) {
    expect(false, fmt::format("node {} counts {} missed frames in frame {}", index, seen.missed, frame));
  }
  if (mishap(frame, index) == Mishap::none) expected = {excused ? expected.earliest : frame + 1, frame + 1};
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
  int read = 0;
  if (node.on_host) {
    const Product& product = made[*node.on_host];
    if (product.values) read = product.values->front();
    failed |= product.failed;
    runs &= product.values.has_value();
  }
  runs &= !failed;
  if (seen.calls != (runs ? 1 : 0) && !(excused && seen.calls == 0)) {
    expect(false, fmt::format("node {} ran {} times in frame {}", index, seen.calls, frame));
  }
  if (!runs) return {.values = {}, .failed = failed};

  model_missed(frame, index, seen, excused);
  if (const Values* const earlier = model_previous(frame, index, seen)) inputs.push_back(earlier);
  const int tuning = node.tuned ? std::prev(tunings_.upper_bound(frame))->second : 0;
  Values values = combine(node.takes ? made[*node.takes].values.value() : Values{}, inputs,
                          offset_of(frame, index, read, tuning));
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
  past_.push_front({made, excused && !ready});
  if (past_.size() > Earlier::furthest) past_.pop_back();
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

void Trial::check_flush(const std::vector<sluice::Future<sluice::Frame>>& frames, bool excused) const {
  for (const auto& frame : frames) {
    if (frame.status().ready()) continue;
    return expect(excused, "a flush failed: " + frame.status().message());
  }
  for (const auto& [node, output] : outputs_) {
    const auto state = nodes_[node].base == Base::serial ? states_.find({node, 0}) : states_.end();
    std::size_t to_come = state != states_.end() ? 1 : 0;
    for (const auto& frame : frames) {
      const HostInts* const actual = frame.get().find(output);
      if (actual == nullptr) continue;
      expect(to_come-- > 0 && same(*actual, state->second), "a flush has wrong values from " + name_of(node));
    }
    expect(to_come == 0, "a flush lacks the state of " + name_of(node));
  }
}

}  // namespace stress

#include "pipeline/stretch.hpp"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "pipeline/engine.hpp"

namespace sluice::detail {
namespace {

std::string name_of(const StretchPlan& plan) {
  return plan.names.size() == 1 ? fmt::format("replay of {}", plan.names.front())
                                : fmt::format("replay of {} to {}", plan.names.front(), plan.names.back());
}

Placement placement_of(const Engine& engine, const Lane& lane, const StretchPlan& plan) {
  const ProducerOptions& options = engine.stages()[plan.members.front().node].node->options;
  return {.device = options.device.value_or(Origin::no_device),
          .default_device = lane.device(),
          .priority = options.priority,
          .inherit = options.inherit};
}

bool is_still_in_use(const Replay::Result& result) noexcept {
  Block& block = *block_of(result.whole);
  return !result.copied &&
         (block.references() != result.idle_references || !block.pool().uses_have_ended(block));
}

/// Whether a write to the memory could be seen other than through this product.
bool is_shared(const Storage* memory) noexcept {
  const Block* const block = memory != nullptr ? block_of(*memory) : nullptr;
  return block != nullptr && (block->references() > 1 || block->segment->kind == Segment::Kind::adopted);
}

void queue_copy(void* to, const Storage& from, cudaStream_t stream) {
  check(cudaMemcpyAsync(to, from.data(), from.bytes(), cudaMemcpyDeviceToDevice, stream), "cudaMemcpyAsync");
}

}  // namespace

std::vector<std::unique_ptr<Stretch>> Stretch::make_all(const Engine& engine, Lane& lane,
                                                        std::deque<Step>& steps, std::span<Slot> slots) {
  std::vector<std::unique_ptr<Stretch>> all;
  if (engine.stretches() == nullptr) return all;
  std::map<std::size_t, std::shared_ptr<Chain>> chains;
  for (StretchPlan& plan : engine.stretches()->plans) {
    if (plan.caches.empty()) continue;
    std::shared_ptr<Chain>& chain = chains[plan.chain];
    if (!chain) chain = std::make_shared<Chain>();
    all.push_back(std::make_unique<Stretch>(engine, lane, plan, steps, slots, chain));
  }
  return all;
}

Stretch::Stretch(const Engine& engine, Lane& lane, StretchPlan& plan, std::deque<Step>& steps,
                 std::span<Slot> slots, std::shared_ptr<Chain> chain)
    : lane_{lane},
      parts_{engine.runtime(),
             engine.wiring(),
             plan,
             steps,
             slots,
             {},
             name_of(plan),
             lane.state().ledger().open(name_of(plan)),
             lane.state().hooks() != nullptr && lane.state().hooks()->checking(),
             std::move(chain)},
      cache_{plan.caches[lane.index()]},
      wanted_device_{engine.stages()[plan.members.front().node].node->options.device},
      scope_{lane.state(),
             {*this, lane, parts_.name, &parts_.account, &lane.memory_user()},
             placement_of(engine, lane, plan)} {
  for (const std::size_t product : plan.inputs) {
    Slot* const input =
        parts_.inputs.emplace_back(slots[product].parameter ? &parameters_.emplace_back() : &slots[product]);
    if (!slots[product].parameter) continue;
    input->type = parts_.wiring.products[product].port->type;
    input->name = slots[product].name;
    input->origin = &nowhere_;
    input->state = Slot::State::present;
  }
  for (const StretchPlan::Member& each : plan.members) {
    steps[each.node].join(*this);
    for (const std::size_t product : parts_.wiring.nodes[each.node].products) {
      if (product != Wiring::none && parts_.wiring.products[product].maker == each.node)
        products_.push_back(&slots[product]);
    }
  }
  std::set<std::size_t> readers;
  bool read_on_host = false;
  for (const std::size_t product : plan.outputs) {
    read_on_host = read_on_host || parts_.wiring.products[product].read_on_host;
    const std::vector<std::size_t>& of_one = parts_.wiring.products[product].readers;
    readers.insert(of_one.begin(), of_one.end());
  }
  for (const StretchPlan::Member& each : plan.members) readers.erase(each.node);
  ending_ = {.reserve = !readers.empty(), .record = readers.size() != 1 || read_on_host};
}

bool Stretch::stands_in_for(const Step& step, CudaSection& section) noexcept {
  return &step == &member(0) ? try_replay(section) : replaying_;
}

bool Stretch::try_replay(CudaSection& section) noexcept {
  replaying_ = false;
  for (const std::size_t output : parts_.plan.outputs)
    parts_.slots[output].origin = &parts_.steps[parts_.wiring.products[output].maker].origin();
  std::shared_ptr<const Replay> replay;
  std::string_view reason;
  if (const std::exception_ptr error = caught([&] { reason = choose_replay(replay, section); })) {
    give_up(error);
    return false;
  }
  if (!reason.empty()) {
    parts_.plan.note_eager(reason);
    return false;
  }

  lane_.expect_work();
  may_free_memory = false;
  scope_.open(section, {&member(parts_.plan.members.size() - 1).origin(), lane_.frame()});
  const std::exception_ptr error = caught([&] {
    prepare(*replay);
    replaying_ = true;  // Once work may have been queued, the producers cannot be run instead.
    queue(*replay);
    put_outputs(*replay);
    results_.clear();
    scope_.commit(ending_);
    ++parts_.plan.replayed;
  });
  if (error) {
    if (replaying_) {
      lane_.fail(scope_.blame(error));
      set_products(Slot::State::failed);
    }
    results_.clear();
    scope_.abort();
    give_up(error);
  }
  // A replay that failed may have queued work too. But if it failed in `prepare`, it may not follow the
  // chain's last use, and so must not take its place.
  if (replaying_ && replay->work->memory().shares()) parts_.chain->last_use = origin().point;
  if (origin().point.stream != nullptr) {
    lane_.note_queued(origin().point);
  } else {
    holds.release_all();
    lane_.work_ended();
  }
  return replaying_;
}

void Stretch::give_up(const std::exception_ptr& error) noexcept {
  lane_.state().health().notice(error);
  std::string text;
  const std::string_view reason =
      caught([&] { text = describe(error); }) ? "out of memory" : std::string_view{text};
  parts_.plan.note_eager(discard(reason));
}

std::string_view Stretch::discard(std::string_view reason) noexcept {
  cache_.discard(reason);
  return reason;
}

std::string_view Stretch::choose_device(int& device) const {
  device = wanted_device_.value_or(Origin::no_device);
  const auto fits = [&](int other) {
    if (device == Origin::no_device) device = other;
    return other == Origin::no_device || other == device;
  };
  for (const Slot* input : parts_.inputs) {
    if (input->state == Slot::State::failed) return "an input had failed";
    if (input->state == Slot::State::present && !fits(input->origin->device))
      return "an input is on another device";
  }
  if (device == Origin::no_device) device = lane_.device();
  for (std::size_t i = 0; i < parts_.inputs.size(); ++i) {
    const Storage* const memory = storage_in(*parts_.inputs[i]);
    if (memory == nullptr) continue;
    if (memory->released()) return "an input was released";
    if (memory->bytes() > 0 && memory->device() != device) return "an input is on another device";
    // The work changes a copy, which the memory's other handles would not see.
    const bool taken = parts_.wiring.products[parts_.plan.inputs[i]].taker != Wiring::none;
    if (taken && is_shared(memory)) return "an input that is taken shares its memory";
  }
  return {};
}

std::string_view Stretch::choose_replay(std::shared_ptr<const Replay>& replay, CudaSection& section) {
  if (lane_.interrupted()) return "the frame was interrupted";
  if (lane_.flush_round() > 0) return "the frame was a flush";
  for (std::size_t i = 0; i < parts_.inputs.size(); ++i) {
    if (const Slot& slot = parts_.slots[parts_.plan.inputs[i]]; slot.parameter)
      parts_.inputs[i]->value = slot.value;
  }
  int device = Origin::no_device;
  if (const std::string_view reason = choose_device(device); !reason.empty()) return reason;
  ReplayCache::Found found = cache_.find(device, parts_.inputs);
  replay = std::move(found.replay);
  if (replay) return verify(*replay, section);
  if (!found.objection.empty()) return found.objection;
  replay = record_stretch(parts_, device, copies_outputs_, section);
  ++parts_.plan.recordings;
  cache_.store(replay);
  return {};
}

// A replay that waited for memory would be holding the recording that it may have to wait for.
bool Stretch::has_room_for_copies(const Replay& replay) const {
  std::size_t copies = 0;
  for (const Replay::Result& result : replay.results) copies += result.copied ? result.whole.bytes() : 0;
  MemoryPool& pool = lane_.state().memory().pool_of(replay.work->device());
  return copies == 0 || pool.lent_bytes() + copies <= pool.source().capacity();
}

std::string_view Stretch::verify(const Replay& replay, CudaSection& section) {
  if (std::ranges::any_of(replay.results, is_still_in_use)) {
    copies_outputs_ = true;
    return discard("an output of an earlier frame was still in use");
  }
  if (!has_room_for_copies(replay)) return "memory is too short to copy the outputs";
  const bool compares = parts_.checking && !replay.work->outdated();
  const std::size_t changed = compares ? find_changed_member(parts_, replay, section) : Wiring::none;
  if (replay.work->outdated()) return discard("a constant was replaced");
  if (changed == Wiring::none) return {};
  const std::string_view name = member(changed).scope().name();
  lane_.fail(
      {caught([&] {
         raise(ErrorKind::invalid_use,
               "'{}' is replayable, but its work has changed while its inputs' sizes and values have not. "
               "Padding in a kernel's argument can also look like a change",
               name);
       }),
       name});
  return discard("a producer's work had changed");
}

void Stretch::prepare(const Replay& replay) {
  scope_.start();
  for (const Slot* input : parts_.inputs) {
    if (input->state == Slot::State::present) scope_.read(*input->origin, Access::read, input->name);
  }
  replay.work->prepare(scope_);
  // The inputs have usually ordered it already, but a producer in between need not have used the device.
  if (replay.work->memory().shares()) scope_.wait_for(parts_.chain->last_use);
  for (const Replay::Result& result : replay.results)
    results_.push_back(result.copied ? scope_.allocate(Space::device, result.whole.bytes()) : result.whole);
}

void Stretch::queue(const Replay& replay) {
  cudaStream_t stream = scope_.stream().handle();
  for (std::size_t i = 0; i < parts_.inputs.size(); ++i) {
    if (replay.staged_inputs[i] != nullptr)
      queue_copy(replay.staged_inputs[i], *storage_in(*parts_.inputs[i]), stream);
  }
  replay.work->launch(scope_);
  for (std::size_t i = 0; i < results_.size(); ++i) {
    if (replay.results[i].copied) queue_copy(results_[i].data(), replay.results[i].whole, stream);
  }
}

void Stretch::put_outputs(const Replay& replay) {
  set_products(Slot::State::absent);
  for (std::size_t i = 0; i < replay.outputs.size(); ++i) {
    void* const recorded = replay.outputs[i].get();
    if (recorded == nullptr) continue;
    Slot& slot = parts_.slots[parts_.plan.outputs[i]];
    const Storage* const memory = storage_in(*slot.type, recorded);
    Storage given = memory != nullptr ? *memory : Storage{};
    for (std::size_t j = 0; j < results_.size(); ++j) {
      const Storage& whole = replay.results[j].whole;
      if (whole.block() != given.block() || !replay.results[j].copied) continue;
      const auto offset = static_cast<std::byte*>(given.data()) - static_cast<std::byte*>(whole.data());
      given = given.sliced() ? results_[j].slice(static_cast<std::size_t>(offset), given.bytes(), 1)
                             : results_[j];
    }
    slot.type->replay->copy(slot.value, recorded, std::move(given));
    slot.stage();
    if (!replay.made_on_device[i]) slot.origin = &nowhere_;
    slot.state = Slot::State::present;
  }
}

void Stretch::set_products(Slot::State state) noexcept {
  for (Slot* product : products_) product->state = state;
}

void Stretch::finish() noexcept {
  for (std::size_t i = 0; replaying_ && i < parts_.plan.members.size(); ++i) member(i).release_slots();
  lane_.work_ended();
}

}  // namespace sluice::detail

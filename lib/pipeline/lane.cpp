#include "pipeline/lane.hpp"

#include <utility>

#include "pipeline/engine.hpp"

namespace sluice::detail {
namespace {

// Work is counted off as it ends, but counted in only once all steps have run; this keeps the sum above zero
// until then, and saves an atomic operation for each step.
constexpr std::size_t head_start = std::size_t{1} << 62;

// Stands at the head of the woken steps while no thread is running the lane.
Step* asleep() noexcept { return reinterpret_cast<Step*>(alignof(Step)); }

[[gnu::tls_model("initial-exec")]] thread_local constinit const Engine* running = nullptr;

}  // namespace

Lane::Lane(Engine& engine, std::size_t index, int device)
    : engine_{engine},
      core_{engine.core()},
      health_{core_.health()},
      cancelled_below_{engine.cancelled_below()},
      index_{index},
      device_{device},
      slots_(engine.wiring().products.size() + 1),
      tails_((2 * engine.stages().size()) + 1),
      tail_{tails_.data()} {
  is_lane = true;
  const Wiring& wiring = engine.wiring();
  Layout layout;
  std::vector<std::size_t> offsets;
  for (const Stage& stage : engine.stages()) offsets.push_back(layout.add(*stage.node->acquired));
  // The input stays in its ticket.
  for (const auto& product : wiring.products) {
    offsets.push_back(product.maker != Wiring::none ? layout.add(*product.port->type) : 0);
  }
  const std::align_val_t alignment{std::max(layout.alignment, alignof(Lane))};
  values_ = {static_cast<std::byte*>(::operator new(layout.size, alignment)), FreeAligned{alignment}};

  for (const Stage& stage : engine.stages())
    steps_.emplace_back(*this, stage, values_.get() + offsets[steps_.size()]);
  for (std::size_t i = 0; i < wiring.products.size(); ++i) {
    const Wiring::Product& product = wiring.products[i];
    Slot& slot = slots_[i];
    slot.value = values_.get() + offsets[steps_.size() + i];
    slot.type = *product.port->type;
    slot.origin = product.maker != Wiring::none ? &steps_[product.maker].origin() : &nowhere_;
    slot.name = product.port->product;
    slot.users = slot.total_users =
        static_cast<std::uint32_t>(1 + product.readers.size() + (product.kept ? 1 : 0));
    if (product.kept && slot.counted()) kept_.push_back(&slot);
  }
  for (std::size_t i = 0; i < steps_.size(); ++i) {
    steps_[i].connect(wiring, i, steps_, slots_);
    if (wiring.nodes[i].predecessors == 0) roots_.push_back(&steps_[i]);
  }
}

const Engine* Lane::running_engine() noexcept { return running; }

void Lane::return_events() noexcept {
  for (Step& step : steps_) step.event.reset();
}

void Lane::start(Ref<Ticket> ticket, std::uint64_t turn) noexcept {
  ticket_ = std::move(ticket);
  frame_ = ticket_->index;
  turn_ = turn;
  begun_ = failed_ = troubled_ = false;
  steps_left_ = engine_.stages().size();
  queued_ = 0;
  unfinished_.store(head_start, std::memory_order_relaxed);
  engine_.executor().post(*this);
}

void Lane::run() noexcept {
  const Engine* const outer = std::exchange(running, &engine_);
  ++this_thread.scopes;
  bool all_ran = false;
  {
    // An inline lane may find itself inside a scope, which must not come to keep the frame's products.
    const OutsideScope outside;
    CudaSection section;
    all_ran = run_steps(section);
  }
  --this_thread.scopes;
  running = outer;
  if (!all_ran) return;  // And another thread may have the lane already.
  if (failed_) engine_.fail_early(*ticket_, std::exchange(failure_, {}));
  work_ended(head_start - queued_);
}

inline bool Lane::run_steps(CudaSection& section) noexcept {
  if (!std::exchange(begun_, true)) {
    Slot& input = slots_.front();
    input.value = ticket_->input;
    input.state = Slot::State::present;
    input.constructed = true;
    if (input.counted()) input.release();
    for (Step* root : roots_) ready_.push(*root);
  }
  while (true) {
    // A fault that comes while the steps run is noticed by the next commit.
    if (!health_.usable()) troubled_ = true;
    Step::run_ready(ready_, steps_left_, section);
    if (steps_left_ == 0) break;
    Step* none = nullptr;
    if (woken_.compare_exchange_strong(none, asleep(), std::memory_order_acq_rel)) return false;
    for (Step* step = woken_.exchange(nullptr, std::memory_order_acq_rel); step != nullptr;) {
      ready_.push(*std::exchange(step, step->next_ready));
    }
  }
  for (; tail_ != tails_.data(); --tail_) {
    const auto [stream, position] = *tail_;
    stream->claim.give_up(position);
    if (stream->passed() < position && !stream->reap(Stream::Effort::glance)) stream->hurry();
  }
  return true;
}

void Lane::await(Stream& stream, CudaSection& section) noexcept {
  if (!stream.reap(Stream::Effort::glance)) return stream.hurry();
  section.disown_error();  // The user's destructors may have run.
}

void Lane::wake(Step& step) noexcept {
  Step* head = woken_.load(std::memory_order_relaxed);
  do {
    step.next_ready = head == asleep() ? nullptr : head;
  } while (!woken_.compare_exchange_weak(head, &step, std::memory_order_acq_rel));
  if (head == asleep()) engine_.executor().post(*this);
}

bool Lane::interrupt() noexcept {
  if (failed_) return true;
  fail({caught([this] {
          health_.require_usable();
          raise(ErrorKind::cancelled, "frame {} was cancelled", frame_);
        }),
        {}});
  return true;
}

void Lane::fail(Failure failure) noexcept {
  troubled_ = true;
  if (!std::exchange(failed_, true)) failure_ = std::move(failure);
}

void Lane::end_frame() noexcept {
  std::exception_ptr error = health_.fault();
  {
    const Retiring retiring;
    if (!failed_ && !error) error = caught([this] { engine_.ticket_format().fill(*ticket_, slots_); });
    for (Slot* slot : kept_) slot->release();
  }
  engine_.end_frame(*this, std::move(ticket_), std::move(error));
}

}  // namespace sluice::detail

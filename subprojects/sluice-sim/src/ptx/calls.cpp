// Calls and returns. Arguments and results are copied between the two stack frames.
#include "warp.hpp"

namespace sluice::sim::ptx {
namespace {

constexpr unsigned max_call_depth = 1024;

}  // namespace

// Warps that run to their end in turn use the same rows, which then stay in the processor's cache.
void Warp::borrow_registers() {
  if (auto& spare = grid_->spare_registers; !spare.empty()) {
    registers_ = std::move(spare.back());
    spare.pop_back();
  }
  make_room(*root_, alive_);
}

void Warp::make_room(const Frame& frame, Mask mask) {
  const Function& function = *frame.function;
  registers_.resize(std::max(registers_.size(), frame.register_base + function.registers));
  const std::size_t end = frame.local_base + function.frame_bytes;
  if (end == 0) return;
  for_each_lane(mask, [&](unsigned lane) {
    std::vector<std::byte>& stack = stacks_[lane];
    stack.resize(std::max(stack.size(), end));
    std::ranges::fill(std::span{stack}.subspan(frame.local_base, function.frame_bytes), poison);
  });
}

void Warp::copy_values(Mask mask, const std::vector<Parameter>& from, std::size_t from_base,
                       const std::vector<Parameter>& to, std::size_t to_base) {
  for (std::size_t i = 0; i < std::min(from.size(), to.size()); ++i) {
    for_each_lane(mask, [&](unsigned lane) {
      std::byte* stack = stacks_[lane].data();
      std::copy_n(stack + from_base + from[i].offset, std::min(from[i].size, to[i].size),
                  stack + to_base + to[i].offset);
    });
  }
}

void Warp::call(const Instruction& instruction) {
  // Lanes that point at other functions stay behind and run the call again.
  const Row& addresses = row(instruction.operands[0]);
  const unsigned lane = first_lane(paths_.back().mask);
  Mask mask = 0;
  for_each_lane(paths_.back().mask, [&](unsigned other) {
    if (addresses[other] == addresses[lane]) mask |= 1U << other;
  });
  paths_.back().next = &instruction;
  Path& path = split(mask);

  const auto& functions = grid_->executable.functions;
  const std::uint64_t index = addresses[lane] - function_window;
  if (index >= functions.size() || !functions[index] || index == grid_->executable.entry) {
    fail(lane, Fault::Kind::trap, "a call through a pointer that is not a device function of this module");
  }
  const Function& callee = *functions[index];
  const Frame& caller = *frame_;
  const Frame frame{&callee,
                    path.frame,
                    &instruction,
                    caller.register_base + caller.function->registers,
                    align_up(caller.local_base + caller.function->frame_bytes, callee.frame_alignment),
                    caller.depth + 1};
  if (frame.depth > max_call_depth || frame.local_base + callee.frame_bytes > max_local_bytes) {
    fail(lane, Fault::Kind::stack_overflow, "the thread's stack overflowed");
  }
  make_room(frame, mask);
  copy_values(mask, caller.function->call_sites[instruction.immediate].arguments, caller.local_base,
              callee.signature.arguments, frame.local_base);
  path.frame = std::make_shared<Frame>(frame);
  path.next = callee.code.data();
}

void Warp::leave() {
  Path& path = paths_.back();
  const std::shared_ptr<const Frame> callee = std::move(path.frame);
  path.frame = callee->caller;
  path.next = callee->call + 1;
  copy_values(path.mask, callee->function->signature.results, callee->local_base,
              path.frame->function->call_sites[callee->call->immediate].results, path.frame->local_base);
}

}  // namespace sluice::sim::ptx

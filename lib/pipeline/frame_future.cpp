#include "pipeline/frame_future.hpp"

#include "core/raise.hpp"

namespace sluice {

Frame::~Frame() {
  for (const detail::FrameEntry& entry : std::span{entries_, count_}) {
    if (entry.value != nullptr && entry.destroy != nullptr) entry.destroy(entry.value);
  }
}

const void* Frame::look_up(std::uint32_t id, bool required) const {
  for (const detail::FrameEntry& entry : std::span{entries_, count_}) {
    if (entry.id != id) continue;
    if (entry.value == nullptr && required) {
      detail::raise(ErrorKind::invalid_use, "this output was filtered out of frame {}: use Frame::find",
                    index_);
    }
    return entry.value;
  }
  detail::raise(ErrorKind::invalid_argument, "this Output belongs to another graph");
}

namespace detail {

FrameFormat::FrameFormat(const GraphSpec& graph, const Wiring& wiring) : input_{*graph.input->type} {
  Layout layout;
  layout.add(value_type<Frame>);
  entries_offset_ = layout.add(graph.outputs.size() * sizeof(FrameEntry), alignof(FrameEntry));
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    outputs_.push_back({graph.outputs[i].id, wiring.outputs[i], layout.add(*graph.outputs[i].port.type)});
  }
  input_offset_ = layout.add(input_);
  whole_.size = layout.size;
  whole_.alignment = layout.alignment;
}

Ref<FrameFuture> FrameFormat::make(void* input, StateCache& cache) const {
  Ref<FrameFuture> future = FutureState::make<FrameFuture>(whole_, &cache);
  future->name = "a frame";
  future->input = static_cast<std::byte*>(future->value.get()) + input_offset_;
  input_.move(future->input, input);
  return future;
}

void FrameFormat::destroy_input(FrameFuture& future) const noexcept {
  if (input_.destroy != nullptr) input_.destroy(future.input);
}

void FrameFormat::fill(FrameFuture& future, std::span<Slot> slots) const {
  auto* const base = static_cast<std::byte*>(future.value.get());
  auto* const entries = reinterpret_cast<FrameEntry*>(base + entries_offset_);
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    ::new (entries + i) FrameEntry{outputs_[i].id, nullptr, slots[outputs_[i].product].type->destroy};
  }
  ::new (base) Frame{future.index, entries, outputs_.size()};
  future.value.mark_constructed();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Slot& slot = slots[outputs_[i].product];
    if (slot.state != Slot::State::present) continue;
    slot.type->move(base + outputs_[i].offset, slot.value);
    entries[i].value = base + outputs_[i].offset;
  }
}

}  // namespace detail
}  // namespace sluice

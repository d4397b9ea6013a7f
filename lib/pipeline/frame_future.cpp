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

FrameFormat::FrameFormat(const GraphSpec& graph, const Wiring& wiring)
    : input_{*graph.input->type}, parameters_{graph.parameters} {
  Layout layout;
  layout.add(value_type<Frame>);
  const auto carried =
      static_cast<std::size_t>(std::ranges::count_if(wiring.outputs, [&](std::size_t product) {
        return wiring.products[product].later_reader != Wiring::none;
      }));
  entries_offset_ = layout.add((graph.outputs.size() + carried) * sizeof(FrameEntry), alignof(FrameEntry));
  for (std::size_t i = 0; i < graph.outputs.size(); ++i) {
    outputs_.push_back({graph.outputs[i].id, wiring.outputs[i], layout.add(*graph.outputs[i].port.type)});
  }
  using Snapshot = std::shared_ptr<const void>;
  parameters_offset_ = layout.add(parameters_.size() * sizeof(Snapshot), alignof(Snapshot));
  input_offset_ = layout.add(input_);
  whole_.size = layout.size;
  whole_.alignment = layout.alignment;
}

Ref<FrameFuture> FrameFormat::make(void* input, StateCache& cache) const {
  Ref<FrameFuture> future = FutureState::make<FrameFuture>(whole_, &cache);
  future->name = "a frame";
  auto* const base = static_cast<std::byte*>(future->value.get());
  if (input != nullptr) {
    future->input = base + input_offset_;
    input_.move(future->input, input);
  }
  future->parameters = {reinterpret_cast<std::shared_ptr<const void>*>(base + parameters_offset_),
                        parameters_.size()};
  for (std::size_t i = 0; i < parameters_.size(); ++i)
    std::construct_at(&future->parameters[i], parameters_[i].value->get());
  return future;
}

void FrameFormat::destroy_input(FrameFuture& future) const noexcept {
  if (input_.destroy != nullptr && future.input != nullptr) input_.destroy(future.input);
}

void FrameFormat::fill(FrameFuture& future, std::span<Slot> slots) const {
  auto* const base = static_cast<std::byte*>(future.value.get());
  auto* const entries = reinterpret_cast<FrameEntry*>(base + entries_offset_);
  std::size_t count = outputs_.size();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Slot& slot = slots[outputs_[i].product];
    ::new (entries + i) FrameEntry{outputs_[i].id, nullptr, slot.type->destroy};
    if (!slot.carried || slot.state != Slot::State::present) continue;
    // Later frames may be reading the value, so it stays where it is. One more entry, with no id, keeps it.
    entries[i] = {outputs_[i].id, slot.value, nullptr};
    slot.carried_value->retain();
    ::new (entries + count++) FrameEntry{0, slot.carried_value.get(), [](void* kept) noexcept {
                                           static_cast<CarriedValue*>(kept)->release();
                                         }};
  }
  ::new (base) Frame{passkey, future.index, entries, count};
  future.value.mark_constructed();
  for (std::size_t i = 0; i < outputs_.size(); ++i) {
    const Slot& slot = slots[outputs_[i].product];
    if (slot.carried || slot.state != Slot::State::present) continue;
    slot.type->move(base + outputs_[i].offset, slot.value);
    entries[i].value = base + outputs_[i].offset;
  }
}

}  // namespace detail
}  // namespace sluice

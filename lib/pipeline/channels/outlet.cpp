#include "pipeline/channels/outlet.hpp"

#include <utility>

#include "pipeline/engine.hpp"
#include "runtime/enqueued_scope.hpp"

namespace sluice::detail {

void Outlet::connect(Engine& source, std::string_view sender) {
  junction_->connect(side_, source.weak_from_this(), sender);
  source_ = &source;
  sender_ = sender;
}

void Outlet::add_item(void* value, const ProductType& type) {
  type_ = &type;
  Ref<ScopeFuture> future = FutureState::make<ScopeFuture>(type, &source_->state().futures());
  future->set_name(sender_, {});
  FutureState& item = *added_.emplace_back(Item{std::move(future)}).future;
  type.move(item.value.get(), value);
  item.value.mark_constructed();
}

// The item becomes the result of the Sender's scope, which was ordered after all the product's other uses. It
// is work of its own, so that it never waits for the rest of its frame.
void Outlet::follow_work(Item& item, const Origin& origin, bool succeeded) noexcept {
  auto& future = static_cast<ScopeFuture&>(*item.future);
  future.begin_work(source_->state().shared_devices());
  if (succeeded) {
    future.product.publish(origin, *type_);
  } else {
    future.mark_failed();
  }
  Stream* const stream = origin.point.stream;
  if (stream == nullptr) return future.finish();
  stream->finish_after(origin.point.position, future);
  stream->watcher().follow(origin.point);
}

void Outlet::send(Lane& lane, const Origin& origin, Slot::State state) noexcept {
  if (!process_running()) return;
  Items items = std::move(added_);
  added_.clear();
  for (Item& item : items) follow_work(item, origin, state == Slot::State::present);

  FrameFuture& frame = lane.future();
  Junction::Progress progress{frame.position,
                              frame.position + (frame.flush_round == 0 ? frame.gap.length : 0), frame.series,
                              frame.flush_round == source_->wiring().flush_frames};
  if (state == Slot::State::failed) {
    items.clear();
    const Failure& failure = lane.failure();
    const auto pass_on = [&] { items.push_back({failed_future({failure.error, failure.producer})}); };
    if (is_cancellation(failure.error) || caught(pass_on)) {
      progress.from = progress.to;
    } else {
      frame.outcome.excuse();
    }
  }
  junction_->deliver(side_, progress, std::move(items));
}

Outlet* outlet_of(const Node& node) noexcept {
  const auto* const sender = dynamic_cast<const Sender*>(node.producer.get());
  return sender != nullptr ? sender->outlet().get() : nullptr;
}

void Sender::add_item(void* value, const ProductType& type) { outlet_->add_item(value, type); }

ChannelStats stats_of(const Outlet& outlet) { return outlet.junction().stats(outlet.side()); }

std::vector<std::shared_ptr<Outlet>> open_outlets(PipelineBase& reader, std::size_t count,
                                                  WindowOptions windows, const ChannelOptions& options,
                                                  InputBuilder build) {
  const auto junction =
      std::make_shared<Junction>(reader.engine(passkey).weak_from_this(), count, windows, options);
  std::vector<std::shared_ptr<Outlet>> outlets;
  while (outlets.size() < count) outlets.push_back(std::make_shared<Outlet>(junction, outlets.size()));
  Joints::connect_reader(reader.engine(passkey), junction, std::move(build), options.sink);
  return outlets;
}

}  // namespace sluice::detail

#include <sluice/device/device_guard.hpp>
#include <sluice/runtime/handoff.hpp>

#include "core/blocking.hpp"
#include "runtime/runtime_state.hpp"

namespace sluice::detail {
namespace {

ScopeOptions on_stream(const Future<void>& product, cudaStream_t stream) {
  ScopeOptions options{.name = "hand-off", .stream = stream};
  FutureState& state = state_of(product);
  // Each device has a legacy stream, and the product's is the one that is meant.
  if (stream == cudaStreamLegacy && state.published) {
    if (const int device = Product::of(state).origin().device; device != Origin::no_device)
      options.device = device;
  }
  return options;
}

// A closed runtime watches no stream, so only waiting can tell when the stream's work has ended.
void wait_without_runtime(int device, cudaStream_t stream) {
  require_cuda_allowed();
  const DeviceGuard guard{device};
  const BlockingWait blocking;
  check(cudaStreamSynchronize(stream), "cudaStreamSynchronize");
}

}  // namespace

// Two empty scopes on the stream read the product. The first orders the stream after it, and the second keeps
// it until all that was queued in between has ended.

HandoffBase::HandoffBase(const Runtime& runtime, FutureBase product, cudaStream_t stream)
    : runtime_{runtime}, product_{passkey, std::move(product)}, stream_{stream} {
  const auto ordered =
      runtime_.enqueue(on_stream(product_, stream_), [this](Context& ctx) { ctx.get(product_); });
  static_cast<void>(ordered.poll());
  Product::of(state_of(product_)).begin_read(runtime_.state(passkey).shared_devices());
  value_ = state_of(product_).value.get();
}

HandoffBase::~HandoffBase() {
  if (!product_.valid()) return;
  FutureState& state = state_of(product_);
  bool kept = false;
  // An error may pass, and after a fault nothing runs any more.
  for (int attempt = 0; attempt < 2 && !kept && !runtime_.faulted(); ++attempt) {
    or_report([&] {
      if (!runtime_.state(passkey).admits_work()) {
        wait_without_runtime(on_stream(product_, stream_).device.value_or(runtime_.devices().front()),
                             stream_);
        kept = true;
        return;
      }
      runtime_.enqueue(on_stream(product_, stream_), [&](Context& ctx) {
        ctx.get(product_);
        kept = true;
      });
    });
  }
  if (kept || runtime_.faulted()) {
    Product::of(state).end_read({});
  } else {
    state.retain();  // The end of its use can never be known, so it leaks.
  }
}

}  // namespace sluice::detail

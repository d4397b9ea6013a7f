#include <sluice/runtime/handoff.hpp>

#include "async/cell.hpp"
#include "core/raise.hpp"

namespace sluice::detail {

// Two empty scopes on the stream: the first orders it after the product, and the second keeps the product
// until all that was queued in between has ended.

HandoffBase::HandoffBase(const Runtime& runtime, FutureBase product, cudaStream_t stream)
    : runtime_{runtime}, product_{std::move(product)}, stream_{stream} {
  const auto ordered =
      runtime_.enqueue({.name = "hand-off", .stream = stream_}, [this](Context& ctx) { ctx.get(product_); });
  static_cast<void>(ordered.poll());
  cell_of(product_).begin_read();
  value_ = cell_of(product_).value();
}

HandoffBase::~HandoffBase() {
  if (!product_.valid()) return;
  Cell& cell = cell_of(product_);
  bool kept = false;
  // An error may pass, and after a fault nothing runs any more.
  for (int attempt = 0; attempt < 2 && !kept && !runtime_.faulted(); ++attempt) {
    or_report([&] {
      runtime_.enqueue({.name = "hand-off", .stream = stream_}, [&](Context& ctx) {
        ctx.hold(cell);
        kept = true;
      });
    });
  }
  if (kept || runtime_.faulted()) {
    cell.end_read();
  } else {
    cell.retain();  // The end of its use can never be known, so it leaks.
  }
}

}  // namespace sluice::detail

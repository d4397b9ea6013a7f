#include "observe/device_span.hpp"

#include <utility>

#include <sluice/device/device_guard.hpp>

#include "device/stream_pool.hpp"

namespace sluice::detail {

DeviceSpan::DeviceSpan(Observer& observer, Account& account, const Stream& stream,
                       std::shared_ptr<const Span> span)
    : observer_{observer},
      account_{account},
      clock_{observer.clock(stream.device())},
      stream_{stream.handle()},
      track_{stream.device(), stream.index(), stream.foreign()},
      span_{std::move(span)} {}

void DeviceSpan::stamp() noexcept {
  if (!std::exchange(intact_, false)) return;
  observer_.attempt_on(track_.device, [&] {
    if (track_.foreign && is_capturing(stream_)) return;  // The event would become part of the graph.
    if (span_) clock_.calibrate();
    clock_.stamp(stream_, stamps_);
    intact_ = true;
  });
}

void DeviceSpan::read() {
  const std::vector<Instant> times = clock_.read(stamps_);
  std::vector<Interval> stretches;
  for (std::size_t i = 0; i + 1 < times.size(); i += 2) {
    stretches.push_back({times[i], times[i + 1]});
    account_.device_ns += std::chrono::nanoseconds{times[i + 1] - times[i]}.count();
  }
  if (span_) or_report([&] { observer_.trace()->add_device(span_, track_, std::move(stretches)); });
}

void DeviceSpan::unreferenced() noexcept {
  if (intact_) observer_.attempt_on(track_.device, [this] { read(); });
  clock_.give_back(stamps_);
  delete this;
}

}  // namespace sluice::detail

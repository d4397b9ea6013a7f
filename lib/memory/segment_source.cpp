#include "memory/segment_source.hpp"

#include <new>
#include <utility>

#include "device/capture_gate.hpp"

namespace sluice::detail {

SegmentSource::SegmentSource(std::shared_ptr<Allocator> allocator, int device, std::size_t max_bytes,
                             Health& health)
    : allocator_{std::move(allocator)},
      device_{device},
      max_bytes_{max_bytes},
      health_{health},
      ours_{dynamic_cast<const DeviceAllocator*>(allocator_.get())},
      stream_ordered_{ours_ != nullptr && ours_->stream_ordered()},
      cached_{stream_ordered_ || allocator_->cached()} {}

void SegmentSource::measure() {
  // The application's allocator may have an arena of its own, so the device's free memory says nothing of it.
  if (ours_ == nullptr && device_bytes_ != unlimited) return;
  const DeviceGuard guard{device_};
  std::size_t free_bytes = 0;
  std::size_t total_bytes = 0;
  const std::size_t taken_before = taken_;
  check(cudaMemGetInfo(&free_bytes, &total_bytes), "cudaMemGetInfo");
  device_bytes_ = total_bytes;
  if (ours_ != nullptr) available_ = std::max<std::size_t>(taken_before, taken_) + free_bytes;
}

void* SegmentSource::allocate(std::size_t bytes, cudaStream_t stream) {
  const DeviceGuard guard{device_};
  std::size_t before = taken_;
  do {
    if (bytes > max_bytes_ - before) return nullptr;
  } while (!taken_.compare_exchange_weak(before, before + bytes));

  void* data = nullptr;
  std::exception_ptr error;
  try {
    data = allocator_->allocate(device_, bytes, stream);
  } catch (const OutOfMemory&) {     // As good as null.
  } catch (const std::bad_alloc&) {  // Likewise.
  } catch (...) {
    error = std::current_exception();
  }
  if (data != nullptr) {
    ++allocations_;
    if (ours_ == nullptr && before + bytes > available_) available_ = unlimited;
    return data;
  }
  taken_ -= bytes;
  static_cast<void>(cudaGetLastError());  // The application's allocator may have left its failure behind.
  if (error) std::rethrow_exception(error);
  if (ours_ == nullptr) available_ = before + bytes - 1;
  return nullptr;
}

void SegmentSource::free(Segment& segment) noexcept {
  const DriverVisit visit;
  if (!process_running() || health_.lost_track()) return;
  const FreeingTurn turn;
  health_.clean_up_on(device_, [&] {
    if (segment.kind == Segment::Kind::adopted) {
      segment.deleter();
    } else {
      allocator_->deallocate(device_, segment.data, segment.size);
    }
  });
  if (segment.kind != Segment::Kind::adopted) taken_ -= segment.size;
}

void SegmentSource::trim() noexcept {
  if (allocations_ == 0) return;  // An unused device has no context, and gets none.
  health_.clean_up([this] {
    const DeviceGuard guard{device_};
    const FreeingTurn turn;
    allocator_->trim(device_);
  });
}

}  // namespace sluice::detail

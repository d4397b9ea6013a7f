#include "observe/checker.hpp"

#include <algorithm>
#include <functional>

#include "device/cuda_section.hpp"
#include "device/watcher.hpp"

namespace sluice::detail {
namespace {

bool overlap(CheckHooks::Bytes a, CheckHooks::Bytes b) noexcept {
  const std::less<> before;
  return before(a.data(), b.data() + b.size()) && before(b.data(), a.data() + a.size());
}

// The program may have waited for the work in a way of its own, so only the device can tell.
bool has_ended(Point point) noexcept {
  Stream& stream = *point.stream;
  stream.watcher().poll(stream);
  if (point.passed()) return true;
  if (stream.foreign() && !stream.claim.open()) return false;  // Its owner may have destroyed it.
  bool ended = false;
  static_cast<void>(caught([&] {
    ended = !is_capturing(stream.handle()) && cudaStreamQuery(stream.handle()) != cudaErrorNotReady;
  }));
  return ended;
}

}  // namespace

void Checker::download_queued(Bytes target, Point end) {
  const std::scoped_lock lock{mutex_};
  std::erase_if(downloads_, [](const Download& download) { return download.end.passed(); });
  downloads_.push_back({target, end});
}

bool Checker::has_arrived(Bytes bytes) noexcept {
  PointSet pending;
  {
    const std::scoped_lock lock{mutex_};
    for (const Download& download : downloads_) {
      if (overlap(download.target, bytes)) pending.add(download.end);
    }
  }
  return std::ranges::all_of(pending, has_ended);
}

void Checker::taking(const Storage& buffer, std::string_view taker) {
  constexpr std::uint32_t own_references = 2;  // The buffer's, and its scope's.
  // The other handles to a slice's memory may be to other parts of it.
  if (buffer.block() == nullptr || buffer.sliced() || buffer.block()->references() <= own_references) return;
  raise(ErrorKind::invalid_use,
        "'{}' takes a buffer that is still shared, so whoever has the other handle would see it change: "
        "drop that handle first, or work on a ctx.copy",
        taker);
}

}  // namespace sluice::detail

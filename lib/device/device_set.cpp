#include "device/device_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/backoff.hpp"
#include "device/driver.hpp"

namespace sluice::detail {

DeviceSet::Found DeviceSet::find(std::vector<int> ids) {
  DeviceCount present = start_cuda();
  for (const int id : ids) {
    if (present.count == 0) raise(ErrorKind::no_device, "cannot use device {}: {}", id, present.why_none);
    if (id < 0 || id >= present.count) {
      raise(ErrorKind::no_device, "there is no device {}: this machine has {}", id, present.count);
    }
    if (std::ranges::count(ids, id) > 1) raise(ErrorKind::invalid_argument, "device {} is listed twice", id);
  }
  if (ids.empty() && present.count > 0) check(cudaGetDevice(&ids.emplace_back()), "cudaGetDevice");
  return {std::move(ids), std::move(present.why_none)};
}

DeviceSet::DeviceSet(std::vector<int> ids, std::size_t max_streams, Waiting waiting,
                     std::function<void()> on_progress)
    : found_{find(std::move(ids))},
      watcher_{waiting, max_streams * found_.ids.size(), std::move(on_progress)} {
  for (const int id : found_.ids) {
    const auto index = static_cast<std::size_t>(id);
    pools_.resize(std::max(pools_.size(), index + 1));
    pools_[index] = std::make_unique<Pools>(id, max_streams, waiting, watcher_, health_);
  }
}

void DeviceSet::refuse(int device) const {
  if (found_.ids.empty()) raise(ErrorKind::no_device, "this needs a GPU, but {}", found_.why_none);
  raise(ErrorKind::wrong_device,
        "device {} is not one of this runtime's ({}): list it in RuntimeOptions::devices", device,
        fmt::join(found_.ids, ", "));
}

std::vector<Stream*> DeviceSet::all_streams() const {
  std::vector<Stream*> streams;
  for (const auto& pools : pools_) {
    if (pools) pools->streams.list(streams);
  }
  return streams;
}

std::vector<Resource*> DeviceSet::resources() const {
  std::vector<Resource*> resources;
  for (const auto& pools : pools_) {
    if (pools) resources.insert(resources.end(), {&pools->streams, &pools->events});
  }
  return resources;
}

std::vector<Point> DeviceSet::hurry_all() {
  std::vector<Point> ends;
  for (Stream* stream : all_streams()) {
    ends.push_back({stream, std::max(stream->work.newest(), stream->watch.wanted.load())});
    if (stream->watch.finished < ends.back().position) watcher_.follow(ends.back());
    watcher_.hurry(*stream);
  }
  return ends;
}

void DeviceSet::follow_open_scopes() {
  for (Stream* stream : all_streams()) {
    const Point end{stream, stream->timeline.end()};
    if (stream->claim.open() && !end.passed()) watcher_.follow(end);
  }
}

void DeviceSet::drain() {
  Backoff backoff;
  for (const auto [stream, position] : hurry_all()) {
    while (stream->watch.finished < position || stream->work.has_work_up_to(position)) {
      require_cuda_allowed();
      backoff.pause();
    }
  }
}

bool DeviceSet::may_free_memory() const {
  return values_kept_by_work > 0 || std::ranges::any_of(all_streams(), [](const Stream* stream) {
           return stream->work.may_free_memory();
         });
}

}  // namespace sluice::detail

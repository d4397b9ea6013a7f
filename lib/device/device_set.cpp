#include "device/device_set.hpp"

#include <algorithm>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "device/backoff.hpp"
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

DeviceSet::DeviceSet(std::vector<int> ids, std::size_t max_streams, Waiting waiting)
    : found_{find(std::move(ids))},
      watcher_{std::make_shared<Watcher>(waiting, max_streams * found_.ids.size())} {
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

void DeviceSet::hold_until_drained(Counted& object) const {
  for (Stream* stream : all_streams()) stream->hold_until_drained(object);
}

void DeviceSet::drain(std::chrono::steady_clock::time_point deadline) {
  std::vector<std::pair<Stream*, std::uint64_t>> goals;
  for (Stream* stream : all_streams()) {
    goals.emplace_back(stream, stream->submitted());
    stream->hurry();
  }
  Backoff backoff;
  for (const auto& [stream, position] : goals) {
    while (stream->retired() < position) {
      require_cuda_allowed();
      if (std::chrono::steady_clock::now() >= deadline) return;
      backoff.pause();
    }
  }
}

}  // namespace sluice::detail

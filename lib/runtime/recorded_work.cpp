#include "runtime/recorded_work.hpp"

#include <algorithm>
#include <utility>

#include "device/capture_gate.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

RecordedWork::RecordedWork(RuntimeLink runtime, std::string_view name, int device)
    : runtime_{std::move(runtime)}, name_{name}, device_{device} {
  static_cast<void>(runtime_.state(passkey).devices().streams(device));
}

void RecordedWork::make_expendable() noexcept {
  expendable_ = true;
  runtime_.state(passkey).memory().expendables().count_in();
}

bool RecordedWork::outdated() const {
  return std::ranges::any_of(
      inputs_, [](const Input& input) { return Product::of(state_of(input.future)).superseded.load(); });
}

void RecordedWork::prepare(Scope& scope) {
  scope.require_open();
  scope.refuse_in_capture("replay another recording");
  if (&scope.state() != &runtime_.state(passkey)) {
    raise(ErrorKind::invalid_argument, "'{}' cannot replay '{}', which belongs to another runtime",
          scope.name(), name_);
  }
  if (scope.settled() && scope.device() != device_) {
    raise(ErrorKind::wrong_device, "'{}' runs on device {}, but '{}' was recorded for device {}",
          scope.name(), scope.device(), name_, device_);
  }
  scope.follow(device_, name_);
  for (const Input& input : inputs_) scope.read(state_of(input.future), input.access);
  Stream& stream = scope.stream();
  for (const Point point : memory_.earlier_uses()) stream.wait_for(point);
  scope.hold(*this, false);
}

void RecordedWork::launch(Scope& scope) const {
  cudaStream_t stream = scope.stream().handle();
  const std::scoped_lock lock{launching_};
  if (const cudaError_t error = cudaGraphLaunch(graph_, stream); error != cudaSuccess)
    check(error, fmt::format("replaying '{}'", name_));
}

// The memory goes back at once, since an allocation may be waiting for it.
void RecordedWork::unreferenced() noexcept {
  if (!process_running()) return;
  holds_.release_all();
  inputs_.clear();
  memory_.release();
  if (expendable_) runtime_.state(passkey).memory().expendables().count_out();
  const RuntimeLink runtime = runtime_;  // The task may delete this object before `defer` returns.
  runtime.defer(*this);
}

void RecordedWork::run() noexcept {
  if (!process_running()) return;
  destroy_streams();
  if (graph_ != nullptr) {
    const FreeingTurn turn;
    runtime_.state(passkey).health().clean_up_on(
        device_, [this] { check(cudaGraphExecDestroy(graph_), "cudaGraphExecDestroy"); });
  }
  delete this;
}

void RecordedWork::destroy_streams() noexcept {
  for (const Ref<Stream>& stream : streams_) {
    runtime_.state(passkey).health().clean_up_on(
        device_, [&] { check(cudaStreamDestroy(stream->handle()), "cudaStreamDestroy"); });
  }
  streams_.clear();
}

}  // namespace sluice::detail

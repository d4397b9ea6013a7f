#include "runtime/capture.hpp"

#include <algorithm>
#include <utility>

#include "memory/sizes.hpp"
#include "runtime/graph_nodes.hpp"
#include "runtime/scope.hpp"

namespace sluice::detail {

Capture::StrictMode::StrictMode(int device) {
  check(make_current(device), "cudaSetDevice");
  check(cudaThreadExchangeStreamCaptureMode(&mode_), "cudaThreadExchangeStreamCaptureMode");
  this_thread.capture_relaxed = this_thread.ours = false;
}

Capture::StrictMode::~StrictMode() {
  this_thread.ours = was_ours_;
  if (!process_running()) return;
  if (cudaThreadExchangeStreamCaptureMode(&mode_) == cudaSuccess) {
    this_thread.capture_relaxed = was_relaxed_;
  } else {
    static_cast<void>(cudaGetLastError());
  }
}

Capture::Capture(RecordedWork& work, CudaSection& section, Settings settings)
    : work_{work},
      section_{section},
      settings_{std::move(settings)},
      mode_{work.device()},
      turn_{std::in_place} {
  add_branch();
  check(cudaStreamBeginCapture(streams().front()->handle(), cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCapture");
  capturing_ = true;
}

Capture::~Capture() {
  if (!process_running()) return;
  // A capture that is ruined or unfinished fails to end, which is no news, but it ends all the same. The
  // driver then destroys the graph itself, and leaves `graph_` null.
  if (capturing_) static_cast<void>(cudaStreamEndCapture(streams().front()->handle(), &graph_));
  static_cast<void>(section_.take_error());
  const RelaxedCapture relaxed;
  if (graph_ != nullptr) health().clean_up([this] { check(cudaGraphDestroy(graph_), "cudaGraphDestroy"); });
  for (cudaEvent_t event : events_)
    health().clean_up([event] { check(cudaEventDestroy(event), "cudaEventDestroy"); });
  if (!settings_.will_be_repeated) work_.destroy_streams();
  // Nothing may be freed during a capture, so this makes room for the next one.
  turn_.reset();
  if (full_pool_ != nullptr) full_pool_->free_idle();
}

Health& Capture::health() const noexcept { return work_.runtime().state(passkey).health(); }

const std::vector<Ref<Stream>>& Capture::streams() const noexcept {
  return (settings_.repeats != nullptr ? *settings_.repeats : work_).streams_;
}

std::size_t Capture::add_branch() {
  last_parts_.push_back(0);
  if (settings_.repeats == nullptr) {
    work_.streams_.reserve(last_parts_.size());
    Ref stream{new Stream{work_.runtime().state(passkey).devices().streams(device()), 0, true}};
    cudaStream_t handle = nullptr;
    check(cudaStreamCreateWithFlags(
              &handle, settings_.bars_default_stream ? cudaStreamDefault : cudaStreamNonBlocking),
          "cudaStreamCreateWithFlags");
    stream->bind(handle, Priority::normal);
    work_.streams_.push_back(std::move(stream));
  }
  return last_parts_.size() - 1;
}

cudaEvent_t Capture::mark(const Stream& stream) {
  events_.reserve(events_.size() + 1);
  cudaEvent_t event = nullptr;
  check(cudaEventCreateWithFlags(&event, cudaEventDisableTiming), "cudaEventCreateWithFlags");
  events_.push_back(event);
  check(cudaEventRecord(event, stream.handle()), "cudaEventRecord");
  return event;
}

// A part goes on with a stream whose last part it follows, and otherwise begins a branch.
void Capture::begin_part(PartSet after) {
  const auto follows = [after](std::size_t part) { return ((after >> part) & 1) != 0; };
  const auto wait_for = [this](cudaEvent_t event) {
    check(cudaStreamWaitEvent(stream().handle(), event, 0), "cudaStreamWaitEvent");
  };
  const std::size_t index = parts_.size();
  const auto continued = std::ranges::find_if(last_parts_, follows);
  if (index == 0) {
    parts_.push_back({0, 0});
    mark(stream());
  } else if (continued != last_parts_.end()) {
    parts_.push_back({static_cast<std::size_t>(continued - last_parts_.begin()), 0});
  } else {
    parts_.push_back({add_branch(), 0});
    wait_for(events_.front());
  }
  Part& part = parts_.back();
  part.after = this_part();
  last_parts_[part.stream] = index;
  for (std::size_t earlier = 0; earlier < index; ++earlier) {
    if (!follows(earlier)) continue;
    part.after |= parts_[earlier].after;
    if (parts_[earlier].stream != part.stream) wait_for(parts_[earlier].end);
  }
}

int Capture::run_part(Scope& scope, PartSet after, const std::function<void()>& body) {
  begin_part(after);
  scope.open_in(*this, section_);
  int settled_on = Origin::no_device;
  const std::exception_ptr error = caught([&] {
    scope.start();
    body();
    settled_on = scope.final_device();
  });
  scope.leave_capture();
  if (error) std::rethrow_exception(error);
  // A call that was refused may have left a valid graph that lacks its work.
  check(section_.take_error(), fmt::format("a launch or other CUDA call in '{}' failed", scope.name()));
  check(make_current(device()), "cudaSetDevice");
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  check(cudaStreamIsCapturing(stream().handle(), &status), "cudaStreamIsCapturing");
  if (status != cudaStreamCaptureStatusActive) {
    raise(ErrorKind::cuda,
          "the capture of '{}' was ruined, by a call that waits for the device or by one on another thread, "
          "such as cudaDeviceSynchronize or cudaFree",
          scope.name());
  }
  parts_.back().end = mark(stream());
  return settled_on;
}

cudaGraph_t Capture::graph() const {
  cudaStreamCaptureStatus status = cudaStreamCaptureStatusNone;
  cudaGraph_t graph = nullptr;
  check(cudaStreamGetCaptureInfo(streams().front()->handle(), &status, nullptr, &graph),
        "cudaStreamGetCaptureInfo");
  if (status != cudaStreamCaptureStatusActive) raise(ErrorKind::cuda, "the capture was ruined");
  return graph;
}

void Capture::end() {
  cudaStream_t origin = streams().front()->handle();
  for (std::size_t branch = 1; branch < last_parts_.size(); ++branch)
    check(cudaStreamWaitEvent(origin, parts_[last_parts_[branch]].end, 0), "cudaStreamWaitEvent");
  capturing_ = false;
  check(cudaStreamEndCapture(origin, &graph_), "cudaStreamEndCapture");
}

void Capture::finish() {
  end();
  if (settings_.repeats != nullptr) return;
  if (!work_.memory_.complete()) throw std::bad_alloc{};
  refuse_unsafe_nodes(graph_, work_.name());
  const RelaxedCapture relaxed;
  cudaGraphExec_t made = nullptr;
  check(cudaGraphInstantiate(&made, graph_, 0), "cudaGraphInstantiate");
  work_.graph_ = made;
  if (settings_.shared != nullptr) work_.memory_.share_spares(*settings_.shared);
}

Block& Capture::allocate(Space space, std::size_t bytes, Account& account) {
  RecordedMemory& memory = work_.memory_;
  MemoryManager& pools = work_.runtime().state(passkey).memory();
  MemoryPool& pool = space == Space::device ? pools.pool_of(device()) : pools.pinned_pool();
  const std::size_t next = memory.allocations().size();
  Block* block = nullptr;
  if (settings_.repeats != nullptr) {
    const auto& before = settings_.repeats->memory().allocations();
    if (next < before.size() && before[next].bytes == bytes && &before[next].block->pool() == &pool)
      block = before[next].block;
  } else if (space == Space::device && std::ranges::count(settings_.set_apart, next) == 0) {
    block = memory.take_spare(bytes, parts_.back().after);
    if (block == nullptr && settings_.shared != nullptr)
      block = memory.borrow(*settings_.shared, pool, bytes);
  }
  // With no stream, the pool gives memory that no queued work uses, so a replay can have it on any stream.
  if (block == nullptr) block = &new_block(pool, {bytes, nullptr, account});
  memory.add(*block, bytes, this_part());
  return *block;
}

Block& Capture::new_block(MemoryPool& pool, const Request& request) {
  if (pool.location() && pool.source().device_bytes() == unlimited) pool.source().measure();
  const std::size_t half = pool.source().capacity() / 2;
  const bool plentiful =
      request.bytes <= std::min(half - std::min(half, pool.lent_bytes()), sizes::largest) &&
      !work_.runtime().state(passkey).memory().has_waiters();
  if (plentiful) {
    if (Block* const block = pool.reuse(request)) return *block;
    if (Block* const block = pool.grow(request)) return *block;
  }
  if (settings_.waits_for_memory) return wait_for_block(pool, request);
  if (plentiful) full_pool_ = &pool;
  throw OutOfMemory{"memory is too short to set some aside for a recording"};
}

// The wait may need a free, which would ruin the capture. So the capture ends, and afterwards a new one adds
// to the same graph.
Block& Capture::wait_for_block(MemoryPool& pool, const Request& request) {
  cudaStream_t origin = stream().handle();
  const std::vector<cudaGraphNode_t> so_far = nodes_of(graph());
  capturing_ = false;
  check(cudaStreamEndCapture(origin, &graph_), "cudaStreamEndCapture");
  turn_.reset();
  Block* block = nullptr;
  const std::exception_ptr error =
      caught([&] { block = &work_.runtime().state(passkey).memory().allocate(pool, request); });
  if (block != nullptr) keep(*block);
  // It goes on even after an error, which the user's code may catch.
  turn_.emplace();
  check(cudaStreamBeginCaptureToGraph(origin, graph_, so_far.data(), nullptr, so_far.size(),
                                      cudaStreamCaptureModeThreadLocal),
        "cudaStreamBeginCaptureToGraph");
  capturing_ = true;
  if (error) std::rethrow_exception(error);
  return *block;
}

void Capture::read(FutureState& future, Access access) {
  const auto is_known = [&](const RecordedWork::Input& input) { return &state_of(input.future) == &future; };
  if (std::ranges::none_of(work_.inputs_, is_known))
    work_.inputs_.push_back({FutureBase{Ref<FutureState>{&future}}, access});
}

}  // namespace sluice::detail

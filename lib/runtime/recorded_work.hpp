#pragma once

#include <mutex>
#include <string>
#include <string_view>
#include <vector>

#include <sluice/runtime/runtime_link.hpp>

#include "runtime/recorded_memory.hpp"

namespace sluice::detail {

/// An executable graph, and all that its nodes point to. A Capture fills it. After that it does not change,
/// and any threads may launch it. Each scope that does so holds it until that work has ended.
class RecordedWork final : public Counted, private Task {
 public:
  /// A product that the work reads.
  struct Input {
    FutureBase future;
    Access access;
  };

  /// Throws unless `device` is one of the runtime's.
  RecordedWork(RuntimeLink runtime, std::string_view name, int device);

  [[nodiscard]] const RuntimeLink& runtime() const noexcept { return runtime_; }
  [[nodiscard]] const std::string& name() const noexcept { return name_; }
  [[nodiscard]] int device() const noexcept { return device_; }
  [[nodiscard]] const RecordedMemory& memory() const noexcept { return memory_; }
  /// Counts it among the runtime's Expendables. Call it before the capture.
  void make_expendable() noexcept;
  /// Whether a constant that it read has been replaced since.
  [[nodiscard]] bool outdated() const;

  /// Orders the scope after all that the work needs, and has the scope hold it.
  void prepare(Scope& scope);
  /// Queues the work in a scope that has been prepared.
  void launch(Scope& scope) const;

 private:
  friend class Capture;

  ~RecordedWork() override = default;
  void unreferenced() noexcept override;
  /// Destroys the graph, on a thread that may block, and then this object.
  void run() noexcept override;
  void destroy_streams() noexcept;

  RuntimeLink runtime_;
  std::string name_;
  int device_;
  RecordedMemory memory_;
  HoldList holds_;
  std::vector<Input> inputs_;
  std::vector<Ref<Stream>> streams_;  // Those that it was captured on, until no capture needs them.
  bool expendable_ = false;
  mutable std::mutex launching_;  // CUDA's graph objects are not thread-safe.
  cudaGraphExec_t graph_ = nullptr;
};

}  // namespace sluice::detail

#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <stdexcept>
#include <string>

#include <sluice/core/error.hpp>

namespace sluice {
class Context;
class Runtime;
}  // namespace sluice

namespace bench {

/// What passes from body to body. Each adds one, so the last shows whether all of them ran.
using Value = std::uint64_t;

inline void expect(Value got, Value wanted) {
  if (got == wanted) return;
  throw std::runtime_error{"a round ended with " + std::to_string(got) + ", not " + std::to_string(wanted)};
}

/// Launches a kernel of the do-nothing runtime.
inline void launch(cudaStream_t stream) {
  sluice::check(cudaLaunchKernel(static_cast<const void*>(nullptr), {}, {}, nullptr, 0, stream), "a launch");
}

/// Something to measure, set up once and then run many times.
class Workload {
 public:
  explicit Workload(std::size_t units) : units_{units} {}
  virtual ~Workload() = default;
  Workload(const Workload&) = delete;
  Workload& operator=(const Workload&) = delete;

  /// The producers or tasks in one round.
  [[nodiscard]] std::size_t units() const { return units_; }
  /// Returns once all the work has ended. Throws if a round's result is wrong.
  virtual void run(std::size_t rounds) = 0;

 private:
  std::size_t units_;
};

enum class Shape : std::uint8_t {
  chain,
  chain_alloc,
  diamond,
  synchronizing,
  chain_alloc_opaque,  ///< As `chain_alloc`, but its products' type does not have `owns_its_buffers`.
  transfers,           ///< An upload, `chain_alloc`, and a download.
  buffers,             ///< A chain of kernels that pass plain buffers.
  uploaded_buffers,    ///< The same between an upload and a download.
  varied_buffers,      ///< That again, with another size in each frame.
};

inline constexpr std::size_t chain_length = 16;
inline constexpr std::size_t diamond_width = 4;
inline constexpr std::size_t allocation_bytes = 4096;

struct Setup {
  Shape shape = Shape::chain;
  std::size_t length = chain_length;
  std::size_t lanes = 1;
  /// Of the runtime's own pool; 0 means the inline executor.
  std::size_t threads = 1;
  std::size_t backlog = 4;
  /// Whether each body launches a kernel, rather than only take its stream.
  bool launches = false;
  /// Whether the kernels are replayable or, by hand, are launched as one graph.
  bool replays = false;
};

using Errand = std::function<void(sluice::Context&)>;

std::unique_ptr<Workload> pipeline(const Setup& setup);
/// A chain on the inline executor, whose bodies also run the errand that `prepare` gives.
std::unique_ptr<Workload> chain_with_errand(const std::function<Errand(sluice::Runtime&)>& prepare);
std::unique_ptr<Workload> enqueue_chain();
std::unique_ptr<Workload> by_hand(const Setup& setup);

// Each of these is built only if its library is there.
std::unique_ptr<Workload> fft_lease();
std::unique_ptr<Workload> kernel_hit();
std::unique_ptr<Workload> tbb_chain();
std::unique_ptr<Workload> taskflow_chain();

}  // namespace bench

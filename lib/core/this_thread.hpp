#pragma once

#include <cstddef>
#include <exception>
#include <string_view>
#include <utility>
#include <vector>

#include <sluice/core/counted.hpp>

namespace sluice::detail {

class CudaSection;
class DeferredReports;

/// Takes a reference to what is dropped on a thread, because work that is being queued there may still use
/// it.
class Keeper {
 public:
  virtual void keep(Counted& object) noexcept = 0;

  /// These two are for the checking mode, which asks whether a download is still writing some pinned bytes.
  [[nodiscard]] virtual bool has_arrived(const void* first, std::size_t bytes) noexcept = 0;
  [[nodiscard]] virtual std::string_view name() const noexcept = 0;

 protected:
  ~Keeper() = default;
};

/// What the library is doing further up this thread's stack.
struct ThreadState {
  CudaSection* section = nullptr;  ///< The innermost stretch of CUDA calls.
  Keeper* keeper = nullptr;
  DeferredReports* reports = nullptr;
  int unfinished = 0;     ///< Jobs under way here, which a runtime would wait for before it closes.
  bool retiring = false;  ///< Completing work: a wait here could be a wait for itself.
  bool ours = false;
  bool capture_relaxed = false;
  bool has_context = false;  ///< Known only inside a section, and on the library's own threads.
};

// In the default model, a thread's first access from a plug-in could allocate, and abort if that failed.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState this_thread{};

/// Whether waiting here for a runtime or pipeline to drain would include waiting for this very thread.
inline bool inside_library() noexcept { return this_thread.unfinished > 0 || this_thread.retiring; }

/// Marks a block in which what is dropped is no concern of the thread's keeper.
class NoKeeper {
 public:
  NoKeeper() noexcept : keeper_{std::exchange(this_thread.keeper, nullptr)} {}
  ~NoKeeper() { this_thread.keeper = keeper_; }
  NoKeeper(const NoKeeper&) = delete;
  NoKeeper& operator=(const NoKeeper&) = delete;

 private:
  Keeper* keeper_;
};

/// Marks a block that completes work. The user's destructors and continuations that run there may not wait.
class Retiring {
 public:
  Retiring() noexcept : was_retiring_{std::exchange(this_thread.retiring, true)} {}
  ~Retiring() { this_thread.retiring = was_retiring_; }
  Retiring(const Retiring&) = delete;
  Retiring& operator=(const Retiring&) = delete;

 private:
  NoKeeper no_keeper_;
  bool was_retiring_;
};

/// Keeps `report` from calling the user's handler until the end of the block. Declare it before a lock.
class DeferredReports {
 public:
  DeferredReports() noexcept : outer_{std::exchange(this_thread.reports, this)} {}
  ~DeferredReports();
  DeferredReports(const DeferredReports&) = delete;
  DeferredReports& operator=(const DeferredReports&) = delete;

  void add(const std::exception_ptr& error) { errors_.push_back(error); }

 private:
  DeferredReports* outer_;
  std::vector<std::exception_ptr> errors_;
};

}  // namespace sluice::detail

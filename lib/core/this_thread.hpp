#pragma once

#include <exception>
#include <utility>
#include <vector>

namespace sluice::detail {

class CudaSection;
class DeferredReports;
class HoldList;

/// What the library is doing further up this thread's stack.
struct ThreadState {
  CudaSection* section = nullptr;  ///< The innermost stretch of CUDA calls.
  HoldList* open_scope = nullptr;  ///< Takes over buffers that are dropped while it is open.
  DeferredReports* reports = nullptr;
  int scopes = 0;         ///< Open scopes and running lanes.
  bool retiring = false;  ///< Completing work: a wait here could be a wait for itself.
  bool ours = false;
  bool capture_relaxed = false;
  bool has_context = false;  ///< Known only inside a section, and on the library's own threads.
};

// Initial-exec makes each access one instruction. The loader reserves room for this much in a plug-in.
[[gnu::tls_model("initial-exec")]] inline constinit thread_local ThreadState this_thread{};

/// Whether waiting here for a runtime or pipeline to drain would include waiting for this very thread.
inline bool inside_library() noexcept { return this_thread.scopes > 0 || this_thread.retiring; }

/// Marks a block in which what is dropped is no concern of a scope that happens to be open.
class OutsideScope {
 public:
  OutsideScope() noexcept : open_scope_{std::exchange(this_thread.open_scope, nullptr)} {}
  ~OutsideScope() { this_thread.open_scope = open_scope_; }
  OutsideScope(const OutsideScope&) = delete;
  OutsideScope& operator=(const OutsideScope&) = delete;

 private:
  HoldList* open_scope_;
};

/// Marks a block that completes work. The user's destructors and continuations that run there may not wait.
class Retiring {
 public:
  Retiring() noexcept : was_retiring_{std::exchange(this_thread.retiring, true)} {}
  ~Retiring() { this_thread.retiring = was_retiring_; }
  Retiring(const Retiring&) = delete;
  Retiring& operator=(const Retiring&) = delete;

 private:
  OutsideScope outside_;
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

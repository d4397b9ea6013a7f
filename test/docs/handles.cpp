#include "given.hpp"

namespace docs {

using SolverHandle = struct SolverState*;
SolverHandle solver_create(void* workspace);
void solver_destroy(SolverHandle handle);
void solver_set_stream(SolverHandle handle, cudaStream_t stream);
void solver_solve(SolverHandle handle, float* values);

class Solver {
 public:
  explicit Solver(sluice::Context& ctx) : workspace_{ctx.allocate<std::byte>(1 << 20)} {
    handle_ = solver_create(workspace_.data());
  }
  ~Solver() { solver_destroy(handle_); }
  Solver(const Solver&) = delete;

  void set_stream(cudaStream_t stream) { solver_set_stream(handle_, stream); }
  std::size_t bytes() const { return workspace_.size(); }  // Optional, for the counters and the bound.
  void solve(float* values) { solver_solve(handle_, values); }

 private:
  sluice::Buffer<std::byte> workspace_;
  SolverHandle handle_;
};

void solve(sluice::Runtime& runtime) {
  sluice::HandlePool<Solver> solvers{runtime, {.name = "solvers"}};
  runtime.enqueue([&](sluice::Context& ctx) {
    auto values = ctx.zeros<float>(1024);
    const auto solver = solvers.lease(ctx);
    solver->solve(values.data());
  });
}

}  // namespace docs

#include <sluice/pipeline/pipeline.hpp>

#include "cases/graphs.hpp"

namespace bench {
namespace {

std::unique_ptr<sluice::Runtime> make_runtime(std::size_t threads) {
  return std::make_unique<sluice::Runtime>(sluice::RuntimeOptions{
      .executor = threads == 0 ? sluice::inline_executor() : nullptr,
      .threads = threads,
      .allocator = sluice::caching_allocator(),  // Whatever SLUICE_ALLOCATOR says.
  });
}

class Frames final : public Workload {
 public:
  Frames(std::unique_ptr<sluice::Runtime> runtime, Wired wired, const Setup& setup)
      : Workload{wired.producers},
        runtime_{std::move(runtime)},
        check_{std::move(wired.check)},
        pipeline_{*runtime_, std::move(wired.graph), {.lanes = setup.lanes, .backlog = setup.backlog}} {}

  void run(std::size_t rounds) override {
    const Value end = submitted_ + rounds;
    pipeline_.run([&] { return submitted_ < end ? std::optional{submitted_++} : std::nullopt; },
                  [&](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
                    check_(index, frame.get());
                    ++checked_;
                  });
    pipeline_.drain();
    expect(checked_, end);
  }

 private:
  std::unique_ptr<sluice::Runtime> runtime_;
  decltype(Wired::check) check_;
  sluice::Pipeline<Value> pipeline_;
  Value submitted_ = 0;
  Value checked_ = 0;
};

class Enqueues final : public Workload {
 public:
  Enqueues() : Workload{chain_length} { runtime_->warm_up(2 * chain_length); }

  void run(std::size_t rounds) override {
    for (Value round = 0; round < rounds; ++round) {
      sluice::Future<Value> last;
      for (std::size_t i = 0; i < chain_length; ++i) {
        last = runtime_->enqueue([&](sluice::Context& ctx) {
          const Value value = i == 0 ? round : ctx.get(last);
          static_cast<void>(ctx.stream());
          return value + 1;
        });
      }
      expect(last.get(), round + chain_length);
    }
  }

 private:
  std::unique_ptr<sluice::Runtime> runtime_ = make_runtime(1);
};

}  // namespace

std::unique_ptr<Workload> pipeline(const Setup& setup) {
  return std::make_unique<Frames>(make_runtime(setup.threads), wire(setup), setup);
}

std::unique_ptr<Workload> chain_with_errand(const std::function<Errand(sluice::Runtime&)>& prepare) {
  auto runtime = make_runtime(0);
  Wired wired = wire_chain(prepare(*runtime));
  return std::make_unique<Frames>(std::move(runtime), std::move(wired), Setup{});
}

std::unique_ptr<Workload> enqueue_chain() { return std::make_unique<Enqueues>(); }

}  // namespace bench

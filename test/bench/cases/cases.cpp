#include "cases/cases.hpp"

#include <algorithm>

namespace bench {
namespace {

constexpr auto pending = null_cuda::Completion::when_awaited;

Factory frames(const Setup& setup) {
  return [setup] { return pipeline(setup); };
}

[[maybe_unused]] Case errand(std::string name, Factory make) {
  return {.name = std::move(name), .make = std::move(make), .baseline = [] {
            return chain_with_errand([](sluice::Runtime&) -> Errand { return [](sluice::Context&) {}; });
          }};
}

std::vector<Case> list_cases() {
  const std::vector<std::pair<std::string, Shape>> shapes{{"chain", Shape::chain},
                                                          {"chain_alloc", Shape::chain_alloc},
                                                          {"diamond", Shape::diamond},
                                                          {"synchronizing", Shape::synchronizing}};
  std::vector<Case> cases;
  const auto add = [&](Case one) { cases.push_back(std::move(one)); };

  for (const auto& [name, shape] : shapes) add({name, frames({shape}), name == "chain" ? "tbb" : "chain"});
  add({"enqueue", enqueue_chain, "chain"});
#ifdef BENCH_FFT
  add(errand("fft_lease", fft_lease));
#endif
#ifdef BENCH_JIT
  add(errand("kernel_hit", kernel_hit));
#endif

  for (const auto& [name, shape] : shapes) add({name + "_pending", frames({shape}), name, pending});
  add({"enqueue_pending", enqueue_chain, "enqueue", pending});
  for (const auto& [name, shape] : shapes)
    add({name + "_inline", frames({.shape = shape, .threads = 0}), name});

  for (const std::size_t length : {160, 1600, 10000}) {
    add({"chain_" + std::to_string(length), frames({.length = length}), "chain"});
  }
  add({"chain_64_lanes", frames({.lanes = 64}), "chain"});
  const auto add_threads = [&](const std::string& name, Setup setup) {
    setup.lanes = 4;
    add({name + "_4_lanes", frames(setup)});
    setup.threads = 2;
    add({name + "_2_threads", frames(setup), name + "_4_lanes"});
  };
  for (const auto& [name, shape] : {shapes[0], shapes[1]}) {
    add_threads(name, {.shape = shape});
    add_threads(name + "_backlog", {.shape = shape, .backlog = 256});
    add_threads(name + "_160", {.shape = shape, .length = 160});
  }

  for (const auto& [name, shape] : shapes)
    add({name + "_by_hand", [which = shape] { return by_hand({which}); }, name});
#ifdef BENCH_TBB
  add({"tbb", tbb_chain});
#endif
#ifdef BENCH_TASKFLOW
  add({"taskflow", taskflow_chain, "chain"});
#endif
  return cases;
}

}  // namespace

const std::vector<Case>& all_cases() {
  static const std::vector<Case> cases = list_cases();
  return cases;
}

const Case* find_case(std::string_view name) {
  const auto found = std::ranges::find(all_cases(), name, &Case::name);
  return found != all_cases().end() ? &*found : nullptr;
}

}  // namespace bench

#include "worker.hpp"

#include <exception>
#include <memory>
#include <stdexcept>
#include <utility>

#include <sluice/sluice.hpp>

#include "search/search.hpp"

namespace matched_filter {
namespace {

int choose_device(int rank_on_node) {
  const sluice::Machine machine = sluice::inspect_machine();
  if (machine.devices.empty()) throw std::runtime_error{"there is no GPU to use: " + machine.why_no_devices};
  return machine.devices[static_cast<std::size_t>(rank_on_node) % machine.devices.size()].id;
}

void search_signals(Desk& desk, const Inputs& inputs, sluice::Runtime& runtime, sluice::KernelCache& cache) {
  sluice::FftPlanPool plans{runtime};
  Search search = make_search(runtime, plans, cache, inputs.templates, {.rate = inputs.rate});
  // With no backlog a rank takes a signal only when it can start on it, so a slow rank hoards none.
  sluice::Pipeline<Signal> pipeline{runtime, std::move(search.graph), {.lanes = 2, .backlog = 0}};
  std::vector<std::size_t> by_frame;

  const auto source = [&]() -> std::optional<Signal> {
    while (const auto index = desk.take()) {
      try {
        Signal samples = inputs.signals.at(*index).load();
        by_frame.push_back(*index);
        return samples;
      } catch (const std::exception& error) {
        desk.deliver({.signal = *index, .error = error.what()});
      }
    }
    return std::nullopt;
  };

  const auto sink = [&](std::uint64_t index, const sluice::Future<sluice::Frame>& frame) {
    if (const auto error = frame.status().error()) {
      desk.deliver({.signal = by_frame[index], .error = sluice::describe(error)});
    } else {
      desk.deliver({.signal = by_frame[index], .matches = frame.get().get(search.matches)});
    }
  };

  pipeline.run(source, sink, sluice::Order::as_completed);
}

}  // namespace

void work(Desk& desk, const std::function<Inputs()>& open, int rank_on_node,
          const std::filesystem::path& cache_folder) {
  Farewell farewell;
  try {
    const Inputs inputs = open();
    farewell.counts.device = choose_device(rank_on_node);
    sluice::Runtime runtime{{.devices = {farewell.counts.device}, .threads = 2}};
    sluice::KernelCache cache{runtime, {.stores = {std::make_shared<sluice::DirectoryStore>(cache_folder)}}};
    search_signals(desk, inputs, runtime, cache);
    farewell.counts.compiles = cache.stats().compiles;
    farewell.counts.cache_hits = cache.stats().store_hits;
  } catch (...) {
    farewell.error = sluice::describe(std::current_exception());
  }
  desk.leave(std::move(farewell));
}

}  // namespace matched_filter

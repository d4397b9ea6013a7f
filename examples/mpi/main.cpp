// The matched filter on many GPUs and machines. Every rank runs a pipeline and asks rank 0 for a signal
// whenever it has room; rank 0 also prints all results and errors.
#include <cstdio>
#include <exception>
#include <future>
#include <span>
#include <stdexcept>

#include <mpi.h>

#include <sluice/jit/directory_store.hpp>

#include "chirps.hpp"
#include "io/text.hpp"
#include "link.hpp"
#include "options.hpp"
#include "worker.hpp"

namespace matched_filter {
namespace {

constexpr const char* mpi_usage =
    R"(Usage: mpirun -n RANKS matched_filter_mpi [--rate HZ --templates T.npy... --signals S.npy...] [--csv]

Searches as matched_filter does, on one GPU for each rank. Every rank must be able to read the files.
)";

struct Place {
  int rank = 0;
  int ranks = 0;
  int rank_on_node = 0;
};

Place find_place() {
  Place place;
  MPI_Comm_rank(MPI_COMM_WORLD, &place.rank);
  MPI_Comm_size(MPI_COMM_WORLD, &place.ranks);
  MPI_Comm node = MPI_COMM_NULL;
  MPI_Comm_split_type(MPI_COMM_WORLD, MPI_COMM_TYPE_SHARED, place.rank, MPI_INFO_NULL, &node);
  MPI_Comm_rank(node, &place.rank_on_node);
  MPI_Comm_free(&node);
  return place;
}

Inputs inputs_of(const Options& options) {
  return options.rate ? open_inputs(*options.rate, options.templates, options.signals) : make_up_inputs();
}

// Every rank passes through here once, so that none waits for a rank 0 that has given up.
bool agree_to_start(bool start) { return !broadcast(start ? "start" : "").empty(); }

[[noreturn]] void end_job(const std::exception& error) {
  complain(error.what());
  MPI_Abort(MPI_COMM_WORLD, 1);
  std::terminate();
}

int lead(const Place& place, std::span<const char* const> arguments, const std::string& cache_folder) {
  Options options;
  Inputs inputs;
  std::optional<int> status;
  try {
    options = parse_options(arguments);
    if (options.plot || options.trace || options.graph || options.profile) {
      throw UsageError{"--plot, --graph, --trace and --profile are for matched_filter alone"};
    }
    if (options.help) {
      status = std::fputs(mpi_usage, stdout) < 0 ? 1 : 0;
    } else {
      inputs = inputs_of(options);
    }
  } catch (const std::exception& error) {
    complain(error.what());
    status = dynamic_cast<const UsageError*>(&error) != nullptr ? 2 : 1;
  }
  if (!agree_to_start(!status)) return *status;

  // Its own share runs on another thread, so that a slow frame here keeps no other rank waiting.
  Dispatcher dispatcher{inputs, options.csv, place.ranks};
  auto own_share = std::async(std::launch::async, [&] {
    Dispatcher::Seat seat{dispatcher, 0};
    work(seat, [&] { return inputs; }, place.rank_on_node, cache_folder);
  });
  serve(dispatcher, place.ranks);
  own_share.get();
  return dispatcher.finish() ? 0 : 1;
}

int run(std::span<const char* const> arguments) {
  const Place place = find_place();
  // A launcher need not pass the environment on, so rank 0's folder counts for all.
  const std::string cache_folder = broadcast(sluice::default_cache_directory());
  if (place.rank == 0) return lead(place, arguments, cache_folder);
  if (agree_to_start(true)) {
    RemoteDesk desk;
    work(desk, [&] { return inputs_of(parse_options(arguments)); }, place.rank_on_node, cache_folder);
  }
  // A launcher kills the other ranks when one exits with a failure, and rank 0 may not have said why yet.
  return 0;
}

}  // namespace
}  // namespace matched_filter

int main(int argc, char** argv) {
  int threading = MPI_THREAD_SINGLE;
  MPI_Init_thread(&argc, &argv, MPI_THREAD_FUNNELED, &threading);
  try {
    if (threading < MPI_THREAD_FUNNELED) throw std::runtime_error{"this MPI does not allow threads"};
    const int status = matched_filter::run({argv + 1, argv + argc});
    MPI_Finalize();
    return status;
  } catch (const std::exception& error) {
    matched_filter::end_job(error);  // Other ranks may be waiting for this one.
  }
}

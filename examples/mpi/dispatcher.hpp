#pragma once

#include <cstddef>
#include <map>
#include <mutex>
#include <set>
#include <vector>

#include "desk.hpp"
#include "io/report.hpp"

namespace matched_filter {

/// Rank 0's books: hands each signal out once, and reports each once, in order. Any threads may call at once.
class Dispatcher {
 public:
  /// One rank's view of it.
  class Seat final : public Desk {
   public:
    Seat(Dispatcher& dispatcher, int rank) : books_{dispatcher}, rank_{static_cast<std::size_t>(rank)} {}

    std::optional<std::size_t> take() override;
    void deliver(Result result) override;
    void leave(Farewell farewell) override;

   private:
    Dispatcher& books_;
    std::size_t rank_;
  };

  /// `inputs` must outlive it.
  Dispatcher(const Inputs& inputs, bool csv, int ranks);

  /// Once every rank has left: prints what each did, and says whether all went well.
  bool finish();

 private:
  struct Rank {
    std::set<std::size_t> owed;
    std::size_t taken = 0;
    Farewell farewell;
  };

  void record(Result result);

  const Inputs& inputs_;
  std::mutex mutex_;
  Report report_;
  std::vector<Rank> ranks_;
  std::size_t handed_out_ = 0;
  std::size_t reported_ = 0;
  std::map<std::size_t, Result> early_;  // Those that wait for an earlier signal's.
};

}  // namespace matched_filter

#pragma once

// The messages between rank 0 and the others. All of this is for the thread that started MPI.

#include <string>

#include "desk.hpp"
#include "dispatcher.hpp"

namespace matched_filter {

/// Rank 0's desk, as any other rank reaches it.
class RemoteDesk final : public Desk {
 public:
  std::optional<std::size_t> take() override;
  void deliver(Result result) override;
  void leave(Farewell farewell) override;
};

/// On rank 0: answers the other ranks until they have all left.
void serve(Dispatcher& dispatcher, int ranks);

/// Gives rank 0's `text` to every rank, all of which must call.
[[nodiscard]] std::string broadcast(std::string text);

}  // namespace matched_filter

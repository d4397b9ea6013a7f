// MPI ends the job if one of its calls fails, so none is checked. Values travel as bytes, which takes the
// ranks to be built alike.
#include "link.hpp"

#include <chrono>
#include <cstdint>
#include <span>
#include <thread>
#include <vector>

#include <mpi.h>

namespace matched_filter {
namespace {

// A request says what it is; the parts that follow it arrive in order.
enum class Request : std::uint8_t { take, deliver, leave };
constexpr int request_tag = 0;
constexpr int part_tag = 1;

template <class T>
void send(std::span<const T> values, int to, int tag = part_tag) {
  MPI_Send(values.data(), static_cast<int>(values.size_bytes()), MPI_BYTE, to, tag, MPI_COMM_WORLD);
}

template <class T>
void send_one(const T& value, int to, int tag = part_tag) {
  send(std::span{&value, 1}, to, tag);
}

// A blocking receive would spin on a core that the pipeline needs.
MPI_Status wait_for_message(int from, int tag) {
  while (true) {
    int arrived = 0;
    MPI_Status status;
    MPI_Iprobe(from, tag, MPI_COMM_WORLD, &arrived, &status);
    if (arrived != 0) return status;
    std::this_thread::sleep_for(std::chrono::microseconds{200});
  }
}

template <class T>
std::vector<T> receive(int from, int tag = part_tag) {
  const MPI_Status status = wait_for_message(from, tag);
  int bytes = 0;
  MPI_Get_count(&status, MPI_BYTE, &bytes);
  std::vector<T> values(static_cast<std::size_t>(bytes) / sizeof(T));
  MPI_Recv(values.data(), bytes, MPI_BYTE, from, tag, MPI_COMM_WORLD, MPI_STATUS_IGNORE);
  return values;
}

// With its terminator, which tells an empty message from none.
void send_error(const std::optional<std::string>& error) {
  send(error ? std::span{error->c_str(), error->size() + 1} : std::span<const char>{}, 0);
}

std::optional<std::string> receive_error(int from) {
  const auto text = receive<char>(from);
  if (text.empty()) return std::nullopt;
  return std::string{text.begin(), text.end() - 1};
}

}  // namespace

std::optional<std::size_t> RemoteDesk::take() {
  send_one(Request::take, 0, request_tag);
  return receive<std::optional<std::size_t>>(0).front();
}

void RemoteDesk::deliver(Result result) {
  send_one(Request::deliver, 0, request_tag);
  send_one(result.signal, 0);
  send<Match>(result.matches, 0);
  send_error(result.error);
}

void RemoteDesk::leave(Farewell farewell) {
  send_one(Request::leave, 0, request_tag);
  send_one(farewell.counts, 0);
  send_error(farewell.error);
}

void serve(Dispatcher& dispatcher, int ranks) {
  for (int working = ranks - 1; working > 0;) {
    const int rank = wait_for_message(MPI_ANY_SOURCE, request_tag).MPI_SOURCE;
    Dispatcher::Seat seat{dispatcher, rank};
    switch (receive<Request>(rank, request_tag).front()) {
      case Request::take:
        send_one(seat.take(), rank);
        break;
      case Request::deliver:
        seat.deliver({receive<std::size_t>(rank).front(), receive<Match>(rank), receive_error(rank)});
        break;
      case Request::leave:
        seat.leave({receive<Farewell::Counts>(rank).front(), receive_error(rank)});
        --working;
        break;
    }
  }
}

std::string broadcast(std::string text) {
  auto size = static_cast<int>(text.size());
  MPI_Bcast(&size, 1, MPI_INT, 0, MPI_COMM_WORLD);
  text.resize(static_cast<std::size_t>(size));
  MPI_Bcast(text.data(), size, MPI_CHAR, 0, MPI_COMM_WORLD);
  return text;
}

}  // namespace matched_filter

#include <array>
#include <atomic>
#include <bitset>
#include <random>
#include <thread>
#include <vector>

#include "fixtures.hpp"

namespace fixtures {
namespace {

struct TwoStreams {
  const Memory data;
  const Memory other;
  const Stream first;
  const Stream second;

  [[nodiscard]] std::string findings() const {
    first.finish();
    second.finish();
    return finding_kinds();
  }
};

TEST_CASE_METHOD(TwoStreams, "A race names both operations, their streams, the allocation and the bytes") {
  fill(first, data, 16, 1);
  ok(cudaMemsetAsync(data + 8, 0, 64, second));
  ok(cudaDeviceSynchronize());
  const auto found = sluice_sim::take_findings();
  REQUIRE(found.size() == 1);
  unsigned long long id = 0;
  ok(cudaStreamGetId(first, &id));
  INFO(found[0].text);
  for (const std::string& part : {"fill_kernel(int*, int, int, int) on stream " + std::to_string(id),
                                  std::string{"race: bytes [32, 64) of an allocation of 1024 bytes"},
                                  std::string{"written by cudaMemsetAsync on stream"}}) {
    CHECK(found[0].text.find(part) != std::string::npos);
  }
}

TEST_CASE_METHOD(TwoStreams, "A race is found whichever of the two ran first") {
  for (const Stream* held : {&first, &second}) {
    {
      const Hold hold{*held};
      fill(first, data, 16, 1);
      copy(second, other, data, 16);
      (held == &first ? second : first).finish();
    }
    CHECK(findings() == "race");
  }
}

TEST_CASE_METHOD(TwoStreams, "An atomic races with a plain access but not with another atomic") {
  increment_atomically(first, data);
  increment_atomically(second, data);
  CHECK(findings().empty());
  increment_atomically(first, data);
  copy(second, other, data, 1);
  CHECK(findings() == "race");
}

TEST_CASE_METHOD(TwoStreams, "Parts that do not meet are no race") {
  SECTION("halves") {
    fill(first, data, 128, 1);
    fill(second, data + 128, 128, 2);
  }
  SECTION("interleaved elements") {
    fill(first, data, 128, 1, 2);
    fill(second, data + 1, 128, 2, 2);
  }
  SECTION("interleaved rows") {
    ok(cudaMemset2DAsync(data, 64, 1, 31, 16, first));
    ok(cudaMemcpy2DAsync(data.as<char>() + 31, 64, other, 33, 33, 16, cudaMemcpyDefault, second));
  }
  SECTION("shared reads") {
    copy(first, other, data, 128);
    copy(second, other + 128, data, 128);
  }
  CHECK(findings().empty());
}

TEST_CASE_METHOD(TwoStreams, "Every way of ordering prevents a race") {
  fill(first, data, 16, 1);
  const Event event;
  ok(cudaEventRecord(event, first));
  SECTION("an event wait") { second.wait_for(first); }
  SECTION("a wait through a third stream") {
    const Stream third;
    third.wait_for(first);
    second.wait_for(third);
  }
  SECTION("waiting for the stream") { first.finish(); }
  SECTION("waiting for the device") { ok(cudaDeviceSynchronize()); }
  SECTION("waiting for an event on another thread") {
    std::thread{[&] { cudaEventSynchronize(event); }}.join();
  }
  SECTION("a query that succeeds") {
    while (cudaEventQuery(event) == cudaErrorNotReady) std::this_thread::yield();
  }
  SECTION("a host function that tells the host") {
    std::atomic<bool> told{false};
    ok(cudaLaunchHostFunc(first, [](void* flag) { *static_cast<std::atomic<bool>*>(flag) = true; }, &told));
    while (!told) std::this_thread::yield();
  }
  copy(second, other, data, 16);
  CHECK(other.read(second) == 1);
  CHECK(findings().empty());
}

TEST_CASE_METHOD(TwoStreams, "What only looks like ordering leaves a race") {
  SECTION("an event recorded too early") {
    second.wait_for(first);
    fill(first, data, 16, 1);
  }
  SECTION("the default stream between non-blocking streams") {
    fill(first, data, 16, 1);
    ok(cudaMemset(other, 0, 4));
    ok(cudaStreamSynchronize(nullptr));
  }
  SECTION("a hidden synchronisation") {
    const sluice_sim::ScopedReset reset;
    sluice_sim::set_hidden_synchronization();
    fill(first, data, 16, 1);
    void* pointer = nullptr;
    ok(cudaMalloc(&pointer, 4));
    ok(cudaFree(pointer));
  }
  SECTION("the return of a copy from pageable memory") {
    const int value = 1;
    ok(cudaMemcpy(data, &value, sizeof value, cudaMemcpyHostToDevice));
  }
  fill(second, data, 16, 2);
  ok(cudaDeviceSynchronize());
  CHECK(findings() == "race");
}

TEST_CASE_METHOD(TwoStreams, "A destroyed stream's work still races with that of the next stream made") {
  const sluice_sim::ScopedReset reset;
  sluice_sim::set_hidden_synchronization();
  for (int i = 0; i < 2; ++i) {
    cudaStream_t stream = nullptr;
    ok(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    fill(stream, data, 16, i);
    ok(cudaStreamDestroy(stream));
    ok(cudaFreeHost(nullptr));  // Runs the work without telling the host.
  }
  ok(cudaDeviceSynchronize());
  CHECK(findings() == "race");
}

/// A random program of copies, waits and synchronisations, beside the plainest model of it: each operation
/// has the set of those before it, and every pair is compared.
class RandomProgram {
 public:
  explicit RandomProgram(unsigned seed) : random_{seed} {}

  bool run_and_predict_race() {
    while (operations_.size() < Set{}.size()) {
      const std::size_t stream = below(streams_.size());
      const std::size_t choice = below(10);
      if (choice < 5) {
        const std::size_t other = below(streams_.size());
        streams_.at(stream).wait_for(streams_.at(other));
        before_.at(stream) |= before_.at(other);
      } else if (choice == 5) {
        streams_.at(stream).finish();
        seen_ |= before_.at(stream);
      } else {
        add_copy(stream);
      }
    }
    return race_;
  }

 private:
  using Set = std::bitset<6>;
  using Bytes = std::bitset<128>;

  std::size_t below(std::size_t limit) { return random_() % limit; }

  void add_copy(std::size_t stream) {
    const std::size_t size = 1 + below(12);
    const std::size_t from = below(Bytes{}.size() - size);
    const std::size_t to = below(Bytes{}.size() - size);
    const Bytes ones{(1U << size) - 1};
    const Bytes read = ones << from;
    const Bytes written = ones << to;
    if ((read & written).any()) return;
    ok(cudaMemcpyAsync(data_.as<char>() + to, data_.as<char>() + from, size, cudaMemcpyDefault,
                       streams_.at(stream)));
    Set& before = before_.at(stream) |= seen_;
    for (std::size_t i = 0; i < operations_.size(); ++i) {
      const auto& [old_read, old_written] = operations_[i];
      race_ |= !before[i] && ((old_written & (read | written)) | (old_read & written)).any();
    }
    before.set(operations_.size());
    operations_.emplace_back(read, written);
  }

  std::mt19937 random_;
  Memory data_;
  std::array<Stream, 3> streams_;
  std::array<Set, 3> before_;
  Set seen_;
  std::vector<std::pair<Bytes, Bytes>> operations_;
  bool race_ = false;
};

TEST_CASE("Random programs have a finding exactly when a comparison of all pairs finds a race") {
  constexpr unsigned programs = 300;
  unsigned racy = 0;
  for (unsigned seed = 0; seed < programs; ++seed) {
    const bool race = RandomProgram{seed}.run_and_predict_race();
    INFO("seed " << seed);
    REQUIRE(finding_kinds().starts_with("race") == race);
    racy += race ? 1 : 0;
  }
  CHECK(racy > programs / 10);
  CHECK(racy < programs - programs / 10);
}

}  // namespace
}  // namespace fixtures

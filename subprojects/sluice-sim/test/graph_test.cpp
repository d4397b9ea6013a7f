// The findings and faults of graphs. What graphs do is in the conformance tests.
#include <algorithm>
#include <optional>
#include <random>
#include <thread>

#include "graphs.hpp"
#include "ptx/seed.hpp"

namespace fixtures {
namespace {

struct Graphs {
  const Memory data;
  const Stream first;
  const Stream second;
  const sluice_sim::ScopedReset reset;

  static std::string findings() {
    cudaDeviceSynchronize();
    return finding_kinds();
  }
};

TEST_CASE_METHOD(Graphs, "Nodes with no path between them race, and the finding names the launch") {
  Graph graph;
  graph.add_fill(data, 1);
  graph.add_copy(data + 1, data);
  for (int i = 0; i < 3; ++i) ok(graph.launch(first));
  first.finish();
  unsigned long long id = 0;
  ok(cudaStreamGetId(first, &id));
  const auto found = sluice_sim::take_findings();
  REQUIRE(found.size() == 1);
  CHECK(found[0].kind == "race");
  CHECK(found[0].text.find("in a graph on stream " + std::to_string(id)) != std::string::npos);
}

TEST_CASE_METHOD(Graphs, "A launch is ordered by its stream and by earlier launches, and by nothing else") {
  Graph graph;
  graph.add_fill(data, 1);
  ok(graph.launch(first));
  SECTION("the same executable graph on another stream") {
    ok(graph.launch(second));
    CHECK(findings().empty());
  }
  SECTION("a clone on another stream") {
    Graph clone{nullptr};
    ok(cudaGraphClone(&clone.graph, graph.graph));
    ok(clone.launch(second));
    CHECK(findings() == "race");
  }
  SECTION("plain work on another stream") {
    fill(second, data, 1, 2);
    CHECK(findings() == "race");
  }
}

TEST_CASE_METHOD(Graphs, "What a graph names must outlive its launches") {
  std::optional<Memory> memory{std::in_place};
  std::optional<Library> library{std::in_place};
  std::optional<Event> event{std::in_place};
  Capture capture{first};
  SECTION("a kernel's memory") { fill(first, *memory, 1, 1); }
  SECTION("a copy's memory") { ok(cudaMemcpyAsync(data, *memory, 4, cudaMemcpyDefault, first)); }
  SECTION("a library") { ok(library->store(first, data, 1)); }
  SECTION("an event") { ok(cudaEventRecordWithFlags(*event, first, cudaEventRecordExternal)); }
  ok(capture.replay(first));
  first.finish();
  memory.reset();
  library.reset();
  event.reset();
  CHECK(findings().empty());
  ok(capture.replay(first));
  CHECK(findings() == "use-after-free");
}

TEST_CASE_METHOD(Graphs, "A library may not be unloaded under a launch of a graph") {
  std::optional<Library> library{std::in_place};
  Capture capture{first};
  ok(library->store(first, data, 1));
  ok(capture.replay(first));
  library.reset();
  CHECK(findings() == "destroyed-in-flight");
}

TEST_CASE_METHOD(Graphs, "A graph's block may be used only between its allocation and its free") {
  Capture capture{first};
  void* pointer = nullptr;
  ok(cudaMallocAsync(&pointer, 64, first));
  int* block = static_cast<int*>(pointer);
  copy(first, data, block, 1);
  fill(first, block, 1, 7);
  ok(cudaFreeAsync(block, first));
  ok(capture.end());
  SECTION("before any launch") {}
  SECTION("after a launch, which finds it fresh each time") {
    ok(capture.replay(first));
    ok(capture.replay(first));
    CHECK(data.read(first) == -1);
    CHECK(findings().empty());
  }
  fill(first, block, 1, 1);
  CHECK(findings() == "use-after-free");
}

TEST_CASE_METHOD(Graphs, "A graph must be ordered after the free of the block that it allocates again") {
  Capture capture{first};
  void* block = nullptr;
  ok(cudaMallocAsync(&block, 64, first));
  ok(capture.replay(first));
  second.wait_for(first);
  ok(cudaFreeAsync(block, second));
  ok(capture.replay(first));
  CHECK_FALSE(findings().empty());
  ok(cudaFree(block));
}

TEST_CASE_METHOD(Graphs, "Work that misses its thread's capture is a finding on request") {
  sluice_sim::set_strict_capture();
  {
    const Capture capture{first};
    fill(first, data, 1, 1);
    std::thread{[&] { fill(second, data, 1, 2); }}.join();
    CHECK(finding_kinds().empty());
    fill(second, data, 1, 3);
  }
  CHECK(findings() == "outside-capture");
}

TEST_CASE_METHOD(Graphs, "A free that waits for the device ruins another thread's capture") {
  sluice_sim::set_hidden_synchronization();
  void* block = nullptr;
  ok(cudaMalloc(&block, 4));
  Capture capture{first};
  cudaError_t result = cudaSuccess;
  std::thread{[&] { result = cudaFree(block); }}.join();
  CHECK(result == cudaErrorStreamCaptureUnsupported);
  CHECK(capture.end() == cudaErrorStreamCaptureInvalidated);
  ok(cudaFree(block));
}

TEST_CASE_METHOD(Graphs, "A failed call leaves a valid graph without its work") {
  Capture capture{first};
  sluice_sim::fail({.call = "cudaMemsetAsync"});
  CHECK(cudaMemsetAsync(data, 1, 4, first) == cudaErrorInvalidValue);
  fill(first, data + 1, 1, 2);
  ok(capture.end());
  CHECK(capture.nodes().size() == 1);
}

TEST_CASE_METHOD(Graphs, "A failed end still ends the capture, and leaves no graph") {
  const auto before = sluice_sim::live();
  Capture capture{first};
  sluice_sim::fail({.call = "cudaStreamEndCapture"});
  CHECK(capture.end() == cudaErrorInvalidValue);
  CHECK(sluice_sim::live() == before);
  fill(first, data, 1, 2);
  CHECK(data.read(first) == 2);
}

TEST_CASE_METHOD(Graphs, "Graphs are counted, take memory, and can run out of it") {
  const auto before = sluice_sim::live();
  std::size_t free = 0;
  std::size_t total = 0;
  ok(cudaMemGetInfo(&free, &total));
  Capture capture{first};
  void* block = nullptr;
  ok(cudaMallocAsync(&block, 1 << 20, first));
  fill(first, data, 1, 1);
  ok(cudaFreeAsync(block, first));
  ok(capture.end());
  sluice_sim::set_memory_size(0, total - free + 1024);
  CHECK(cudaGraphInstantiate(&capture.executable, capture.graph, 0) == cudaErrorMemoryAllocation);
  sluice_sim::set_memory_size(0, total - free + (1 << 19));
  CHECK(capture.replay(first) == cudaErrorMemoryAllocation);
  CHECK(data.read(first) == 0);
  CHECK(sluice_sim::calls("cudaGraphInstantiate") == 2);
  CHECK(sluice_sim::live().graphs == before.graphs + 1);
  CHECK(sluice_sim::live().executable_graphs == before.executable_graphs + 1);
}

/// Random kernels, copies and fills on four streams, with random waits between them.
class RandomWork {
 public:
  enum class Way { streams, capture, nodes };

  struct Outcome {
    bool race = false;
    std::vector<int> values;  ///< Empty after a race, which leaves them open.
    bool operator==(const Outcome&) const = default;
  };

  Outcome run(unsigned long long seed, Way way) {
    std::array<int, elements> values{};
    for (std::size_t i = 0; i < elements; ++i) values.at(i) = static_cast<int>(i);
    ok(cudaMemcpyAsync(data_, values.data(), sizeof values, cudaMemcpyDefault, origin_));
    origin_.finish();
    {
      std::optional<Capture> capture;
      Graph graph;
      if (way == Way::capture) capture.emplace(origin_);
      for (int round = 0; round < (way == Way::streams ? rounds : 1); ++round)
        queue(seed, way == Way::nodes ? &graph : nullptr);
      for (int round = 0; round < rounds && way != Way::streams; ++round)
        ok(capture ? capture->replay(origin_) : graph.launch(origin_));
    }
    ok(cudaMemcpyAsync(values.data(), data_, sizeof values, cudaMemcpyDefault, origin_));
    origin_.finish();
    const auto found = sluice_sim::take_findings();
    REQUIRE(std::ranges::all_of(found, [](const auto& finding) { return finding.kind == "race"; }));
    if (!found.empty()) return {true, {}};
    return {false, {values.begin(), values.end()}};
  }

 private:
  static constexpr std::size_t elements = 48;
  static constexpr int rounds = 2;

  /// With a graph, adds nodes to that in place of queueing work.
  void queue(unsigned long long seed, const Graph* graph) {
    std::mt19937_64 random{seed};
    std::array<std::vector<cudaGraphNode_t>, 4> last;
    for (const Stream& stream : streams_) stream.wait_for(origin_);
    for (int step = 0; step < 24; ++step) {
      const std::size_t index = random() % streams_.size();
      const std::size_t other = random() % streams_.size();
      const std::size_t to = random() % elements;
      const std::size_t from = (to + 1 + random() % (elements - 1)) % elements;
      const Stream& stream = streams_.at(index);
      auto& after = last.at(index);
      const auto choice = random() % 6;
      if (choice < 3) {
        stream.wait_for(streams_.at(other));
        for (cudaGraphNode_t node : std::vector{last.at(other)}) {
          if (std::ranges::count(after, node) == 0) after.push_back(node);
        }
      } else if (graph != nullptr) {
        after = {choice == 3 ? graph->add_fill(data_ + to, step, after)
                             : graph->add_copy(data_ + to, data_ + from, after)};
      } else if (choice == 3) {
        fill(stream, data_ + to, 1, step);
      } else if (choice == 4) {
        copy(stream, data_ + to, data_ + from, 1);
      } else {
        ok(cudaMemcpyAsync(data_ + to, data_ + from, sizeof(int), cudaMemcpyDefault, stream));
      }
    }
    for (const Stream& stream : streams_) origin_.wait_for(stream);
  }

  const Memory data_;
  const Stream origin_;
  const std::array<Stream, 4> streams_;
};

TEST_CASE("Random graphs give the values and findings of the same work on streams") {
  const unsigned long long programs = 200 * stress_factor();
  unsigned long long racy = 0;
  RandomWork work;
  for (unsigned long long i = 0; i < programs; ++i) {
    const unsigned long long seed = test_seed() * programs + i;
    INFO("program " << seed);
    const auto expected = work.run(seed, RandomWork::Way::streams);
    REQUIRE(work.run(seed, RandomWork::Way::capture) == expected);
    REQUIRE(work.run(seed, RandomWork::Way::nodes) == expected);
    racy += expected.race ? 1 : 0;
  }
  CHECK(racy > programs / 10);
  CHECK(racy < programs - programs / 10);
}

}  // namespace
}  // namespace fixtures

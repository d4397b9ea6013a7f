// What Sluice writes is read back by other programs' parsers: jq and Graphviz.
#include <algorithm>
#include <array>
#include <csignal>
#include <filesystem>
#include <fstream>
#include <sstream>

#include <dlfcn.h>
#include <fmt/core.h>
#include <unistd.h>

#include "observe/fixtures.hpp"
#include "support/file_size_limit.hpp"

namespace test {
namespace {

namespace fs = std::filesystem;
using namespace std::string_literals;

const std::string odd_name = "a\"b\\N\n\x1b[1m\0<html>&amp;%s{}\xff\xed\xa0\x80é\\"s;
const std::string odd_name_shown = R"(a"b\N\n\x1b[1m\x00<html>&amp;%s{}\xff\xed\xa0\x80é\)";

/// A folder for the files of one test.
class Desk {
 public:
  Desk() { fs::create_directory(folder_); }
  ~Desk() { fs::remove_all(folder_); }
  Desk(const Desk&) = delete;
  Desk& operator=(const Desk&) = delete;

  [[nodiscard]] std::string file() const { return folder_ / "file"; }

  /// What jq makes of the file, or of what `reader` makes of it.
  [[nodiscard]] std::string query(const std::string& filter, const std::string& reader = "cat") const {
    std::ofstream{folder_ / "filter"} << filter;
    const Variable folder{"FOLDER", folder_.c_str()};
    const std::string command = "cd \"$FOLDER\" && " + reader + " file >json && jq -cjf filter json >answer";
    const int status = std::system(command.c_str());  // NOLINT(bugprone-command-processor): fixed text.
    REQUIRE(status == 0);
    return (std::ostringstream{} << std::ifstream{folder_ / "answer"}.rdbuf()).str();
  }

 private:
  fs::path folder_ = fs::temp_directory_path() / fmt::format("sluice-observe-{}", getpid());
};

// Each arrow of a kind, as the slices that its ends lie in, with the number of times that it occurs.
std::string arrows(const Desk& desk, const std::string& kind) {
  return desk.query(R"jq(
    map(select(.ph == "X")) as $slices
    | def slice: . as $p | first($slices[] | select(.tid == $p.tid and .ts <= $p.ts and $p.ts <= .ts + .dur));
    map(select(.cat == ")jq" +
                    kind + R"jq(")) | group_by(.id)
    | map(map(slice) | select(.[0].args.frame == .[1].args.frame) | map("\(.cat) \(.name)") | join(" > "))
    | group_by(.) | map("\(length) \(.[0])") | join(", "))jq");
}

TEST_CASE("a trace has host and device slices, and an arrow for each dependency") {
  NEEDS_PROGRAM("jq");
  const Desk desk;
  {
    sluice::Runtime runtime{{.observe = {.trace = desk.file()}}};
    run_frames(runtime, diamond(1), 6);
  }
  CHECK(desk.query(R"(map(select(.cat == "host" and .name == "top").args.frame) | sort)") == "[0,1,2,3,4,5]");
  CHECK(desk.query(R"(map(select(.args.failed) | [.cat, .name, .args.frame]) | sort)") ==
        R"([["device","right",1],["host","right",1]])");
  CHECK(desk.query(R"(map(select(.name == "process_name").args.name) | unique)") == R"(["Device 0","Host"])");
  CHECK(arrows(desk, "input") ==
        "5 device join > device read join, 5 device left > device join, 5 device right > device join, "
        "6 device top > device left, 6 device top > device right");
  CHECK(contains(arrows(desk, "launch"), "6 host top > device top"));
  const std::string unnamed_tracks =
      R"(map(select(.ph == "X").tid) - map(select(.name == "thread_name").tid))";
  CHECK(desk.query(unnamed_tracks) == "[]");
  const std::string overlaps = R"(map(select(.cat == "device")) | group_by(.tid) | map(sort_by(.ts)
    | range(1; length) as $i | select(.[$i].ts + 0.0005 < .[$i - 1].ts + .[$i - 1].dur)))";
  CHECK(desk.query(overlaps) == "[]");
  const std::string backwards = R"(map(select(.id)) | group_by(.id) | map(select(.[0].ts > .[1].ts)))";
  CHECK(desk.query(backwards) == "[]");
}

TEST_CASE("a trace follows host-only scopes, and is written as it goes") {
  NEEDS_PROGRAM("jq");
  const Desk desk;
  sluice::Runtime runtime{{.observe = {.trace = desk.file()}}};
  const auto first = runtime.enqueue({.name = "first"}, [](Context&) { return 1; });
  runtime.enqueue({.name = "second"}, [&](Context& ctx) { return ctx.get(first); }).wait();
  for (int i = 0; i < 2000; ++i) runtime.enqueue([](Context&) {}).wait();
  CHECK(fs::file_size(desk.file()) > 100'000);
  runtime.close();
  CHECK(arrows(desk, "input") == "1 host first > host second");
}

TEST_CASE("a trace that cannot be written is refused at once") {
  const Desk desk;
  for (const std::string& path : {desk.file() + "/missing/trace.json", "/dev/full"s}) {
    const auto open = [&] { const sluice::Runtime runtime{{.observe = {.trace = path}}}; };
    CHECK(kind_of(open) == ErrorKind::io);
    CHECK(contains(message_of(open), "cannot write the trace '" + path + "': No "));
  }
}

TEST_CASE("a trace whose pipe closes is reported once, and fails nobody") {
  std::array<int, 2> ends{};
  REQUIRE(pipe(ends.data()) == 0);
  const auto on_broken_pipe = std::signal(SIGPIPE, SIG_DFL);
  const Reports reports;
  sluice::Runtime runtime{{.observe = {.trace = fmt::format("/proc/self/fd/{}", ends[1])}}};
  for (const int end : ends) close(end);
  for (int round = 0; round < 2; ++round) {
    CHECK(run_frames(runtime, diamond(), 2) == 0);
    runtime.drain();
  }
  runtime.close();
  static_cast<void>(std::signal(SIGPIPE, on_broken_pipe));
  CHECK(contains(reports.text(), "cannot write the trace"));
  CHECK(std::ranges::count(reports.text(), '\n') == 1);
}

TEST_CASE("a trace that outgrows the file size limit is reported") {
  const Desk desk;
  const Reports reports;
  sluice::Runtime runtime{{.observe = {.trace = desk.file()}}};
  {
    const FileSizeLimit limit{1000};
    for (int i = 0; i < 100; ++i) runtime.enqueue([](Context&) {}).wait();
    runtime.close();
  }
  CHECK(contains(reports.text(), "File too large"));
  CHECK(fs::file_size(desk.file()) == 1000);
}

TEST_CASE("any name stays text in a trace and in the summary") {
  NEEDS_PROGRAM("jq");
  const Desk desk;
  sluice::Runtime runtime{{.observe = {.trace = desk.file()}}};
  make(runtime, 1, {.name = odd_name}).wait();
  runtime.close();
  CHECK(contains(runtime.summary(), "\n" + odd_name_shown + "  "));
  CHECK(desk.query(R"(.[] | select(.cat == "device").name)") ==
        "a\"b\\N\n\x1b[1m\0<html>&amp;%s{}\uFFFD\uFFFD\uFFFD\uFFFDé\\"s);
}

std::string drawn(const sluice::Graph& graph, const std::string& filter) {
  const Desk desk;
  std::ofstream{desk.file()} << graph.graphviz();
  return desk.query(R"(def text: [._ldraw_[] | .text // empty] | join(" ");)" + filter, "dot -Tjson");
}

const std::string edges =
    R"jq(.objects as $nodes | [.edges[] | "\($nodes[.tail] | text) -\(text) > \($nodes[.head] | text)"] | sort)jq";

TEST_CASE("Graphviz draws each product from its maker to its readers") {
  NEEDS_PROGRAM("jq");
  NEEDS_PROGRAM("dot");
  IntGraph graph;
  graph.source("a");
  static_cast<void>(graph.read_back("a"));
  CHECK(drawn(graph, edges) == R"j(["a - a > read a (synchronizing)","input - value > a",)j"
                               R"j("read a (synchronizing) - a value > output"])j");
}

TEST_CASE("Graphviz draws a graph that cannot run") {
  NEEDS_PROGRAM("jq");
  NEEDS_PROGRAM("dot");
  IntGraph graph;
  graph.node("a", {"a", "nothing"}, {});
  CHECK(drawn(graph, edges) == R"(["a - a > a","input - value > a","missing - nothing > a"])");
}

TEST_CASE("any name stays text in Graphviz") {
  NEEDS_PROGRAM("jq");
  NEEDS_PROGRAM("dot");
  IntGraph graph;
  graph.source(odd_name);
  static_cast<void>(graph.output<Ints>(odd_name));
  CHECK(drawn(graph, ".objects[0] | text") == odd_name_shown);
  CHECK(drawn(graph, ".edges[] | select(.tail == 0) | text") == " " + odd_name_shown);
}

// NVTX looks for a tool once in a process, so this is the only test that turns it on.
TEST_CASE("an attached tool gets a range for each scope and a name for each stream") {
  const char* const tool = std::getenv("SLUICE_NVTX_TOOL");
  void* const library = tool != nullptr ? dlopen(tool, RTLD_NOW) : nullptr;
  if (library == nullptr || std::getenv("NVTX_INJECTION64_PATH") != nullptr) SKIP("needs its own NVTX tool");
  const Variable attached{"NVTX_INJECTION64_PATH", tool};
  const auto notes_of = [&](std::optional<bool> nvtx) {
    sluice::Runtime runtime{{.max_streams = 1, .observe = {.nvtx = nvtx}}};
    IntGraph graph;
    graph.source("a");
    static_cast<void>(graph.read_back("a"));
    run_frames(runtime, std::move(graph), 1);
    const auto failed = runtime.enqueue({.name = odd_name}, [](Context& ctx) { launch_badly(ctx.stream()); });
    CHECK(kind_of(failed.status()) == ErrorKind::cuda);
    std::string notes;
    reinterpret_cast<void (*)(std::string*)>(dlsym(library, "take_notes"))(&notes);
    return notes;
  };
  CHECK(notes_of({}) ==
        "push a (frame 0)\nname Sluice stream 0\npop\npush read a (acquire, frame 0)\npop\n"
        "push read a (frame 0)\npop\npush " +
            odd_name_shown + "\npop\n");
  CHECK(notes_of(false).empty());
}

}  // namespace
}  // namespace test

#include <algorithm>
#include <cmath>
#include <cstdlib>
#include <random>
#include <sstream>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <fcntl.h>
#include <spawn.h>
#include <unistd.h>

#include "io/text.hpp"
#include "jit/support.hpp"
#include "npy_bytes.hpp"

namespace matched_filter {
namespace {

namespace fs = std::filesystem;
using Catch::Matchers::ContainsSubstring;
using Words = std::vector<std::string>;

Words split(const std::string& text, char separator) {
  Words words;
  std::istringstream in{text};
  for (std::string word; std::getline(in, word, separator);) {
    if (!word.empty()) words.push_back(word);
  }
  return words;
}

std::vector<double> noise(std::size_t count) {
  std::mt19937_64 random{count};
  std::vector<double> values(count);
  std::ranges::generate(values, [&] { return std::normal_distribution{}(random); });
  return values;
}

// Runs the real program in a new folder, with a kernel cache of its own. It inherits the simulator, if any.
struct Program {
  Program() {
    save("t.npy", npy_bytes("(2, 100)", noise(200)));
    save("s.npy", npy_bytes("(100,)", noise(100)));
  }

  void save(const std::string& name, const std::string& bytes) const {
    jit_test::write_file(folder / name, bytes);
  }

  int run(Words words, const char* output = "out.txt") {
    words.insert(words.begin(), {"env", "SLUICE_CACHE_DIR=" + (folder / "cache").string(),
                                 jit_test::path_from("SLUICE_DEMO")});
    std::vector<char*> argv;
    for (std::string& word : words) argv.push_back(word.data());
    argv.push_back(nullptr);
    posix_spawn_file_actions_t actions;
    posix_spawn_file_actions_init(&actions);
    posix_spawn_file_actions_addchdir_np(&actions, folder.path().c_str());
    posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output, O_WRONLY | O_CREAT | O_TRUNC, S_IRWXU);
    posix_spawn_file_actions_addopen(&actions, STDERR_FILENO, "err.txt", O_WRONLY | O_CREAT | O_TRUNC,
                                     S_IRWXU);
    pid_t child = 0;
    const int error = posix_spawnp(&child, argv[0], &actions, nullptr, argv.data(), environ);
    posix_spawn_file_actions_destroy(&actions);
    REQUIRE(error == 0);
    const int status = jit_test::wait_for(child);
    out = jit_test::read_file(folder / "out.txt");
    err = jit_test::read_file(folder / "err.txt");
    UNSCOPED_INFO(err);
    return status;
  }

  int search(Words signals, const Words& more = {}) {
    signals.insert(signals.begin(), {"--csv", "--rate", "8", "--templates", "t.npy", "--signals"});
    signals.insert(signals.end(), more.begin(), more.end());
    return run(signals);
  }

  jit_test::TempFolder folder;
  std::string out;
  std::string err;
};

TEST_CASE_METHOD(Program, "With no arguments it finds what it hid, and nothing else", "[program]") {
  REQUIRE(run({}) == 0);
  std::size_t found = 0;
  for (const std::string& line : split(out, '\n')) {
    if (!line.starts_with("noise-")) continue;
    CAPTURE(line);
    const Words words = split(line, ' ');
    if (words.at(1) == "nothing") {
      CHECK(words.at(3) == "nothing");
      continue;
    }
    REQUIRE(words.size() == 10);
    CHECK(words[6] == words[1]);
    CHECK(std::abs(std::stod(words[7]) - std::stod(words[2])) <= 1);
    CHECK(std::abs(std::stod(words[9]) - std::stod(words[4])) < 4);
    ++found;
  }
  CHECK(found == 5);
}

TEST_CASE_METHOD(Program, "A file's name may start with a dash", "[program]") {
  std::filesystem::copy_file(folder / "s.npy", folder / "-s.npy");
  REQUIRE(search({"-s.npy", "s.npy", "-s.npy", "s.npy"}) == 0);
  CHECK(std::ranges::count(out, '\n') == 5);
}

TEST_CASE_METHOD(Program, "A second run compiles nothing", "[program]") {
  const Words words{"--rate=8", "--templates", "t.npy", "--signals", "s.npy"};
  REQUIRE(run(words) == 0);
  CHECK_THAT(out, ContainsSubstring(" 1 compiled, 0 cached on disk"));
  REQUIRE(run(words) == 0);
  CHECK_THAT(out, ContainsSubstring(" 0 compiled, 1 cached on disk"));
}

TEST_CASE_METHOD(Program, "Each bad signal is named with its cause, and the others are still reported",
                 "[program]") {
  std::vector<double> holed = noise(100);
  holed[42] = NAN;
  std::vector<double> late(100);
  late[98] = 1;  // Past the last whole segment.
  save("cut.npy", npy_bytes("(100,)", noise(99)));
  save("nan.npy", npy_bytes("(100,)", holed));
  save("short.npy", npy_bytes("(20,)", noise(20)));
  save("zero.npy", npy_bytes("(100,)", std::vector<double>(100)));
  save("flat.npy", npy_bytes("(100,)", std::vector<double>(100, 3)));
  save("late.npy", npy_bytes("(100,)", late));
  save("complex.npy", npy_bytes("(100,)", noise(200), {"<c16"}));
  save("folder/last.npy", npy_bytes("(100,)", noise(100), {">f8"}));
  const std::vector<std::pair<std::string, std::string>> bad{
      {"none.npy", "cannot open it: No such file"},
      {"folder", "cannot read it: Is a directory"},
      {"cut.npy", "cut off"},
      {"nan.npy", "sample 42 is not finite"},
      {"short.npy", "wrong length: it has 20 samples, but the first template has 100"},
      {"zero.npy", "it is constant"},
      {"flat.npy", "it is constant"},
      {"late.npy", "it has no noise"},
      {"complex.npy", "it holds complex numbers"},
      {"t.npy", "its shape is (2, 100)"}};
  Words signals{"s.npy"};
  for (const auto& test : bad) signals.push_back(test.first);
  signals.emplace_back("folder/last.npy");

  CHECK(search(signals) == 1);
  for (const auto& [file, cause] : bad) CHECK_THAT(err, ContainsSubstring("signal " + file + ": " + cause));
  const Words rows = split(out, '\n');
  REQUIRE(rows.size() == 3);
  CHECK(rows[0] == "signal,template,sample,snr");
  CHECK(rows[1].starts_with("s,t,"));
  CHECK(rows[2] == "last" + rows[1].substr(1));
}

TEST_CASE_METHOD(Program, "An instrument's counts give the same row as a row, a column or floats",
                 "[program]") {
  std::vector<double> counts = noise(100);
  for (double& count : counts) count = std::round(1000 * count);
  save("s.npy", npy_bytes("(100,)", counts));
  save("row/s.npy", npy_bytes("(1, 100)", counts, {"<i2"}));
  save("column/s.npy", npy_bytes("(100, 1)", counts, {">i2", true}));
  REQUIRE(search({"s.npy", "row/s.npy", "column/s.npy"}) == 0);
  const Words rows = split(out, '\n');
  REQUIRE(rows.size() == 4);
  CHECK(rows[2] == rows[1]);
  CHECK(rows[3] == rows[1]);
}

TEST_CASE_METHOD(Program, "In a signal of 4 s, noise scores low and a waveform is found", "[program]") {
  constexpr std::size_t length = 4096;
  std::vector<double> waveform(2 * length);
  for (std::size_t i = 0; i < 256; ++i) {
    const double phase = (0.3 + 0.004 * static_cast<double>(i)) * static_cast<double>(i);
    waveform[length / 2 - 256 + i] = std::cos(phase);
    waveform[length + length / 2 - 256 + i] = std::sin(phase);
  }
  std::vector<double> signal = noise(length);
  save("t.npy", npy_bytes("(2, 4096)", waveform));
  save("quiet.npy", npy_bytes("(4096,)", signal));
  // Its ratio is its norm, the root of 128.
  for (std::size_t i = 0; i < length; ++i) signal[i] += waveform[i];
  save("loud.npy", npy_bytes("(4096,)", signal));
  REQUIRE(run(split("--csv --rate 1024 --templates t.npy --signals quiet.npy loud.npy", ' ')) == 0);
  const Words rows = split(out, '\n');
  CHECK(std::stod(split(rows.at(1), ',').at(3)) < 5.5);
  CHECK(split(rows.at(2), ',').at(2) == "2048");
  CHECK(std::abs(std::stod(split(rows.at(2), ',').at(3)) - std::sqrt(128)) < 3);

  save("t.npy", npy_bytes("(2, 12)", noise(24)));
  CHECK(run(split("--rate 2 --templates t.npy --signals s.npy", ' ')) == 1);
  CHECK_THAT(err, ContainsSubstring("takes 10 s or 32 samples"));
}

TEST_CASE_METHOD(Program, "A bad template stops the run with its file and cause", "[program]") {
  std::vector<double> holed = noise(200);
  holed[107] = INFINITY;
  const std::vector<std::pair<std::string, std::string>> bad{
      {npy_bytes("(100, 2)", noise(200)), "its shape is (100, 2)"},
      {npy_bytes("(2, 90)", noise(180)), "wrong length"},
      {npy_bytes("(2, 100)", holed), "sample 7 is not finite"},
      {npy_bytes("(2, 100)", std::vector<double>(200)), "it is all zeros"}};
  for (const auto& [bytes, cause] : bad) {
    save("bad.npy", bytes);
    CHECK(search({"s.npy"}, {"--templates", "bad.npy"}) == 1);
    CHECK_THAT(err, ContainsSubstring("template bad.npy: " + cause));
    CHECK(out.empty());
  }
  CHECK(run({"--rate", "4096", "--templates", "t.npy", "--signals", "s.npy"}) == 1);
  CHECK_THAT(err, ContainsSubstring("template t.npy: too short"));
}

TEST_CASE_METHOD(Program, "A mistake in the options is named, with status 2", "[program]") {
  for (const char* rate : {"0", "-8", "nan", "inf", "8Hz", "", "1e300"}) {
    CHECK(run({"--rate", rate, "--templates", "t.npy", "--signals", "s.npy"}) == 2);
    CHECK_THAT(err, ContainsSubstring("--rate"));
  }
  const std::vector<std::pair<std::string, std::string>> mistakes{
      {"--templates t.npy --signals s.npy", "--rate is missing"},
      {"--rate 8 --signals s.npy", "--templates is missing"},
      {"--rate 8 --templates t.npy --signals", "--signals: 1 required file missing"},
      {"--trace --csv", "--trace: needs a value"},
      {"--rate 8 --rate 9", "--rate: At Most 1"},
      {"--csv s.npy", "not expected: s.npy"},
      {"--plot s.npy", ".svg"},
      {"--fast", "not expected: --fast"}};
  for (const auto& [line, message] : mistakes) {
    CHECK(run(split(line, ' ')) == 2);
    CHECK_THAT(err, ContainsSubstring(message));
  }
  CHECK(run({"--help"}) == 0);
  CHECK(out.starts_with("Usage:"));
}

TEST_CASE_METHOD(Program, "It shows its graph, trace and profile without changing its rows", "[program]") {
  REQUIRE(search({"s.npy"}) == 0);
  const std::string rows = out;
  REQUIRE(search({"s.npy"}, {"--graph", "g.dot", "--trace", "t.json", "--profile"}) == 0);
  CHECK(out == rows);
  CHECK_THAT(err, ContainsSubstring("\ncorrelate ") && ContainsSubstring("hit rate"));
  CHECK_THAT(jit_test::read_file(folder / "g.dot"), ContainsSubstring(R"(label="correlate")"));
  CHECK_THAT(jit_test::read_file(folder / "t.json"), ContainsSubstring(R"("device","name":"correlate")"));
  for (const char* flag : {"--graph", "--trace"}) {
    CHECK(search({"s.npy"}, {flag, "s.npy"}) == 2);
    CHECK(search({"s.npy"}, {flag, "missing/file"}) == 1);
    CHECK_THAT(err, ContainsSubstring("cannot write") && ContainsSubstring("missing/file"));
  }
}

TEST_CASE_METHOD(Program, "File names stay text in the CSV and the plot, and may repeat", "[program]") {
  const Words names{"a,b.npy",      "say \"hi\".npy", "two\nlines.npy", "=1+1.npy",
                    "<b>&\xFF.npy", "other/s.npy",    "s.npy"};
  for (const std::string& name : names) save(name, npy_bytes("(100,)", noise(100)));
  REQUIRE(search(names, {"--plot", "plot.svg"}) == 0);
  for (const char* field : {R"("a,b")", R"("say ""hi""")", "\"two\nlines\"", "'=1+1"}) {
    CHECK_THAT(out, ContainsSubstring('\n' + std::string{field} + ",t,"));
  }
  CHECK(std::ranges::count_if(split(out, '\n'),
                              [](const std::string& row) { return row.starts_with("s,t,"); }) == 2);
  CHECK_THAT(err, ContainsSubstring("several signals are named s;"));
  const std::string plot = jit_test::read_file(folder / "plot.svg");
  CHECK_THAT(plot, ContainsSubstring(R"(>&#60;b&#62;&#38;\xff<)") && ContainsSubstring(R"(>two\nlines<)"));
  CHECK(printable("Ørsted \x1B[2J \xC2\x9B \xC0\xAF \xE2\x82") == R"(Ørsted \x1b[2J \x9b \xc0\xaf \xe2\x82)");
  CHECK(csv_field(" -2,3") == R"("' -2,3")");
}

TEST_CASE_METHOD(Program, "Output that cannot be written is an error", "[program]") {
  CHECK(search({"s.npy"}, {"--plot", "no/such/plot.svg"}) == 1);
  CHECK_THAT(err, ContainsSubstring("no/such/plot.svg: No such file"));
  CHECK_THAT(out, ContainsSubstring("\ns,t,"));
  CHECK(run({"--csv"}, "/dev/full") == 1);
  CHECK_THAT(err, ContainsSubstring("cannot write the results"));
}

TEST_CASE_METHOD(Program, "LIGO's strain gives the peaks of an independent computation", "[program]") {
  const char* const named = std::getenv("SLUICE_LIGO_DIR");
  if (named == nullptr) SKIP("no LIGO data: name its folder in SLUICE_LIGO_DIR");
  const fs::path data = fs::absolute(named);
  const auto signals = jit_test::files_in(data / "strain");
  const auto templates = jit_test::files_in(data / "templates");
  Words words{"--csv", "--rate", "4096", "--signals"};
  words.insert(words.end(), signals.begin(), signals.end());
  words.emplace_back("--templates");
  words.insert(words.end(), templates.begin(), templates.end());
  REQUIRE(run(words) == 0);

  const Words rows = split(out, '\n');
  const Words expected = split(jit_test::read_file(data / "expected.csv"), '\n');
  CHECK(rows.size() == 1 + signals.size() * templates.size());
  REQUIRE(expected.size() > 1);
  for (std::size_t i = 1; i < expected.size(); ++i) {
    CAPTURE(expected[i]);
    const Words want = split(expected[i], ',');
    const auto row = std::ranges::find_if(
        rows, [&](const auto& ours) { return ours.starts_with(want[0] + ',' + want[1] + ','); });
    REQUIRE(row != rows.end());
    const Words got = split(*row, ',');
    CHECK(std::abs(std::stod(got.at(2)) - std::stod(want.at(2))) <= 1);
    CHECK(std::abs(std::stod(got.at(3)) / std::stod(want.at(3)) - 1) <= 1e-3);
  }
}

}  // namespace
}  // namespace matched_filter

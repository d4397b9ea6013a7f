#include <algorithm>
#include <cstdlib>
#include <fstream>
#include <map>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <dlfcn.h>
#include <fcntl.h>
#include <nvrtc.h>
#include <unistd.h>

#include "jit/sha256.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using Words = std::vector<std::string>;

struct Outcome {
  int status;
  std::string out;
  std::string err;
};

// Runs the real program in a new folder, with a cache of its own and no simulator.
struct Tool {
  Tool() { write_file(folder / "k.cu", answer_kernel("1")); }

  [[nodiscard]] Outcome run(Words words) const {
    words.insert(words.begin(), path_from("SLUICE_TOOL"));
    const int status = run_child([&] {
      fs::current_path(folder.path());
      for (const auto& [variable, value] : environment) setenv(variable.c_str(), value.c_str(), 1);
      dup2(creat("out.txt", S_IRWXU), STDOUT_FILENO);
      dup2(creat("err.txt", S_IRWXU), STDERR_FILENO);
      std::vector<char*> argv(words.size() + 1);
      std::ranges::transform(words, argv.begin(), [](std::string& word) { return word.data(); });
      return execv(argv[0], argv.data()) == 0;
    });
    return {status, read_file(folder / "out.txt"), read_file(folder / "err.txt")};
  }

  [[nodiscard]] Outcome compile(Words more = {}) const {
    more.insert(more.begin(), {"compile", "k.cu", "--arch", "sm_90"});
    return run(more);
  }

  TempFolder folder;
  fs::path cache = folder / "cache";
  std::map<std::string, std::string> environment{{"SLUICE_CACHE_DIR", cache}, {"LD_PRELOAD", ""}};
};

TEST_CASE_METHOD(Tool, "compile prints one line: a miss with its reason, and in the next process a hit") {
  CHECK(compile({"-o", "first.cubin"}).out == "miss k.cu for sm_90: not in the cache\n");
  const Outcome second = compile({"-o", "second.cubin"});
  CHECK(second.status == 0);
  CHECK(second.out == "hit k.cu for sm_90\n");
  CHECK(second.err.empty());
  CHECK_THAT(read_file(folder / "first.cubin"), StartsWith("\177ELF"));
  CHECK((read_file(folder / "first.cubin") == read_file(folder / "second.cubin")));
}

TEST_CASE_METHOD(Tool, "compile fills a cache with the entries that an application will hit") {
  const std::string text = "#include <scale.h>\ntemplate <class T> " + answer_kernel("T{N} * scale");
  write_file(folder / "k.cu", text);
  write_file(folder / "my include/scale.h", "constexpr int scale = 2;");
  const Outcome outcome = compile({"--arch=80", "--cache", "prebuilt", "-I", "my include", "-D", "N=4",
                                   "--name", "answer<int>", "--flag", "--use_fast_math"});
  REQUIRE(outcome.status == 0);
  sluice::KernelCompiler application{stored_in(folder / "prebuilt")};
  const sluice::KernelSource source{text,
                                    {.include_dirs = {folder / "my include"},
                                     .flags = {"-DN=4", "--use_fast_math"},
                                     .names = {"answer<int>"}}};
  for (const char* architecture : {"sm_80", "sm_90"}) {
    CHECK(application.compile(source, architecture).origin == sluice::KernelOrigin::store);
  }
}

TEST_CASE_METHOD(Tool, "compile keeps its flags in order, and takes every spelling of an option") {
  write_file(folder / "-k.cu", answer_kernel("A + B"));
  REQUIRE(run({"compile", "-DA=1", "--flag", "-DB=2", "--define-macro", "C=[1]", "--fl=-w", "--no-c",
               "--cache=late", "--a", "90", "--output", "info", "--", "-k.cu"})
              .status == 0);
  const sluice::KernelSource source{answer_kernel("A + B"), {.flags = {"-DA=1", "-DB=2", "-DC=[1]", "-w"}}};
  CHECK(compile_with(stored_in(folder / "late"), source).origin == sluice::KernelOrigin::store);
  CHECK(fs::exists(folder / "info"));
}

TEST_CASE_METHOD(Tool, "another patch level of NVRTC, or other toolkit headers, is a miss") {
  REQUIRE(compile().status == 0);
  Dl_info loaded{};
  REQUIRE(dladdr(dlsym(RTLD_DEFAULT, "nvrtcVersion"), &loaded) != 0);
  const fs::path original = fs::canonical(loaded.dli_fname);
  const fs::path copy = folder / "toolkit/lib" / original.filename();
  fs::create_directories(copy.parent_path());
  fs::copy_file(original, copy);
  fs::permissions(copy, fs::perms::owner_all);
  environment["LD_PRELOAD"] = copy;
  environment["LD_LIBRARY_PATH"] = original.parent_path();
  environment["CUDA_HOME"] = original.parent_path().parent_path();
  environment["ASAN_OPTIONS"] = "verify_asan_link_order=0";
  CHECK_THAT(compile().out, StartsWith("hit"));

  // The build id is the note of type 3 from "GNU". Repackaging may have moved it, or left a copy.
  std::fstream library{copy, std::ios::in | std::ios::out | std::ios::binary};
  std::string image(fs::file_size(copy), '\0');
  library.read(image.data(), std::ssize(image));
  const std::string_view tag{"\3\0\0\0GNU\0", 8};
  REQUIRE(image.find(tag) != std::string::npos);
  for (std::size_t note = image.find(tag); note != std::string::npos; note = image.find(tag, note + 1)) {
    library.seekp(static_cast<std::streamoff>(note + 8)).put(static_cast<char>(~image[note + 8])).flush();
  }
  CHECK_THAT(compile().out, StartsWith("miss"));

  const auto with_headers = [&](const std::string& runtime, const std::string& cccl) {
    write_file(folder / "toolkit/include/cuda_runtime_api.h", "#define CUDART_VERSION " + runtime + "\n");
    write_file(folder / "toolkit/include/cccl/cuda/std/__cccl/version.h",
               "#define CCCL_VERSION " + cccl + "\n");
    return compile().out;
  };
  CHECK_THAT(with_headers("13000", "3000001"), StartsWith("miss"));
  CHECK_THAT(with_headers("13010", "3000001"), StartsWith("miss"));
  CHECK_THAT(with_headers("13010", "3000002"), StartsWith("miss"));
  CHECK_THAT(with_headers("13000", "3000001"), StartsWith("hit"));

  // A distribution's toolkit shares its folder with headers that its version says nothing about.
  write_file(folder / "toolkit/include/stdio.h", "");
  write_file(folder / "k.cu", "#include <other.h>\n" + answer_kernel("VALUE"));
  for (const std::string value : {"1", "2"}) {
    write_file(folder / "toolkit/include/other.h", "#define VALUE " + value);
    CHECK_THAT(compile().out, StartsWith("miss"));
  }
}

TEST_CASE_METHOD(Tool, "compile fails if the kernel or the output does, and never for the cache") {
  const Outcome no_cache = compile({"--cache", "k.cu/cache"});
  CHECK(no_cache.status == 0);
  CHECK_THAT(no_cache.out, StartsWith("miss"));
  CHECK_THAT(no_cache.err, ContainsSubstring("k.cu/cache"));

  const Outcome no_output = compile({"-o", "missing/k.cubin"});
  CHECK(no_output.status == 1);
  CHECK_THAT(no_output.err, ContainsSubstring("cannot write missing/k.cubin"));

  write_file(folder / "k.cu", "\n" + answer_kernel("oops"));
  const Outcome broken = compile({"-o", "k.cubin"});
  CHECK(broken.status == 1);
  CHECK(broken.out.empty());
  CHECK_THAT(broken.err, ContainsSubstring("k.cu(2)") && ContainsSubstring("oops"));
  CHECK(!fs::exists(folder / "k.cubin"));
}

TEST_CASE_METHOD(Tool, "a mistaken command names the mistake and changes nothing") {
  const std::vector<std::pair<Words, std::string>> mistakes{
      {{}, "name a command"},
      {{"compiel"}, "unknown command compiel"},
      {{"compile", "k.cu"}, "--arch sm_90"},
      {{"compile", "k.cu", "--arch"}, "--arch: 1 required value missing"},
      {{"compile", "--arch", "sm_90", "--fast", "k.cu"}, "unknown option --fast"},
      {{"compile", "k.cu", "--arch", "sm_90", "-o", "./k.cu"}, "overwrite the source"},
      {{"cache", "clear", "folder"}, "only after --cache"},
      {{"cache", "clear", "--cache", ""}, "--cache: needs a value"},
      {{"cache", "prune", "--max-size", "1,5G"}, "not a size"}};
  for (const auto& [words, message] : mistakes) {
    const Outcome outcome = run(words);
    CHECK(outcome.status == 2);
    CHECK_THAT(outcome.err, ContainsSubstring(message));
  }
  CHECK(read_file(folder / "k.cu") == answer_kernel("1"));
  CHECK_THAT(run({"compile", "--help"}).out, StartsWith("Usage:"));
}

TEST_CASE_METHOD(Tool, "cache lists, verifies, prunes and clears its own files only") {
  CHECK_THAT(run({"cache", "list"}).out, StartsWith("0 entries"));
  REQUIRE(compile({"--arch", "sm_80", "--arch", "sm_86"}).status == 0);
  CHECK_THAT(run({"cache", "list"}).out,
             ContainsSubstring("sm_80") && ContainsSubstring("k.cu") && ContainsSubstring("3 entries"));
  CHECK(run({"cache", "verify"}).status == 0);

  const fs::path damaged = files_in(cache).front();
  fs::resize_file(damaged, 100);
  const fs::path notes = write_file(cache / "notes.txt", "mine");
  const Outcome verdict = run({"cache", "verify"});
  CHECK(verdict.status == 1);
  CHECK_THAT(verdict.out, StartsWith(damaged.stem().string()) && ContainsSubstring("cut short"));
  CHECK(run({"cache", "prune"}).out == "removed 1 file, 100 bytes\n");

  const double kibibytes = 1.5 * static_cast<double>(fs::file_size(files_in(cache).front())) / 1024;
  CHECK_THAT(run({"cache", "prune", "--max-size", std::to_string(kibibytes) + "KiB"}).out,
             StartsWith("removed 1 file,"));
  CHECK_THAT(run({"cache", "clear", "--cache", "cache"}).out, StartsWith("removed 1 file,"));
  CHECK(files_in(cache) == std::vector{notes});
}

TEST_CASE_METHOD(Tool, "a later release's entry is named, but neither called damaged nor pruned") {
  REQUIRE(compile().status == 0);
  const fs::path entry = files_in(cache).front();
  std::string bytes = read_file(entry);
  bytes.resize(bytes.size() - sizeof(sluice::jit::Digest));
  bytes[8] = 2;
  bytes += sluice::jit::as_text(sluice::jit::sha256(bytes));
  write_file(entry, bytes);
  const Outcome verdict = run({"cache", "verify"});
  CHECK(verdict.status == 0);
  CHECK_THAT(verdict.out, ContainsSubstring("unreadable: the entry has format version 2"));
  CHECK(run({"cache", "prune"}).out == "removed 0 files, 0 bytes\n");
  CHECK(read_file(entry) == bytes);
}

TEST_CASE_METHOD(Tool, "a file's name cannot add a line or a terminal command to the output") {
  const std::string name = "a\nhit \x1b[2J.cu";
  write_file(folder / name, answer_kernel("2"));
  for (const Outcome& outcome : {run({"compile", name, "--arch", "sm_90"}), run({"cache", "list"})}) {
    CHECK_THAT(outcome.out,
               ContainsSubstring("[2J.cu") && !ContainsSubstring("\nhit") && !ContainsSubstring("\x1b"));
  }
}

TEST_CASE_METHOD(Tool, "info gives the versions, and says why there is no device") {
  environment["CUDA_VISIBLE_DEVICES"] = "-1";
  int major = 0;
  int minor = 0;
  REQUIRE(nvrtcVersion(&major, &minor) == NVRTC_SUCCESS);
  const Outcome outcome = run({"info"});
  CHECK(outcome.status == 0);
  CHECK_THAT(outcome.out,
             ContainsSubstring("NVRTC: " + std::to_string(major) + "." + std::to_string(minor)) &&
                 ContainsSubstring(cache.string()) && ContainsSubstring("Devices: 0 ("));
}

}  // namespace
}  // namespace jit_test

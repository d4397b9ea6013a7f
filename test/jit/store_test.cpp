#include <algorithm>
#include <csignal>
#include <cstdlib>
#include <future>
#include <random>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <sys/resource.h>
#include <sys/stat.h>
#include <unistd.h>

#include "jit/file_faults.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::DirectoryStore;
using sluice::KernelCompiler;
using sluice::KernelOrigin;
using sluice::KernelSource;
using namespace std::chrono_literals;

bool contains(std::string_view text, std::string_view part) {
  return text.find(part) != std::string_view::npos;
}

// Root may read and write anything, so permissions mean something only after this.
bool become_ordinary_user() {
  constexpr uid_t nobody = 65534;
  return geteuid() != 0 || (setgid(nobody) == 0 && setuid(nobody) == 0);
}

// A kernel with its right code, and an empty cache.
struct Cache {
  [[nodiscard]] sluice::CompileResult compile() const { return compile_with(stored_in(cache), source); }
  [[nodiscard]] bool is_right(const sluice::CompileResult& result) const {
    return result.code->image == right->image && result.code->lowered_name("answer") == "_Z6answerPi";
  }
  // Whether two compiles work, with one warning that names the place and the remedy.
  [[nodiscard]] bool works_with_one_warning(sluice::KernelCacheOptions options,
                                            const std::string& place) const {
    const Warnings warnings;
    KernelCompiler compiler{std::move(options)};
    const bool right_code = is_right(compiler.compile(source, "sm_90"));
    compiler.compile(source, "sm_80");
    return right_code && warnings.messages.size() == 1 && contains(warnings.messages[0], place) &&
           contains(warnings.messages[0], "set SLUICE_CACHE_DIR");
  }
  // Makes this process send itself `signal` just before its nth call on a file of the cache.
  void interrupt(int signal, int nth, std::size_t bytes_per_write) const {
    intercept_files(cache, [=, self = getpid()](std::string_view) mutable {
      return --nth == 0 ? kill(self, signal) : 0;
    });
    pretend_to_be_first_process();
    limit_writes(bytes_per_write);
  }
  // A process that compiles, and gets `signal` after looking for the entry and writing a part of it.
  [[nodiscard]] pid_t start_writer(int signal) const {
    return start_child([&] {
      interrupt(signal, 4, 100);
      return is_right(compile());
    });
  }

  TempFolder folder;
  fs::path cache = folder / "cache";
  KernelSource source{answer_kernel("42"), {.line_info = false}};
  std::shared_ptr<const sluice::KernelCode> right = compile_with({.stores = {}}, source).code;
  fs::path entry = cache / (right->key + ".kernel");
};

TEST_CASE_METHOD(Cache, "a damaged entry is a miss with a reason, and is replaced") {
  const auto other = compile_with(stored_in(cache), KernelSource{answer_kernel("43")});
  REQUIRE(is_right(compile()));
  const std::string sound = read_file(entry);
  const auto replace = [&](const std::string& reason, const std::function<void()>& damage) {
    fs::remove(entry);
    damage();
    const auto result = compile();
    CHECK_THAT(result.reason, ContainsSubstring(reason));
    CHECK(is_right(result));
    CHECK(compile().origin == KernelOrigin::store);
  };
  const auto with_byte_changed = [&](std::size_t at) {
    std::string bytes = sound;
    bytes[at] ^= 2;
    return bytes;
  };
  replace("not in the cache", [] {});
  replace("is empty", [&] { write_file(entry, ""); });
  replace("is cut short", [&] { write_file(entry, sound.substr(0, sound.size() / 2)); });
  replace("fails its checksum", [&] { write_file(entry, with_byte_changed(sound.size() / 2)); });
  replace("has format version 3", [&] { write_file(entry, with_byte_changed(8)); });
  replace("not in Sluice's format", [&] { write_file(entry, right->image); });
  replace("belongs to another key", [&] { fs::copy_file(cache / (other.code->key + ".kernel"), entry); });
  replace("not a regular file", [&] { fs::create_directory(entry); });
  replace("not a regular file", [&] { write_file(entry / "notes.txt", "mine"); });
  replace("not a regular file", [&] { mkfifo(entry.c_str(), S_IRWXU); });
}

TEST_CASE("an entry written by release 0.1 still opens") {
  const std::string key = "437ac9994318871c14d7eb68051e87020d38fbeeb9ad0318cba855788d367f0c";
  const auto code = sluice::KernelCode::from_entry(key, read_file(path_from("SLUICE_OLD_ENTRY")));
  CHECK(code.name == "fill.cu");
  CHECK(code.target == "compute_75");
  CHECK(code.compiler == "NVRTC 13.0");
  CHECK(code.lowered_name("fill<int>") == "_Z4fillIiEvPT_");
  CHECK_THAT(code.image, ContainsSubstring(".entry _Z4fillIiEvPT_"));
}

TEST_CASE_METHOD(Cache, "sixteen processes of four threads share a cold cache, past one stopped mid-write") {
  std::vector<KernelSource> sources{source};
  for (const char* value : {"1", "2", "3"}) sources.emplace_back(answer_kernel(value));
  std::vector<std::string> images;
  images.reserve(sources.size());
  for (const KernelSource& each : sources) images.push_back(compile_with({.stores = {}}, each).code->image);

  const pid_t stopped = start_writer(SIGSTOP);
  REQUIRE(wait_for(stopped) == 128 + SIGSTOP);
  std::vector<pid_t> children;
  for (std::size_t process = 1; process < 16; ++process) {
    children.push_back(start_child([&] {
      const Warnings warnings;
      pretend_to_be_first_process();
      KernelCompiler compiler{stored_in(cache)};
      const auto gets = [&](std::size_t which) {
        const auto code = compiler.compile(sources[which], "sm_90").code;
        return code->image == images[which] && code->lowered_name("answer") == "_Z6answerPi";
      };
      std::vector<std::future<bool>> threads;
      threads.reserve(4);
      for (std::size_t thread = 0; thread < 4; ++thread) {
        threads.push_back(std::async(std::launch::async,
                                     [&, thread] { return gets(0) && gets((process + (thread / 2)) % 4); }));
      }
      const bool all_right = std::ranges::all_of(threads, [](auto& thread) { return thread.get(); });
      const auto counts = compiler.stats();
      const std::size_t keys = std::set<std::size_t>{0, process % 4, (process + 1) % 4}.size();
      return all_right && warnings.messages.empty() && counts.compiles + counts.store_hits == keys;
    }));
  }
  for (const pid_t child : children) CHECK(wait_for(child) == 0);
  CHECK(DirectoryStore{cache}.entries().size() == sources.size());
  kill(stopped, SIGCONT);
  CHECK(wait_for(stopped) == 0);
  CHECK(files_in(cache).size() == sources.size());
  CHECK(is_right(compile()));
}

TEST_CASE_METHOD(Cache, "after a writer is killed at any point, the next run gets the right kernel",
                 "[stress]") {
  REQUIRE(is_right(compile()));
  const std::string sound = read_file(entry);
  std::mt19937_64 random{seed()};
  for (std::size_t round = 0; round < rounds(200); ++round) {
    // Most writers replace a sound entry, which has the most to lose; the rest a damaged one, or none.
    const auto start = random() % 10;
    if (start == 0) fs::remove(entry);
    if (start == 1) fs::resize_file(entry, random() % sound.size());
    const std::size_t bytes_per_write = (sound.size() / 8) + (random() % sound.size());
    const std::size_t writes = (sound.size() + bytes_per_write - 1) / bytes_per_write;
    const auto nth = static_cast<int>(1 + (random() % (writes + 3)));  // With open, close and rename.
    CAPTURE(seed(), round, nth);
    const std::string before = read_file(entry);
    const int status = run_child([&] {
      interrupt(SIGKILL, nth, bytes_per_write);
      DirectoryStore{cache}.save(right->key, sound);
      return true;
    });
    REQUIRE(status == 128 + SIGKILL);
    REQUIRE((read_file(entry) == before));
    REQUIRE(is_right(compile()));
    REQUIRE((read_file(entry) == sound));
  }
}

TEST_CASE_METHOD(Cache, "dead writers with one process id leave separate files, which go once they are old") {
  for (int i = 0; i < 2; ++i) REQUIRE(wait_for(start_writer(SIGKILL)) == 128 + SIGKILL);
  const std::vector<fs::path> left = files_in(cache);
  REQUIRE(left.size() == 2);
  fs::last_write_time(left[0], fs::file_time_type::clock::now() - 2h);
  CHECK(is_right(compile()));
  CHECK(files_in(cache) == std::vector{entry, left[1]});
}

TEST_CASE_METHOD(Cache, "a stale file handle is a miss") {
  const std::string_view failing = GENERATE("open", "read");
  REQUIRE(is_right(compile()));
  CHECK(run_child([&] {
          const Warnings warnings;
          intercept_files(cache, [&](std::string_view call) { return call == failing ? ESTALE : 0; });
          const auto result = compile();
          return is_right(result) && contains(result.reason, "Stale file handle");
        }) == 0);
}

TEST_CASE_METHOD(Cache, "a full disk or a failed rename costs one warning, and leaves no part of an entry") {
  const std::string_view failing = GENERATE("open", "write", "close", "rename");
  CHECK(run_child([&] {
          intercept_files(cache, [&](std::string_view call) { return call == failing ? ENOSPC : 0; });
          return works_with_one_warning(stored_in(cache), cache);
        }) == 0);
  CHECK(files_in(cache).empty());
}

TEST_CASE_METHOD(Cache, "a limit on file size does not kill the process") {
  CHECK(run_child([&] {
          const rlimit limit{100, 100};
          return setrlimit(RLIMIT_FSIZE, &limit) == 0 && works_with_one_warning(stored_in(cache), cache);
        }) == 0);
}

TEST_CASE_METHOD(Cache, "the folder may be deleted in the middle of a write") {
  CHECK(run_child([&] {
          const Warnings warnings;
          bool deleted = false;
          intercept_files(cache, [&](std::string_view call) {
            if (call == "write" && !std::exchange(deleted, true)) fs::remove_all(cache);
            return 0;
          });
          return is_right(compile()) && is_right(compile()) && compile().origin == KernelOrigin::store;
        }) == 0);
}

TEST_CASE_METHOD(Cache, "with no home, or a folder below a file, compiling works with one warning") {
  const bool unset = GENERATE(true, false);
  CHECK(run_child([&] {
          for (const char* variable : {"SLUICE_CACHE_DIR", "XDG_CACHE_HOME", "HOME"}) {
            unset ? unsetenv(variable) : setenv(variable, "", 1);
          }
          return works_with_one_warning({}, "HOME");
        }) == 0);
  const fs::path below = write_file(folder / "file", "") / "cache";
  CHECK(works_with_one_warning(stored_in(below), below));
}

TEST_CASE("the default folder is SLUICE_CACHE_DIR, then XDG_CACHE_HOME if absolute, then HOME") {
  CHECK(run_child([] {
          const auto after = [](const char* variable, const char* value) {
            setenv(variable, value, 1);
            return sluice::default_cache_directory();
          };
          unsetenv("SLUICE_CACHE_DIR");
          after("XDG_CACHE_HOME", "relative");
          return after("HOME", "/h") == "/h/.cache/sluice" && after("XDG_CACHE_HOME", "/x") == "/x/sluice" &&
                 after("SLUICE_CACHE_DIR", "/s") == "/s";
        }) == 0);
}

TEST_CASE_METHOD(Cache, "a cache that may not be written still hits, and an unreadable entry is a miss") {
  REQUIRE(is_right(compile()));
  if (run_child([&] { return become_ordinary_user() && is_right(compile_with({.stores = {}}, source)); }) !=
      0) {
    SKIP("no ordinary user can run the compiler here");
  }
  using fs::perms;
  fs::permissions(cache, perms::all & ~(perms::owner_write | perms::group_write | perms::others_write));
  fs::permissions(entry, perms::owner_read | perms::others_read);
  CHECK(run_child([&] {
          const Warnings warnings;
          return become_ordinary_user() && compile().origin == KernelOrigin::store &&
                 warnings.messages.empty();
        }) == 0);
  fs::permissions(entry, perms::none);
  CHECK(run_child([&] {
          return become_ordinary_user() && works_with_one_warning(stored_in(cache), cache) &&
                 (Warnings{}, contains(compile().reason, "Permission denied"));
        }) == 0);
  fs::permissions(cache, perms::owner_all);
}

TEST_CASE_METHOD(Cache, "a prebuilt folder serves hits and is never changed") {
  REQUIRE(is_right(compile()));
  const auto long_ago = fs::file_time_type::clock::now() - 24h;
  fs::last_write_time(entry, long_ago);
  const auto prebuilt = std::make_shared<DirectoryStore>(cache, sluice::DirectoryOptions{.read_only = true});
  KernelCompiler compiler{{.stores = {prebuilt, std::make_shared<DirectoryStore>(folder / "mine")}}};
  CHECK(compiler.compile(source, "sm_90").origin == KernelOrigin::store);
  CHECK(compiler.compile(source, "sm_80").origin == KernelOrigin::compiler);
  CHECK_THROWS_WITH(prebuilt->clear(), ContainsSubstring("Read-only"));
  CHECK(files_in(cache) == std::vector{entry});
  CHECK((fs::last_write_time(entry) < long_ago + 1h));
  CHECK(files_in(folder / "mine").size() == 1);
}

TEST_CASE("a folder keeps its most recently used entries within its bound, and other files always") {
  const TempFolder folder;
  DirectoryStore store{folder.path(), {.max_bytes = 250}};
  const auto key = [](char digit) { return std::string(64, digit); };
  const fs::path notes = write_file(folder / "notes.kernel", std::string(1000, 'x'));
  for (const char digit : {'1', '2'}) {
    store.save(key(digit), std::string(100, digit));
    fs::last_write_time(folder / (key(digit) + ".kernel"),
                        fs::file_time_type::clock::now() - (1h * ('3' - digit)));
  }
  CHECK(store.load(key('1')) == std::string(100, '1'));
  store.save(key('3'), std::string(100, '3'));
  store.save(key('4'), std::string(251, '4'));
  CHECK(store.entries().size() == 2);
  CHECK(!store.load(key('2')));
  CHECK(!store.load(key('4')));
  CHECK(store.clear().bytes == 200);
  CHECK(files_in(folder.path()) == std::vector{notes});
  CHECK_THROWS_WITH(store.load("../notes"), ContainsSubstring("not a kernel's key"));
}

std::string numbered_key(int number) {
  const std::string digits = std::to_string(number);
  return std::string(64 - digits.size(), '0') + digits;
}

TEST_CASE("a save does not go through a large folder") {
  const TempFolder folder;
  for (int i = 0; i < 1000; ++i) write_file(folder / (numbered_key(i) + ".kernel"), "entry");
  // Whatever goes through the folder removes this.
  const fs::path abandoned = write_file(folder / (numbered_key(0) + ".kernel.0.unfinished"), "");
  fs::last_write_time(abandoned, fs::file_time_type::clock::now() - 2h);
  for (int i = 1000; i < 1020; ++i)
    DirectoryStore{folder.path()}.save(numbered_key(i), std::string(1000, 'x'));
  CHECK(fs::exists(abandoned));
  CHECK(DirectoryStore{folder.path()}.prune(1 << 20).files == 1);
}

TEST_CASE("a large folder stays within its bound, though each save comes from a new store") {
  const TempFolder folder;
  std::size_t most = 0;
  for (int i = 0; i < 3000; ++i) {
    DirectoryStore{folder.path(), {.max_bytes = 10'000}}.save(numbered_key(i), std::string(10, 'x'));
    if (i % 20 == 0) most = std::max(most, files_in(folder.path()).size());
  }
  CHECK(most <= 1000);
  CHECK(files_in(folder.path()).size() >= 875);
}

}  // namespace
}  // namespace jit_test

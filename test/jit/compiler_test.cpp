#include <future>
#include <latch>
#include <map>
#include <set>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using Catch::Matchers::StartsWith;
using sluice::KernelCompiler;
using sluice::KernelOrigin;
using sluice::KernelSource;

// Stands in for a user's database. `on_load` runs first in every load.
struct MapStore final : sluice::KernelStore {
  std::optional<std::string> load(std::string_view key) override {
    if (on_load) on_load();
    const std::scoped_lock lock{mutex};
    const auto found = entries.find(std::string{key});
    return found == entries.end() ? std::nullopt : std::optional{found->second};
  }
  void save(std::string_view key, std::string_view bytes) override {
    const std::scoped_lock lock{mutex};
    entries[std::string{key}] = bytes;
  }

  std::function<void()> on_load;
  std::mutex mutex;
  std::map<std::string, std::string> entries;
};

TEST_CASE("a result says whether it came from the compiler, from memory or from a store") {
  const auto store = std::make_shared<MapStore>();
  const KernelSource source{answer_kernel("1") + "__device__ void idle() { int unused; }"};
  KernelCompiler compiler{{.stores = {store}}};
  const auto first = compiler.compile(source, "sm_90");
  CHECK(first.origin == KernelOrigin::compiler);
  CHECK(first.reason == "not in the cache");
  CHECK(compiler.compile(source, "9.0").origin == KernelOrigin::memory);

  const auto later = compile_with({.stores = {store}}, source);
  CHECK(later.origin == KernelOrigin::store);
  CHECK(later.reason.empty());
  CHECK((later.code->image == first.code->image));
  CHECK_THAT(later.code->log, ContainsSubstring("unused"));
}

TEST_CASE("another target, flag, flag order, name or field boundary is another key") {
  const std::string text = "template <int N> " + answer_kernel("N");
  const std::vector<sluice::SourceOptions> variants{{},
                                                    {.flags = {"--use_fast_math"}},
                                                    {.flags = {"-DA=1", "-UA"}},
                                                    {.flags = {"-UA", "-DA=1"}},
                                                    {.flags = {"-DX=1", "-DX=2"}},
                                                    {.flags = {"-DX=2", "-DX=1"}},
                                                    {.headers = {{"ab", "c"}}},
                                                    {.headers = {{"a", "bc"}}},
                                                    {.names = {"answer<1>"}},
                                                    {.line_info = false}};
  KernelCompiler compiler{{.stores = {}}};
  std::set<std::string> keys;
  for (const auto& options : variants)
    keys.insert(compiler.compile(KernelSource{text, options}, "sm_90").code->key);
  for (const char* target : {"sm_90a", "compute_90", "sm_80"})
    keys.insert(compiler.compile(KernelSource{text}, target).code->key);
  CHECK(keys.size() == variants.size() + 3);
  CHECK(compiler.stats().compiles == keys.size());
}

TEST_CASE("other spellings of one request share its key") {
  const std::string text = answer_kernel("N");
  KernelCompiler compiler{{.stores = {}}};
  compiler.compile(KernelSource{text, {.flags = {"-DN=4"}}}, "sm_90a");
  compiler.compile(KernelSource{text, {.name = "other.cu", .flags = {"-D", "N=4", "-lineinfo"}}}, "90a");
  compiler.compile(KernelSource{text, {.flags = {"--define-macro=N=4", "-I/nowhere", "-arch=sm_90a"}}},
                   "sm_90");
  CHECK(compiler.stats().compiles == 1);
}

TEST_CASE("flags that would give stale or no code are refused") {
  const auto compile = [](const std::string& flag) {
    compile_with({.stores = {}}, KernelSource{answer_kernel("1"), {.flags = {flag}}});
  };
  CHECK_THROWS_WITH(compile("-pch"), ContainsSubstring("precompiled headers"));
  CHECK_THROWS_WITH(compile("-D"), ContainsSubstring("needs a value"));
  CHECK_THROWS_WITH(compile("-dlto"), ContainsSubstring("loadable code"));
  CHECK_THROWS_WITH(compile("-O3"), ContainsSubstring("unrecognized option -O3"));
}

TEST_CASE("kernels are found by their names in the source, also from a store") {
  const KernelSource source{R"(
    extern "C" __global__ void plain() {}
    namespace dsp { __global__ void scale(float*, void (*)(int)) {} }
    template <class T, int N> __global__ void fill(T* out) { *out = N; }
    __global__ void twin(int) {}
    __global__ void twin(float) {})",
                            {.names = {"fill<float, 1 + 2>"}}};
  const auto store = std::make_shared<MapStore>();
  compile_with({.stores = {store}}, source);
  const auto result = compile_with({.stores = {store}}, source);
  REQUIRE(result.origin == KernelOrigin::store);
  CHECK(result.code->lowered_name("plain") == "plain");
  CHECK(result.code->lowered_name("dsp::scale") == "_ZN3dsp5scaleEPfPFviE");
  CHECK(result.code->lowered_name("fill<float, 1 + 2>") == "_Z4fillIfLi3EEvPT_");
  CHECK(result.code->lowered_name("fill<float,3>") == "_Z4fillIfLi3EEvPT_");
  CHECK(result.code->lowered_name("_Z4twini") == "_Z4twini");
  CHECK_THROWS_WITH(result.code->lowered_name("twin"), ContainsSubstring("_Z4twinf, _Z4twini"));
  CHECK_THROWS_WITH(result.code->lowered_name("fill<int, 3>"),
                    ContainsSubstring("dsp::scale") && ContainsSubstring("names"));
}

TEST_CASE("an architecture newer than NVRTC gets PTX, and an older one an error that gives the range") {
  const KernelSource source{answer_kernel("1")};
  KernelCompiler compiler{{.stores = {}}};
  const auto newer = compiler.compile(source, "99.0");
  CHECK_THAT(newer.code->target, StartsWith("compute_1"));
  CHECK_THAT(newer.code->image, ContainsSubstring(".entry _Z6answerPi"));
  const auto cubin = compiler.compile(source, newer.code->target.substr(std::string_view{"compute_"}.size()));
  CHECK_THAT(cubin.code->image, StartsWith("\177ELF"));
  CHECK(cubin.code->key != newer.code->key);
  CHECK_THROWS_WITH(compiler.compile(source, "sm_35"), ContainsSubstring("capability 3.5") &&
                                                           ContainsSubstring(cubin.code->compiler) &&
                                                           ContainsSubstring("to " + cubin.code->target));
  for (const char* nonsense : {"", "native", "sm_", "sm_9", "sm_90x", "sm_-90", "sm_99999999999"}) {
    CHECK_THROWS_WITH(compiler.compile(source, nonsense), ContainsSubstring("not an architecture"));
  }
}

TEST_CASE("threads that ask for one key share a compile, while other keys go ahead") {
  const auto store = std::make_shared<MapStore>();
  KernelCompiler compiler{{.stores = {store}}};
  // Neither build gets past the store until both have reached it.
  std::latch both_building{2};
  store->on_load = [&] { both_building.arrive_and_wait(); };
  std::vector<std::future<sluice::CompileResult>> requests;
  requests.reserve(8);
  for (int i = 0; i < 8; ++i) {
    requests.push_back(std::async(std::launch::async, [&, i] {
      return compiler.compile(KernelSource{answer_kernel(std::to_string(i % 2))}, "sm_90");
    }));
  }
  std::set<const sluice::KernelCode*> codes;
  for (auto& request : requests) codes.insert(request.get().code.get());
  CHECK(codes.size() == 2);
  CHECK(compiler.stats().compiles == 2);
  CHECK(compiler.stats().memory_hits == 6);
}

TEST_CASE("a compile error reaches every thread that asked") {
  KernelCompiler compiler{{.stores = {}}};
  const KernelSource source{answer_kernel("oops")};
  std::vector<std::future<sluice::CompileResult>> requests(4);
  for (auto& request : requests)
    request = std::async(std::launch::async, [&] { return compiler.compile(source, "sm_90"); });
  for (auto& request : requests) CHECK_THROWS_AS(request.get(), sluice::CompileError);
}

TEST_CASE("memory keeps the most recently used programs, within both bounds") {
  const auto origin = [](KernelCompiler& compiler, const char* value) {
    return compiler.compile(KernelSource{answer_kernel(value)}, "sm_90").origin;
  };
  KernelCompiler by_count{{.stores = {}, .max_programs = 2}};
  for (const char* value : {"1", "2", "1", "3"}) origin(by_count, value);
  CHECK(by_count.stats().programs == 2);
  CHECK(by_count.stats().evictions == 1);
  CHECK(origin(by_count, "1") == KernelOrigin::memory);
  CHECK(origin(by_count, "2") == KernelOrigin::compiler);

  KernelCompiler by_size{{.stores = {}, .max_bytes = by_count.stats().bytes * 3 / 4}};
  for (const char* value : {"1", "2"}) origin(by_size, value);
  CHECK(by_size.stats().programs == 1);
}

TEST_CASE("a store that throws is passed over for the next one") {
  const auto broken = std::make_shared<MapStore>();
  const auto sound = std::make_shared<MapStore>();
  broken->on_load = [] { throw std::runtime_error{"the database is down"}; };
  const KernelSource source{answer_kernel("1")};
  CHECK(compile_with({.stores = {broken, sound}}, source).reason == "the database is down");
  CHECK(compile_with({.stores = {broken, sound}}, source).origin == KernelOrigin::store);
}

}  // namespace
}  // namespace jit_test

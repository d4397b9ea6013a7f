
#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>
#include <nvrtc.h>

#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::KernelOrigin;
using sluice::KernelSource;
using namespace std::string_literals;

// What NVRTC alone makes of the kernel that stores `value`. With no line information a cubin holds no path.
std::string plain_cubin(int value) {
  nvrtcProgram program = nullptr;
  const std::string text = answer_kernel(std::to_string(value));
  const char* option = "-arch=sm_90";
  std::size_t size = 0;
  nvrtcCreateProgram(&program, text.c_str(), "plain.cu", 0, nullptr, nullptr);
  nvrtcCompileProgram(program, 1, &option);
  nvrtcGetCUBINSize(program, &size);
  std::string cubin(size, '\0');
  nvrtcGetCUBIN(program, cubin.data());
  nvrtcDestroyProgram(&program);
  return cubin;
}

bool stores(const sluice::CompileResult& result, int value) {
  return result.code->image == plain_cubin(value);
}

// A source file that stores VALUE, with two include folders and a cache beside it.
struct Project {
  void write_source(const std::string& head) const {
    write_file(root / "src/k.cu", head + "\n" + answer_kernel("VALUE"));
  }
  void define(const fs::path& header, int value) const {
    write_file(root / header, "#define VALUE " + std::to_string(value) + "\n");
  }
  [[nodiscard]] KernelSource source() const {
    return KernelSource::from_file(root / "src/k.cu",
                                   {.include_dirs = {root / "first", root / "second"}, .line_info = false});
  }
  sluice::CompileResult compile() { return compiler.compile(source(), "sm_90"); }

  TempFolder folder;
  fs::path root = folder / "my pröject 日本";
  fs::path cache = folder / "my cäche";
  sluice::KernelCompiler compiler{stored_in(cache)};
};

TEST_CASE_METHOD(Project, "an edit to a nested header is seen, even if its size and time stay the same") {
  write_source("#include <outer.h>");
  write_file(root / "second/outer.h", "#include \"detail/inner.h\"\n");
  const fs::path inner = root / "second/detail/inner.h";
  define(inner, 1);
  REQUIRE(stores(compile(), 1));
  CHECK(compile().origin == KernelOrigin::memory);

  const auto time = fs::last_write_time(inner);
  define(inner, 2);
  fs::last_write_time(inner, time);
  CHECK(run_child([&] { return stores(compile_with(stored_in(cache), source()), 2); }) == 0);
  CHECK(stores(compile(), 2));
}

TEST_CASE_METHOD(Project, "a new header earlier in the search path takes over") {
  write_source("#include \"value.h\"");
  int value = 0;
  for (const char* place : {"second", "first", "src"}) {
    define(fs::path{place} / "value.h", ++value);
    CHECK(stores(compile(), value));
  }
}

TEST_CASE_METHOD(Project, "a new header in the working directory takes over for a source in memory") {
  define("second/value.h", 1);
  CHECK(run_child([&] {
          fs::current_path(root);
          const auto answer = [&] {
            const sluice::SourceOptions options{.include_dirs = {"second"}, .line_info = false};
            return compiler.compile(KernelSource{"#include \"value.h\"\n" + answer_kernel("VALUE"), options},
                                    "sm_90");
          };
          const bool before = stores(answer(), 1);
          define("value.h", 2);
          return before && stores(answer(), 2);
        }) == 0);
}

TEST_CASE_METHOD(Project, "absolute, spliced and probing includes are cached and follow edits") {
  const std::string absolute = '"' + (root / "first/value.h").string() + '"';
  const std::string header = GENERATE_COPY(absolute, "<value.h>"s, "\"../first/val\\\nue.h\""s);
  write_source("#if __has_include(" + header + ")\n/**/ %: inc\\\nlude " + header +
               "\n#else\n#define VALUE 1\n#endif");
  CHECK(stores(compile(), 1));
  for (const int value : {2, 3}) {
    define("first/value.h", value);
    CHECK(stores(compile(), value));
  }
  CHECK(compile().origin == KernelOrigin::memory);
}

TEST_CASE_METHOD(Project, "an include named by a macro is compiled every time, and says why") {
  write_source("#define HEADER <value.h>\n#include HEADER");
  const KernelSource prepared = source();
  for (const int value : {1, 2}) {
    define("first/value.h", value);
    const auto result = compiler.compile(prepared, "sm_90");
    CHECK(stores(result, value));
    CHECK_THAT(result.reason, ContainsSubstring("k.cu(2) uses an include named by a macro"));
  }
  CHECK(compiler.stats().uncached == 2);
  CHECK(files_in(cache).empty());
}

TEST_CASE_METHOD(Project, "a header that only the toolkit's headers include is found, and never cached") {
  write_source("#include <nvrtc.h>");
  for (const int value : {1, 2}) {
    write_file(root / "first/stdlib.h", "#define VALUE " + std::to_string(value) + "\n");
    const auto options = sluice::SourceOptions{
        .include_dirs = {root / "first"}, .flags = {"-default-device"}, .line_info = false};
    const auto result = compiler.compile(KernelSource::from_file(root / "src/k.cu", options), "sm_90");
    CHECK(stores(result, value));
    CHECK_THAT(result.reason, ContainsSubstring("uncached"));
  }
}

TEST_CASE_METHOD(Project, "files that change after a source was made cannot get into its entry") {
  const std::string late = '"' + (root / "late.h").string() + '"';
  write_source("#include \"value.h\"\n#if __has_include(\"new.h\") || __has_include(" + late +
               ")\n#error\n#endif");
  define("second/value.h", 1);
  const KernelSource prepared = source();
  for (const char* file : {"second/value.h", "src/value.h", "src/new.h", "late.h"}) define(file, 2);
  CHECK(stores(compiler.compile(prepared, "sm_90"), 1));
}

TEST_CASE_METHOD(Project, "two headers of one name stay apart, and one header under two names stays one") {
  write_source(
      "#include <a/api.h>\n#include <b/api.h>\n#include \"../first/a/api.h\"\n#define VALUE (a * 10 + b)");
  for (const std::string part : {"a", "b"}) {
    write_file(root / "first" / part / "api.h", "#pragma once\n#include \"impl.h\"\n#include \"api.h\"\n");
    write_file(root / "first" / part / "impl.h", "enum { " + part + (part == "a" ? " = 4 };" : " = 2 };"));
  }
  CHECK(stores(compile(), 42));
}

TEST_CASE_METHOD(Project, "headers in memory and pre-included headers are part of the key") {
  for (const int value : {1, 2}) {
    const sluice::SourceOptions in_memory{
        .headers = {{"lib/api.h", "#include \"value.h\""},
                    {"lib/value.h", "#define VALUE " + std::to_string(value)}},
        .line_info = false};
    CHECK(stores(
        compiler.compile(KernelSource{"#include <lib/api.h>\n" + answer_kernel("VALUE"), in_memory}, "sm_90"),
        value));
    define("first/value.h", value);
    const sluice::SourceOptions forced{.flags = {"-I", root / "first", "--pre-include=value.h"},
                                       .line_info = false};
    CHECK(stores(compiler.compile(KernelSource{answer_kernel("VALUE"), forced}, "sm_90"), value));
  }
}

TEST_CASE_METHOD(Project, "blanks around a flag do not hide its folder from the key") {
  const sluice::SourceOptions options{.flags = {" -I" + (root / "first").string() + "\n"},
                                      .line_info = false};
  for (const int value : {1, 2}) {
    define("first/value.h", value);
    const KernelSource padded{"#include <value.h>\n" + answer_kernel("VALUE"), options};
    CHECK(stores(compiler.compile(padded, "sm_90"), value));
  }
  CHECK_THROWS_WITH(KernelSource("", {.flags = {"\t-pch"}}), ContainsSubstring("precompiled headers"));
}

TEST_CASE_METHOD(Project, "moving a project keeps its hits") {
  write_source("#include <value.h>\n#include \"beside.h\"");
  define("second/value.h", 1);
  write_file(root / "src/beside.h", "");
  compile();
  fs::rename(root, folder / "moved");
  root = folder / "moved";
  CHECK(compile_with(stored_in(cache), source()).origin == KernelOrigin::store);
}

TEST_CASE("the date and time make a source uncached, but not from a comment or a string") {
  CHECK_THAT(KernelSource{"\n" + answer_kernel("__DATE__[0]")}.uncached_reason(),
             ContainsSubstring("(2) uses __DATE__"));
  CHECK_THAT(KernelSource("", {.headers = {{"a.h", "__TIME__"}}}).uncached_reason(),
             ContainsSubstring("a.h(1) uses __TIME__"));
  CHECK_THAT(KernelSource("", {.flags = {"-DNOW=__TIME__"}}).uncached_reason(),
             ContainsSubstring("__TIME__"));
  CHECK(KernelSource{"// __DATE__\n\"__TIME__\" R\"(\n#include X\n)\" /*\n#include Y */"}
            .uncached_reason()
            .empty());
}

TEST_CASE_METHOD(Project, "every way of saving a file gives the same entry and the same line numbers") {
  const auto saved = [](const std::string& text, const std::string& mark, const std::string& line_end) {
    std::string result = mark;
    for (const char c : text) result += c == '\n' ? line_end : std::string(1, c);
    return result;
  };
  const std::string header =
      "// caf\xe9 \xff\n#define VALUE \\\n  (__LINE__ * 10 + line)\nenum { line = __LINE__ };";
  const std::string text = "#include \"value.h\"\n/* \xff */\n" + answer_kernel("VALUE");
  for (const auto& mark : {""s, "\xef\xbb\xbf"s}) {
    for (const auto& line_end : {"\n"s, "\r\n"s, "\r"s}) {
      write_file(root / "src/value.h", saved(header, mark, line_end));
      write_file(root / "src/k.cu", saved(text, mark, line_end));
      CHECK(stores(compile(), 34));
    }
  }
  CHECK(compiler.stats().compiles == 1);
}

TEST_CASE_METHOD(Project, "text that NVRTC would cut short is refused by name") {
  const auto [bytes, cause] = GENERATE(
      table<std::string, std::string>({{"\xff\xfei\0n\0t\0"s, "UTF-16"},
                                       {"\0i\0n\0t"s, "UTF-16"},
                                       {"int a;\n// \0\nint b;"s, "NUL byte on line 2"},
                                       {"\n\nchar c = '\xff';", "0xFF outside a comment on line 3"}}));
  CHECK_THROWS_WITH(KernelSource(bytes, {.name = "bad.cu"}),
                    ContainsSubstring("bad.cu") && ContainsSubstring(cause));
  write_file(root / "src/bad.h", bytes);
  write_source("#include \"bad.h\"");
  CHECK_THROWS_WITH(compile(), ContainsSubstring("bad.h") && ContainsSubstring(cause));
  write_source("#ifdef _WIN32\n#include \"bad.h\"\n#endif\n#define VALUE 1");
  CHECK(stores(compile(), 1));
}

TEST_CASE_METHOD(Project, "a source past the size limit is refused without being compiled") {
  write_source("#include \"huge.h\"");
  fs::resize_file(write_file(root / "src/huge.h", ""), KernelSource::max_bytes);
  CHECK_THROWS_WITH(source(), ContainsSubstring("huge.h is too large") && ContainsSubstring("32 MiB"));
  CHECK_THROWS_WITH(KernelSource::from_file("/dev/zero"), ContainsSubstring("too large"));
  CHECK_THROWS_WITH(KernelSource::from_file(root / "none.cu"), ContainsSubstring("none.cu: No such file"));
}

TEST_CASE("a source may have as many headers as the limit, and no more") {
  sluice::SourceOptions options;
  for (std::size_t i = 0; i < KernelSource::max_headers; ++i) options.headers[std::to_string(i) + ".h"] = "";
  CHECK_NOTHROW(KernelSource(answer_kernel("1"), options));
  options.headers["surplus.h"] = "";
  CHECK_THROWS_WITH(KernelSource(answer_kernel("1"), options),
                    ContainsSubstring("surplus.h is past the limit of 10000 headers"));
}

TEST_CASE_METHOD(Project, "a compile error carries the user's file and line, and stores nothing") {
  write_source("#include \"bro\\\nken.h\"\n#include <missing.h>");
  write_file(root / "src/broken.h", "\n\nconstexpr int x = oops;\n");
  try {
    compile();
    FAIL("it compiled");
  } catch (const sluice::CompileError& error) {
    CHECK(error.kind() == sluice::ErrorKind::compile);
    CHECK_THAT(std::string{error.log()}, ContainsSubstring((root / "src/broken.h(3)").string()) &&
                                             ContainsSubstring("k.cu(3)") && ContainsSubstring("missing.h"));
  }
  CHECK(files_in(cache).empty());
}

TEST_CASE("a quote in a folder's name does not break line information") {
  const TempFolder folder;
  write_file(folder / "a \"b\\/value.h", "__device__ int value(int* p) { return *p + 1; }");
  const auto file =
      write_file(folder / "a \"b\\/k.cu", "#include \"value.h\"\n" + answer_kernel("value(out)"));
  CHECK_THAT(compile_with({.stores = {}}, KernelSource::from_file(file)).code->image,
             ContainsSubstring(".nv_debug_ptx_txt"));
}

TEST_CASE("the toolkit's own headers work with no flags, and are cached") {
  const KernelSource source{R"(
    #include "cuda_fp16.h"
    #include <cub/block/block_reduce.cuh>
    #include <cuda/std/complex>
    __global__ void total(const cuda::std::complex<float>* in, __half* out) {
      *out = cub::BlockReduce<float, 32>{}.Sum(norm(in[threadIdx.x]));
    })"};
  const TempFolder cache;
  CHECK_NOTHROW(compile_with(stored_in(cache.path()), source).code->lowered_name("total"));
  CHECK(compile_with(stored_in(cache.path()), source).origin == KernelOrigin::store);
}

}  // namespace
}  // namespace jit_test

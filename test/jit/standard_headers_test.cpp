#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "jit/support.hpp"

namespace jit_test {
namespace {

using Catch::Matchers::ContainsSubstring;
using sluice::KernelSource;

std::shared_ptr<const sluice::KernelCode> compiled(const std::string& text) {
  return compile_with({.stores = {}}, KernelSource{text, {.line_info = false}}).code;
}

TEST_CASE("a kernel written for nvcc compiles with its standard headers, and is cached") {
  const KernelSource source{R"(
    #include <algorithm>
    #include <array>
    #include <assert.h>
    #include <cfloat>
    #include <climits>
    #include <cmath>
    #include <complex>
    #include <cstddef>
    #include <cstdint>
    #include <cstdio>
    #include <cstdlib>
    #include <cstring>
    #include <limits>
    #include <tuple>
    #include <type_traits>
    #include <utility>
    #include "helper.h"
    static_assert(std::is_same_v<std::uint64_t, uint64_t> && SIZE_MAX == std::size_t(-1) && INT32_MAX == INT_MAX);
    using Float = std::numeric_limits<float>;
    using Double = std::numeric_limits<double>;
    static_assert(FLT_MAX == Float::max() && FLT_MIN == Float::min() && FLT_EPSILON == Float::epsilon());
    static_assert(DBL_MAX == Double::max() && DBL_MIN == Double::min() && DBL_EPSILON == Double::epsilon());
    __global__ void mix(float* p) {
      assert(p != NULL);
      const auto [a, b] = std::make_tuple(p[0], std::move(p[1]));
      std::array<float, 2> both{std::max(a, b), std::fma(a, b, std::floor(a)) + std::erf(a) + std::abs(-1)};
      std::memcpy(p, both.data(), sizeof both);
      p[2] = std::abs(std::complex<float>{a, b}) + std::sqrt(a) + half_turn(b);
      if (p[2] == HUGE_VALF) std::printf("overflow");
    })",
                            {.headers = {{"helper.h", R"(
    #include "math.h"
    #include <stdbool.h>
    #include <stdint.h>
    #include <stdio.h>
    __device__ inline int32_t half_turn(float x) { return sinf(M_PI * x); })"}}}};
  const TempFolder cache;
  CHECK(compile_with(stored_in(cache.path()), source).code->log.empty());
  CHECK(compile_with(stored_in(cache.path()), source).origin == sluice::KernelOrigin::store);
}

TEST_CASE("a standard header of the user's own comes first") {
  const TempFolder folder;
  write_file(folder / "stdint.h", "#define VALUE 7");
  const KernelSource source{"#include <stdint.h>\n" + answer_kernel("VALUE"),
                            {.include_dirs = {folder.path()}, .line_info = false}};
  CHECK((compile_with({.stores = {}}, source).code->image == compiled(answer_kernel("7"))->image));
}

TEST_CASE("a source that does without standard headers under NVRTC keeps its code and its key") {
  const auto code = compiled(
      "#ifndef __CUDACC_RTC__\n#include <cstdint>\n#endif\n"
      "#if __has_include(<cmath>)\n#include <cmath>\n#define VALUE 1\n#else\n#define VALUE 2\n#endif\n" +
      answer_kernel("VALUE"));
  CHECK((code->image == compiled(answer_kernel("2"))->image));
  if (sluice::KernelCompiler::describe().find("65be0db342ad51a06876e71e210bccc5aa8322cf") ==
      std::string::npos) {
    SKIP("the key below is the one that release 0.1 gives with NVRTC 13.0.88");
  }
  CHECK(code->key == "9fee771f54462e1eed3273dcbb7caeea66c4f7bb7876cc7afd6aeae10fcf172b");
}

TEST_CASE("the error for a header that only the host has says what to write") {
  const auto [text, advice] = GENERATE(table<std::string, std::string>({
      {"#include <vector>", "<vector> exists only for the host: use std::array"},
      {"#include <iostream>", "print with printf"},
      {"#include <cuda.h>", "Leave out the toolkit's header"},
      {"#define HEADER <stdint.h>\n#include HEADER", "write <cuda/std/cstdint>"},
  }));
  CHECK_THROWS_WITH(compiled(text), ContainsSubstring(advice) && ContainsSubstring("open source file"));
}

}  // namespace
}  // namespace jit_test

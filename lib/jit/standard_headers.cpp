#include "standard_headers.hpp"

#include <algorithm>
#include <array>
#include <filesystem>
#include <system_error>

#include <fmt/format.h>

#include "toolkit.hpp"

namespace sluice::jit {
namespace {

// "cmath" for "math.h". Other names stay as they are.
std::string cxx_name(std::string_view name) {
  constexpr std::array c_headers{"assert", "ctype",  "errno",  "fenv",    "float",  "inttypes",
                                 "limits", "math",   "stdarg", "stdbool", "stddef", "stdint",
                                 "stdio",  "stdlib", "string", "time"};
  const auto* const stem =
      std::ranges::find_if(c_headers, [&](const char* known) { return name == fmt::format("{}.h", known); });
  return stem != c_headers.end() ? fmt::format("c{}", *stem) : std::string{name};
}

bool cccl_has(std::string_view name) {
  std::error_code ignored;
  return !toolkit().cccl_dir.empty() && name.find_first_of("./") == std::string_view::npos &&
         std::filesystem::is_regular_file(toolkit().cccl_dir / "cuda/std" / name, ignored);
}

struct Macro {
  std::string_view header;
  std::string_view name;
  std::string_view value;
};

// What the host's headers define, and some toolkit's counterparts do not.
constexpr auto macros = std::to_array<Macro>({
    {"cmath", "M_E", "2.718281828459045"},
    {"cmath", "M_LOG2E", "1.4426950408889634"},
    {"cmath", "M_LOG10E", "0.4342944819032518"},
    {"cmath", "M_LN2", "0.6931471805599453"},
    {"cmath", "M_LN10", "2.302585092994046"},
    {"cmath", "M_PI", "3.141592653589793"},
    {"cmath", "M_PI_2", "1.5707963267948966"},
    {"cmath", "M_PI_4", "0.7853981633974483"},
    {"cmath", "M_1_PI", "0.3183098861837907"},
    {"cmath", "M_2_PI", "0.6366197723675814"},
    {"cmath", "M_2_SQRTPI", "1.1283791670955126"},
    {"cmath", "M_SQRT2", "1.4142135623730951"},
    {"cmath", "M_SQRT1_2", "0.7071067811865476"},
    {"cmath", "HUGE_VALF", "INFINITY"},
    {"cmath", "HUGE_VAL", "((double)INFINITY)"},
    {"cfloat", "FLT_RADIX", "2"},
    {"cfloat", "FLT_MANT_DIG", "24"},
    {"cfloat", "FLT_DIG", "6"},
    {"cfloat", "FLT_MIN_EXP", "(-125)"},
    {"cfloat", "FLT_MAX_EXP", "128"},
    {"cfloat", "FLT_MIN", "1.17549435e-38F"},
    {"cfloat", "FLT_MAX", "3.402823466e+38F"},
    {"cfloat", "FLT_EPSILON", "1.1920929e-7F"},
    {"cfloat", "DBL_MANT_DIG", "53"},
    {"cfloat", "DBL_DIG", "15"},
    {"cfloat", "DBL_MIN_EXP", "(-1021)"},
    {"cfloat", "DBL_MAX_EXP", "1024"},
    {"cfloat", "DBL_MIN", "2.2250738585072014e-308"},
    {"cfloat", "DBL_MAX", "1.7976931348623157e+308"},
    {"cfloat", "DBL_EPSILON", "2.220446049250313e-16"},
    {"cstdint", "SIZE_MAX", "UINT64_MAX"},
});

// Functions that NVRTC has built in, and some toolkit's `cuda::std` lacks. Each also has a form that ends in
// f.
constexpr std::array math_functions{
    "cbrt",   "copysign", "erf",     "erfc",      "exp2",      "expm1",     "fabs",   "fdim",
    "floor",  "fma",      "fmax",    "fmin",      "fmod",      "frexp",     "ilogb",  "ldexp",
    "lgamma", "llrint",   "llround", "log10",     "log1p",     "log2",      "logb",   "lrint",
    "lround", "modf",     "nan",     "nearbyint", "nextafter", "remainder", "remquo", "rint",
    "round",  "scalbln",  "scalbn",  "tgamma",    "trunc"};

std::string built_ins_of(std::string_view header) {
  if (header == "cstdio") return "using ::printf;";
  if (header == "cstring") return "using ::memcpy; using ::memset;";
  if (header == "cstdlib") return "using ::abs; using ::labs; using ::llabs; using ::malloc; using ::free;";
  if (header != "cmath") return {};
  std::string text;
  for (const char* function : math_functions) text += fmt::format("using ::{0}; using ::{0}f;\n", function);
  return text;
}

// The file name in 'cannot open source file "vector"'.
std::string_view missing_header(std::string_view log) {
  constexpr std::string_view words = "open source file \"";
  const std::size_t at = log.find(words);
  if (at == std::string_view::npos) return {};
  log.remove_prefix(at + words.size());
  return log.substr(0, log.find('"'));
}

// What a kernel can use in place of a header that has no counterpart. Empty if the name is not a known one.
std::string_view replacement_for(std::string_view name) {
  const auto is_one_of = [&](std::initializer_list<std::string_view> names) {
    return std::ranges::find(names, name) != names.end();
  };
  if (is_one_of({"iostream", "ostream", "istream", "sstream", "fstream", "iomanip", "format", "print"})) {
    return "print with printf";
  }
  if (is_one_of({"vector", "deque", "list", "forward_list", "queue", "stack", "valarray", "map", "set",
                 "unordered_map", "unordered_set", "string", "string_view"})) {
    return "use std::array from <array>, or pass a pointer and a size";
  }
  if (is_one_of({"thread", "mutex", "shared_mutex", "condition_variable", "future"})) {
    return "use <cuda/atomic> or <cuda/barrier>";
  }
  if (is_one_of({"stdexcept", "exception", "system_error", "cerrno"})) return "use assert from <cassert>";
  if (name == "random") return "use <curand_kernel.h>";
  if (name == "complex.h") return "use <complex> or <cuComplex.h>";
  if (name == "new") return "use new and delete, which are built in";
  if (is_one_of({"any", "cctype", "cfenv", "charconv", "compare", "cstdarg", "filesystem", "locale", "memory",
                 "numbers", "regex", "source_location", "typeinfo", "unistd.h", "pthread.h"})) {
    return "do without it in kernels";
  }
  return {};
}

std::string advice_on_missing_header(std::string_view log) {
  const std::string_view name = missing_header(log);
  const std::string header = cxx_name(name);
  if (const std::string_view replacement = replacement_for(header); !replacement.empty()) {
    return fmt::format(
        "<{}> exists only for the host: {}, and put any code for the host inside #ifndef __CUDACC_RTC__",
        name, replacement);
  }
  const bool needs_cccl = header != name || name.starts_with("cuda/") || name.starts_with("cub/") ||
                          name.starts_with("thrust/") || name.starts_with("nv/") ||
                          (!name.empty() && name.find_first_of("./") == std::string_view::npos);
  if (needs_cccl && toolkit().cccl_dir.empty()) {
    return fmt::format(
        "<{}> needs the toolkit's CCCL headers, which were not found: install the Python package "
        "nvidia-cuda-cccl{}, or set CUDA_HOME to a whole toolkit",
        name, toolkit().version < 13000 ? "-cu12" : "");
  }
  if (standard_header(name).empty()) return {};
  return fmt::format(
      "<{}> is supplied only where your own text names it. Leave out the toolkit's header for the host that "
      "includes it, such as <cuda.h> or <cub/cub.cuh>; in a header that a macro names, write <cuda/std/{}>",
      name, header);
}

}  // namespace

// These texts are in no key, so that a source which never reaches them keeps the key that it always had. A
// change here must give the same code for every source that compiled before it, or else change the key's tag.
std::string standard_header(std::string_view name) {
  std::string header = cxx_name(name);
  if (header == "cinttypes") header = "cstdint";
  if (header == "algorithm" && !cccl_has(header)) header = "__algorithm_";  // Its name in CUDA 12.8 and 13.0.
  const bool needs_no_counterpart = header == "cstdbool" || header == "cstdio" || header == "cstring";
  if (!cccl_has(header) && !needs_no_counterpart) return {};

  std::string text = "#pragma once\n";
  if (cccl_has(header)) text += fmt::format("#include <cuda/std/{}>\n", header);
  // A name in `std` is looked up along this chain, so a built-in serves only where the toolkit has nothing.
  text += fmt::format(
      "namespace __sluice_built_in {{ {} }}\n"
      "namespace cuda {{ namespace std {{ using namespace ::__sluice_built_in; }} }}\n"
      "namespace std {{ using namespace ::cuda::std; }}\n",
      built_ins_of(header));
  for (const Macro& macro : macros) {
    if (macro.header == header)
      text += fmt::format("#ifndef {0}\n#define {0} {1}\n#endif\n", macro.name, macro.value);
  }
  return text;
}

std::string advice_on(std::string_view log) {
  const auto says = [&](std::string_view words) { return log.find(words) != std::string_view::npos; };
  if (says("more than one instance of overloaded") && says("(declared implicitly)") &&
      says("\"cuda::std::")) {
    return "a function is both built in and in std; remove `using namespace std`, or write std:: before it";
  }
  return advice_on_missing_header(log);
}

}  // namespace sluice::jit

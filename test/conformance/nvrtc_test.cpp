// The real NVRTC, with or without a GPU, and the cubins that it makes.
#include <algorithm>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <vector>

#include <dlfcn.h>
#include <nvrtc.h>
#include <sys/resource.h>
#include <unistd.h>
#ifdef __SANITIZE_ADDRESS__
#include <sanitizer/lsan_interface.h>
#endif

#include "conformance.hpp"

namespace conformance {
namespace {

namespace fs = std::filesystem;

const std::string store = "extern \"C\" __global__ void store(int* to, int value) { *to = value; }\n";

struct Compiled {
  nvrtcResult result;
  std::string cubin;
  std::string lowered_name;
};

struct Extras {
  const char* header_name = nullptr;  ///< Of an empty header in memory.
  const char* name_expression = nullptr;
};

// NVRTC has no run path of its own, so it finds these only on the system's path or if they are loaded.
void load_builtins() {
  int major = 0;
  int minor = 0;
  ok(nvrtcVersion(&major, &minor));
  dlopen(("libnvrtc-builtins.so." + std::to_string(major) + '.' + std::to_string(minor)).c_str(), RTLD_LAZY);
}

Compiled compile(const std::string& source, const std::vector<std::string>& options = {"-arch=sm_80"},
                 Extras extras = {}) {
  load_builtins();
  nvrtcProgram program = nullptr;
  const char* header = "";
  ok(nvrtcCreateProgram(&program, source.c_str(), "main.cu", extras.header_name != nullptr ? 1 : 0, &header,
                        &extras.header_name));
  if (extras.name_expression != nullptr) ok(nvrtcAddNameExpression(program, extras.name_expression));
  std::vector<const char*> words(options.size());
  std::ranges::transform(options, words.begin(), [](const std::string& option) { return option.c_str(); });
  Compiled compiled{nvrtcCompileProgram(program, static_cast<int>(words.size()), words.data()), {}, {}};
  std::size_t size = 0;
  if (compiled.result == NVRTC_SUCCESS) ok(nvrtcGetCUBINSize(program, &size));
  compiled.cubin.resize(size);
  if (size != 0) ok(nvrtcGetCUBIN(program, compiled.cubin.data()));
  if (const char* name = nullptr; extras.name_expression != nullptr) {
    ok(nvrtcGetLoweredName(program, extras.name_expression, &name));
    compiled.lowered_name = name;
  }
  ok(nvrtcDestroyProgram(&program));
  return compiled;
}

bool compiles(const std::string& source, const std::vector<std::string>& options = {}, Extras extras = {}) {
  return compile(source, options, extras).result == NVRTC_SUCCESS;
}

bool contains(const std::string& text, const std::string& part) {
  return text.find(part) != std::string::npos;
}

/// Works in an empty folder that holds `local.h`.
struct InFolder : fixtures::Immovable {
  InFolder() {
    fs::create_directory(folder);
    fs::current_path(folder);
    std::ofstream{"local.h"} << "constexpr int local = 1;\n";
  }
  ~InFolder() {
    fs::current_path(before);
    fs::remove_all(folder);
  }

  const fs::path before = fs::current_path();
  const fs::path folder = fs::temp_directory_path() / ("conformance-" + std::to_string(getpid()));
};

TEST_CASE_METHOD(Scene, "A cubin runs on its own major architecture only") {
  int major = 0;
  ok(cudaDeviceGetAttribute(&major, cudaDevAttrComputeCapabilityMajor, 0));
  const auto run = [&](int arch) {
    const Compiled compiled = compile(store, {"-arch=sm_" + std::to_string(arch), "-lineinfo"});
    if (compiled.result != NVRTC_SUCCESS) SKIP("NVRTC cannot compile for sm_" << arch);
    cudaLibrary_t probe = nullptr;
    const cudaError_t load =
        cudaLibraryLoadData(&probe, compiled.cubin.data(), nullptr, nullptr, 0, nullptr, nullptr, 0);
    if (load != cudaSuccess) return load;
    ok(cudaLibraryUnload(probe));
    const Library library{compiled.cubin};
    const cudaError_t error = library.store(first, data, arch);
    first.finish();
    return error;
  };
  const int own = major == 7 ? 75 : major * 10;
  const cudaError_t own_result = run(own);
  const cudaError_t other_result = run(major == 8 ? 75 : 80);
  CHECK(own_result == cudaSuccess);
  CHECK(fails_with(other_result, cudaErrorNoKernelImageForDevice));
  CHECK(data.read(first) == own);
}

TEST_CASE("NVRTC makes a cubin only for a real architecture that it lists") {
  int count = 0;
  ok(nvrtcGetNumSupportedArchs(&count));
  std::vector<int> archs(static_cast<std::size_t>(count));
  ok(nvrtcGetSupportedArchs(archs.data()));
  CHECK_FALSE(compile(store, {"-arch=sm_" + std::to_string(archs.back())}).cubin.empty());
  const Compiled virtual_only = compile(store, {"-arch=compute_80"});
  CHECK(virtual_only.result == NVRTC_SUCCESS);
  CHECK(virtual_only.cubin.empty());
  for (const char* option : {"-arch=sm_35", "-arch=native", "-O3"}) CHECK_FALSE(compiles(store, {option}));
}

TEST_CASE("A name expression instantiates a template and gives its lowered name") {
  const Compiled compiled =
      compile("template <class T> __global__ void f(T) {}", {"-arch=sm_80"}, {.name_expression = "f<int>"});
  CHECK(compiled.lowered_name == "_Z1fIiEvT_");
  CHECK(contains(compiled.cubin, compiled.lowered_name));
}

TEST_CASE_METHOD(InFolder,
                 "A quoted include searches the working folder, and headers in memory match literally") {
  CHECK(compiles("#include \"local.h\""));
  CHECK_FALSE(compiles("#include <local.h>"));
  CHECK_FALSE(compiles("#include \"local.h\"", {"--no-source-include"}));
  CHECK(compiles("#include \"" + (folder / "local.h").string() + '"', {"--no-source-include"}));
  CHECK(compiles("#include \"memory.h\"", {}, {.header_name = "memory.h"}));
  CHECK_FALSE(compiles("#include \"./memory.h\"", {}, {.header_name = "memory.h"}));
}

TEST_CASE_METHOD(InFolder, "NVRTC lists no dependencies, though a time trace may name them", "[observed]") {
#ifdef __SANITIZE_ADDRESS__
  const __lsan::ScopedDisabler leaky;  // NVRTC 13.0 never frees its time trace.
#endif
  for (const char* option : {"-M", "-H", "-E"}) CHECK_FALSE(compiles(store, {option}));
  compile("#include \"local.h\"\n" + store, {"--fdevice-time-trace=trace"});
  std::ifstream trace{"trace.json"};
  observed_whether("a time trace names an included file",
                   contains({std::istreambuf_iterator{trace}, {}}, "local.h"));
  observed_whether("NVRTC takes --no-cache", compiles(store, {"--no-cache"}));
}

TEST_CASE("Only a compile can see NVRTC's patch level") {
  int major = 0;
  int minor = 0;
  ok(nvrtcVersion(&major, &minor));
  CHECK(compiles("static_assert(__CUDACC_VER_MAJOR__ == " + std::to_string(major) +
                 " && __CUDACC_VER_BUILD__ >= 0);"));
}

TEST_CASE_METHOD(InFolder, "A compile repeats exactly, and -lineinfo adds the PTX and the working folder") {
  const std::string plain = compile(store).cubin;
  CHECK(plain == compile(store).cubin);
  CHECK_FALSE(contains(plain, ".entry store"));
  const std::string with_lines = compile(store, {"-arch=sm_80", "-lineinfo"}).cubin;
  CHECK(contains(with_lines, ".entry store"));
  CHECK(contains(with_lines, folder.filename()));
}

TEST_CASE("NVRTC refuses a byte order mark, and silently stops at byte 0xFF") {
  CHECK_FALSE(compiles("\xEF\xBB\xBF" + store));
  CHECK(contains(compile("// \xE9\r\n" + store).cubin, "store"));
  const Compiled cut = compile("// \xFF\n" + store);
  CHECK(cut.result == NVRTC_SUCCESS);
  CHECK_FALSE(contains(cut.cubin, "store"));
}

TEST_CASE("NVRTC has no standard headers and no host functions") {
  CHECK_FALSE(compiles("#include <stdint.h>"));
  CHECK_FALSE(compiles("int f() { return 1; }"));
  CHECK(compiles("int f() { return 1; }", {"-default-device"}));
}

TEST_CASE("A failed compile may leave the stack limit raised unless told not to") {
  if (!in_own_process()) return;
  const auto limit_survives = [](const std::vector<std::string>& options) {
    rlimit before{};
    rlimit after{};
    getrlimit(RLIMIT_STACK, &before);
    before.rlim_cur = std::min<rlim_t>(before.rlim_cur, 8 << 20);
    setrlimit(RLIMIT_STACK, &before);
    compile("#include <missing.h>", options);
    getrlimit(RLIMIT_STACK, &after);
    return before.rlim_cur == after.rlim_cur;
  };
  CHECK(limit_survives({"-modify-stack-limit=false"}));
  observed_whether("the stack limit survives a missing include by default", limit_survives({}));
}

}  // namespace
}  // namespace conformance

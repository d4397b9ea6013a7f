// Kernels compiled at run time, and their cache.
#include <array>
#include <cstdlib>
#include <filesystem>
#include <map>
#include <vector>

#include <sluice/jit.hpp>

#include "harness.hpp"

namespace released {
namespace {

namespace fs = std::filesystem;
using sluice::DirectoryStore;
using sluice::KernelOrigin;
using sluice::KernelSource;

/// The build of NVRTC 13.0 that filled the folder `cache`.
constexpr std::string_view prebuilt_with = "65be0db342ad51a06876e71e210bccc5aa8322cf";

constexpr std::string_view fill_text = R"(
#include "in_memory.h"
#include <on_disk.h>
namespace app {
template <class T>
__global__ void fill(T* out, T value) { out[threadIdx.x] = value + IN_MEMORY + ON_DISK + IN_FLAG; }
})";

constexpr std::string_view portable_text = R"(
#ifdef __CUDACC_RTC__
#include <cuda/std/cstdint>
#else
#include <cstdint>
#include <math.h>
#endif
#if __has_include(<type_traits>) && defined(WANTS_TRAITS)
#include <type_traits>
#endif
extern "C" __global__ void one(cuda::std::int32_t* out) { *out = 1; })";

/// A source that uses every option. Its kernel adds 111 to a value.
KernelSource fill_source(const Folder& folder) {
  write_file(folder.path + "/on_disk.h", "#define ON_DISK 10\n");
  return KernelSource{fill_text, sluice::SourceOptions{.name = "fill.cu",
                                                       .headers = {{"in_memory.h", "#define IN_MEMORY 1\n"}},
                                                       .include_dirs = {folder.path},
                                                       .flags = {"-DIN_FLAG=100", "-arch=compute_75"},
                                                       .names = {"app::fill<int>"},
                                                       .line_info = false}};
}

const KernelSource& plain_source() {
  static const KernelSource source{"__global__ void two(int* out) { *out = 2; }"};
  return source;
}

int run_fill(sluice::Runtime& runtime, const sluice::Kernel& kernel, int value) {
  const auto result = runtime.enqueue([&](Context& ctx) {
    auto out = ctx.allocate<int>(2);
    kernel.launch(ctx, sluice::LaunchShape{.grid = 1, .block = 2, .shared_bytes = 0}, out.data(), value);
    return ctx.download(out);
  });
  return result.get()[1];
}

std::shared_ptr<DirectoryStore> prebuilt_store() {
  const char* folder = std::getenv("RELEASED_CACHE");
  return std::make_shared<DirectoryStore>(folder != nullptr ? folder : "",
                                          sluice::DirectoryOptions{.max_bytes = 1 << 20, .read_only = true});
}

CASE(a_prebuilt_cache_still_opens) {
  const auto store = prebuilt_store();
  EXPECT(store->entries().size() == 3);
  for (const DirectoryStore::Entry& entry : store->entries()) {
    const auto code = sluice::KernelCode::from_entry(entry.key, store->load(entry.key).value());
    EXPECT(code.key == entry.key && code.compiler == "NVRTC 13.0" && !code.image.empty());
  }
}

CASE(a_prebuilt_cache_still_hits) {
  if (!contains(sluice::KernelCompiler::describe(), prebuilt_with)) throw Skipped{"this is another NVRTC"};
  const Folder folder;
  sluice::KernelCompiler compiler{{.stores = {prebuilt_store()}}};
  EXPECT(compiler.compile(plain_source(), "sm_90").origin == KernelOrigin::store);
  EXPECT(compiler.compile(KernelSource{portable_text}, "compute_75").origin == KernelOrigin::store);

  sluice::Runtime runtime;
  sluice::KernelCache cache{runtime, {.stores = {prebuilt_store()}}};
  const sluice::Kernel kernel = cache.get(0, fill_source(folder), "app::fill<int>");
  EXPECT(kernel.origin() == KernelOrigin::store && run_fill(runtime, kernel, 1000) == 1111);
}

CASE(a_kernel_is_compiled_once_and_then_found) {
  const Folder folder;
  const KernelSource source = fill_source(folder);
  EXPECT(source.name() == "fill.cu" && source.uncached_reason().empty());
  sluice::Runtime runtime;
  const sluice::KernelCacheOptions options{
      .stores = {std::make_shared<DirectoryStore>(folder.path + "/cache")},
      .max_programs = 8,
      .max_bytes = 1 << 20};
  sluice::KernelCache cache{runtime, options};
  {
    const Future<sluice::Kernel> pending = cache.get_async(0, source, "app::fill<int>");
    const sluice::Kernel& kernel = pending.get();
    EXPECT(kernel.valid() && !sluice::Kernel{}.valid() && kernel.handle() != nullptr);
    EXPECT(kernel.origin() == KernelOrigin::compiler && !kernel.reason().empty());
    EXPECT(kernel.code().target == "compute_75" && run_fill(runtime, kernel, 1) == 112);
  }
  const auto result = runtime.enqueue([&](Context& ctx) {
    const sluice::Kernel kernel = cache.get(ctx, source, "app::fill<int>");
    EXPECT(kernel.origin() == KernelOrigin::memory);
    EXPECT(kind_of([&] { kernel.launch(ctx, {1, 1}, 1); }).has_value());
    auto out = ctx.allocate<int>(1);
    int* const data = out.data();
    const int value = 2;
    const std::array<const void*, 2> values{static_cast<const void*>(&data), &value};
    kernel.launch_packed(ctx, {1, 1}, values, std::array{sizeof(void*), sizeof value});
    return ctx.download(out);
  });
  EXPECT(result.get()[0] == 113);

  const sluice::KernelCacheStats stats = cache.stats();
  EXPECT(stats.compiles == 1 && stats.memory_hits == 1 && stats.store_hits == 0 && stats.uncached == 0);
  EXPECT(stats.store_faults == 0 && stats.evictions == 0 && stats.programs == 1 && stats.bytes > 0);
  cache.trim();
  sluice::KernelCache another{runtime, options};
  EXPECT(another.get(0, source, "app::fill<int>").origin() == KernelOrigin::store);
}

struct OwnStore : sluice::KernelStore {
  std::optional<std::string> load(std::string_view key) override {
    const auto found = entries.find(std::string{key});
    return found != entries.end() ? std::optional{found->second} : std::nullopt;
  }
  void save(std::string_view key, std::string_view bytes) override { entries[std::string{key}] = bytes; }

  std::map<std::string, std::string> entries;
};

CASE(a_compiler_fills_the_applications_own_store) {
  const Folder folder;
  write_file(folder.path + "/nothing.cu", "__global__ void nothing() {}");
  const KernelSource source = KernelSource::from_file(folder.path + "/nothing.cu", {.name = "from a file"});
  const auto store = std::make_shared<OwnStore>();
  sluice::KernelCompiler compiler{{.stores = {store}}};
  const sluice::CompileResult result = compiler.compile(source, "sm_80");
  EXPECT(sluice::to_string(result.origin) == "compiler" && !result.reason.empty());
  const sluice::KernelCode& code = *result.code;
  EXPECT(code.name.ends_with("from a file") && code.target == "sm_80" && code.log.empty() &&
         code.key.size() == 64);
  const sluice::KernelCode::Symbol& symbol = code.symbols.at(0);
  EXPECT(symbol.name == "nothing" && symbol.lowered == code.lowered_name("nothing"));
  EXPECT(store->entries.contains(code.key) && compiler.stats().compiles == 1);
  EXPECT(KernelSource::max_bytes >= 32 << 20 && KernelSource::max_headers >= 10000);

  bool refused = false;
  try {
    compiler.compile(KernelSource{"__global__ void broken() { undeclared_name(); }"}, "sm_80");
  } catch (const sluice::CompileError& error) {
    refused = error.kind() == ErrorKind::compile && contains(error.log(), "undeclared_name");
  }
  EXPECT(refused);
  EXPECT(contains(sluice::CompileError{"summary", "log"}.what(), "summary"));
}

CASE(a_directory_store_lists_prunes_and_clears) {
  const Folder folder;
  DirectoryStore store{folder.path};
  EXPECT(fs::equivalent(store.path(), folder.path));
  for (const char digit : {'a', 'b', 'c'}) store.save(std::string(64, digit), "bytes");
  EXPECT(store.load(std::string(64, 'a')) == "bytes" && !store.load(std::string(64, 'd')));
  const DirectoryStore::Entry entry = store.entries().at(0);
  EXPECT(entry.bytes == 5 && entry.last_used > fs::file_time_type::min());
  store.remove(entry.key);
  const DirectoryStore::Removed pruned = store.prune(5);
  EXPECT(pruned.files == 1 && pruned.bytes == 5);
  store.clear();
  EXPECT(store.entries().empty());
}

CASE(the_environment_names_the_default_cache) {
  const Folder folder;
  const Variable home{"HOME", "/home/user"};
  const Variable no_caches{"XDG_CACHE_HOME", nullptr};
  const Variable no_choice{"SLUICE_CACHE_DIR", nullptr};
  EXPECT(sluice::default_cache_directory() == "/home/user/.cache/sluice");
  const Variable caches{"XDG_CACHE_HOME", "/caches"};
  EXPECT(sluice::default_cache_directory() == "/caches/sluice");
  const Variable choice{"SLUICE_CACHE_DIR", folder.path.c_str()};
  sluice::KernelCompiler{}.compile(plain_source(), "sm_80");
  EXPECT(DirectoryStore{}.entries().size() == 1 && DirectoryStore{folder.path}.entries().size() == 1);
}

}  // namespace
}  // namespace released

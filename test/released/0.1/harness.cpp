#include "harness.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <stdexcept>
#include <thread>
#include <utility>
#include <vector>

namespace released {
namespace {

std::atomic<int> failures{0};

std::vector<std::pair<const char*, void (*)()>>& cases() {
  static std::vector<std::pair<const char*, void (*)()>> all;
  return all;
}

void set_variable(const char* name, const char* value) {
  if (value != nullptr) {
    setenv(name, value, 1);
  } else {
    unsetenv(name);
  }
}

}  // namespace

Case::Case(const char* name, void (*run)()) { cases().emplace_back(name, run); }

void expect(bool holds, const char* condition, const char* file, int line) {
  if (holds) return;
  ++failures;
  std::fprintf(stderr, "%s:%d: FAILED: %s\n", file, line, condition);
}

bool contains(std::string_view text, std::string_view part) { return text.find(part) != std::string::npos; }

bool eventually(const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds{1});
  }
  return true;
}

std::optional<ErrorKind> kind_of(const std::function<void()>& action) {
  try {
    action();
  } catch (const sluice::Error& error) {
    return error.kind();
  }
  return std::nullopt;
}

void set_bytes(Context& ctx, void* data, int value) {
  sluice::check(cudaMemsetAsync(data, value, length, ctx.stream()), "a fill");
}

void copy_bytes(Context& ctx, const void* from, void* to) {
  sluice::check(cudaMemcpyAsync(to, from, length, cudaMemcpyDefault, ctx.stream()), "a copy");
}

Bytes filled(Context& ctx, int value) {
  Bytes bytes = ctx.allocate<unsigned char>(length);
  set_bytes(ctx, bytes.data(), value);
  return bytes;
}

Future<Bytes> make(sluice::Runtime& runtime, int value, const sluice::ScopeOptions& options) {
  return runtime.enqueue(options, [value](Context& ctx) { return filled(ctx, value); });
}

int value_of(const HostBytes& bytes) {
  const auto same = [&](unsigned char byte) { return byte == bytes[0]; };
  return !bytes.empty() && std::all_of(bytes.begin(), bytes.end(), same) ? bytes[0] : -1;
}

int value_of(sluice::Runtime& runtime, const Future<Bytes>& product) {
  return value_of(runtime.enqueue([&](Context& ctx) { return ctx.download(ctx.get(product)); }).get());
}

void warm_up(sluice::Runtime& runtime) {
  runtime
      .enqueue([](Context& ctx) {
        Gate{}.shut(ctx.stream());
        return ctx.download(ctx.copy(filled(ctx, 0)));
      })
      .get();
  runtime.drain();
  runtime.warm_up(8);
  runtime.warm_up_buffers(sluice::Space::device, length, 16);
  runtime.warm_up_buffers(sluice::Space::host, length, 16);
}

void Gate::shut(cudaStream_t stream) {
  hold_ = std::make_unique<sluice_sim::Hold>(stream, 2 * patience);
  shut_ = true;
}

void Gate::open() {
  EXPECT(shut_ && !hold_->timed_out());
  hold_.reset();
}

OwnStream::OwnStream() {
  sluice::check(cudaStreamCreateWithFlags(&handle, cudaStreamNonBlocking), "a stream");
}

OwnStream::~OwnStream() { cudaStreamDestroy(handle); }

Variable::Variable(const char* name, const char* value) : name_{name} {
  if (const char* before = std::getenv(name)) before_ = before;
  set_variable(name, value);
}

Variable::~Variable() { set_variable(name_, before_ ? before_->c_str() : nullptr); }

Folder::Folder() : path{std::filesystem::temp_directory_path() / "released-XXXXXX"} {
  if (mkdtemp(path.data()) == nullptr) throw std::runtime_error{"cannot make " + path};
}

Folder::~Folder() {
  std::error_code ignored;
  std::filesystem::remove_all(path, ignored);
}

std::string read_file(const std::string& path) {
  std::ifstream file{path, std::ios::binary};
  return {std::istreambuf_iterator<char>{file}, {}};
}

void write_file(const std::string& path, std::string_view text) { std::ofstream{path} << text; }

}  // namespace released

int main(int argc, char** argv) {
  int ran = 0;
  for (const auto& [name, run] : released::cases()) {
    if (argc > 1 && !released::contains(name, argv[1])) continue;
    std::fprintf(stderr, "%s\n", name);
    try {
      run();
    } catch (const released::Skipped& skipped) {
      std::fprintf(stderr, "  skipped: %s\n", skipped.why);
      continue;
    } catch (...) {
      ++released::failures;
      std::fprintf(stderr, "%s FAILED: %s\n", name, sluice::describe(std::current_exception()).c_str());
    }
    ++ran;
  }
  std::fprintf(stderr, "%d cases ran, with %d failures\n", ran, released::failures.load());
  if (released::failures > 0) return 1;
  return ran > 0 ? 0 : 77;
}

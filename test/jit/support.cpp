#include "jit/support.hpp"

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <fstream>
#include <mutex>
#include <sstream>
#include <system_error>

#include <sys/wait.h>
#include <unistd.h>

namespace jit_test {
namespace {

std::uint64_t number_from(const char* variable) {
  const char* value = std::getenv(variable);
  return value != nullptr && *value != '\0' ? std::stoull(value) : 1;
}

}  // namespace

TempFolder::TempFolder() {
  std::string pattern = fs::canonical(fs::temp_directory_path()) / "sluice-test-XXXXXX";
  if (mkdtemp(pattern.data()) == nullptr) throw std::system_error{errno, std::generic_category(), pattern};
  path_ = pattern;
  fs::permissions(path_, fs::perms::all);
}

TempFolder::~TempFolder() {
  std::error_code ignored;
  fs::remove_all(path_, ignored);
}

fs::path path_from(const char* variable) {
  const char* value = std::getenv(variable);
  if (value == nullptr)
    throw std::runtime_error{std::string{variable} + " is not set; run this through meson test"};
  return fs::absolute(value);
}

fs::path write_file(const fs::path& path, std::string_view bytes) {
  fs::create_directories(path.parent_path());
  if (!(std::ofstream{path, std::ios::binary} << bytes))
    throw std::runtime_error{"cannot write " + path.string()};
  return path;
}

std::string read_file(const fs::path& path) {
  std::ostringstream bytes;
  bytes << std::ifstream{path, std::ios::binary}.rdbuf();
  return bytes.str();
}

std::vector<fs::path> files_in(const fs::path& folder) {
  std::error_code missing;
  std::vector<fs::path> files{fs::directory_iterator{folder, missing}, fs::directory_iterator{}};
  std::ranges::sort(files);
  return files;
}

std::string answer_kernel(std::string_view value) {
  return "__global__ void answer(int* out) { *out = " + std::string{value} + "; }\n";
}

sluice::KernelCacheOptions stored_in(const fs::path& folder) {
  return {.stores = {std::make_shared<sluice::DirectoryStore>(folder)}};
}

sluice::CompileResult compile_with(sluice::KernelCacheOptions options, const sluice::KernelSource& source) {
  return sluice::KernelCompiler{std::move(options)}.compile(source, "sm_90");
}

pid_t start_child(const std::function<bool()>& body) {
  const pid_t child = fork();
  if (child < 0) throw std::system_error{errno, std::generic_category(), "fork"};
  if (child > 0) return child;
  try {
    _exit(body() ? 0 : 1);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "the child threw: %s\n", error.what());
    _exit(2);
  }
}

int wait_for(pid_t child) {
  int status = 0;
  if (TEMP_FAILURE_RETRY(waitpid(child, &status, WUNTRACED)) != child) return -1;
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  return 128 + (WIFSTOPPED(status) ? WSTOPSIG(status) : WTERMSIG(status));
}

Warnings::Warnings()
    : previous_{sluice::set_error_handler([this](const std::exception_ptr& error) {
        static std::mutex mutex;
        const std::scoped_lock lock{mutex};
        messages.push_back(sluice::describe(error));
      })} {}

Warnings::~Warnings() { sluice::set_error_handler(previous_); }

std::uint64_t seed() { return number_from("SLUICE_SEED"); }

std::size_t rounds(std::size_t quick) { return quick * number_from("SLUICE_STRESS"); }

}  // namespace jit_test

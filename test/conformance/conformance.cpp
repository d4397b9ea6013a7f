#include "conformance.hpp"

#include <array>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <thread>

#include <catch2/interfaces/catch_interfaces_capture.hpp>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace conformance {

void observed(const std::string& question, const std::string& answer) {
  std::printf("observed on %s: %s: %s\n", sluice_sim::active() ? "the simulator" : "the GPU",
              question.c_str(), answer.c_str());
  std::fflush(stdout);
}

void observed(const std::string& question, cudaError_t answer) {
  observed(question, cudaGetErrorName(answer));
  cudaGetLastError();
}

void observed_whether(const std::string& question, bool answer) { observed(question, answer ? "yes" : "no"); }

bool waits_for(cudaStream_t stream, const std::function<void()>& call) {
  const Hold hold{stream, 500ms};
  call();
  return hold.timed_out();
}

bool within(std::chrono::milliseconds patience, const std::function<bool()>& condition) {
  const auto deadline = std::chrono::steady_clock::now() + patience;
  while (!condition()) {
    if (std::chrono::steady_clock::now() > deadline) return false;
    std::this_thread::sleep_for(200us);
  }
  return true;
}

// Time on a GPU is scarce, while the simulator may share its processor with a build.
void set_alarm() { alarm(sluice_sim::active() ? 120 : 10); }

bool in_own_process() {
  constexpr const char* marker = "CONFORMANCE_OWN_PROCESS";
  if (std::getenv(marker) != nullptr) {
    set_alarm();
    return true;
  }
  std::string program = std::filesystem::read_symlink("/proc/self/exe");
  std::string name;
  for (const char letter : Catch::getResultCapture().getCurrentTestName()) {
    if (letter == ',') name += '\\';  // Catch2 would take it for the end of the name.
    name += letter;
  }
  const std::array<char*, 3> arguments{program.data(), name.data(), nullptr};
  pid_t child = 0;
  setenv(marker, "1", 1);
  const int error = posix_spawn(&child, program.c_str(), nullptr, nullptr, arguments.data(), environ);
  unsetenv(marker);
  REQUIRE(error == 0);
  int status = -1;
  waitpid(child, &status, 0);
  if (WIFSIGNALED(status) && WTERMSIG(status) == SIGALRM) FAIL("the case hung");
  CHECK(status == 0);
  return false;
}

}  // namespace conformance

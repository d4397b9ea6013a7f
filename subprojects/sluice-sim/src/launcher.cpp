// The sluice-sim program: runs another program with the simulator preloaded, and adds up its findings.
#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <cstdlib>
#include <filesystem>
#include <random>
#include <stdexcept>
#include <string>
#include <system_error>
#include <vector>

#include <CLI/CLI.hpp>
#include <fcntl.h>
#include <fmt/core.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "options.hpp"

namespace sluice::sim {
namespace {

namespace fs = std::filesystem;

constexpr const char* description =
    "Runs a program built with `nvcc -cudart shared` without a GPU, and checks the order of its work.\n"
    "Exits with the program's status, or with 66 after a finding.\n";

volatile std::sig_atomic_t child = 0;

/// The contents of a file, mapped until the process ends; empty if it cannot be read.
std::string_view map_file(int file) {
  struct stat status{};
  if (fstat(file, &status) != 0) return {};
  const auto size = static_cast<std::size_t>(status.st_size);
  const void* data = mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file, 0);
  return data == MAP_FAILED ? std::string_view{} : std::string_view{static_cast<const char*>(data), size};
}

std::string environment(const char* name) {
  const char* value = std::getenv(name);
  return value != nullptr ? value : "";
}

void set_list(const char* name, const std::string& first, const std::string& second) {
  setenv(name, (first + (first.empty() || second.empty() ? "" : ":") + second).c_str(), 1);
}

void preload_simulator() {
  const fs::path folder = fs::read_symlink("/proc/self/exe").parent_path();
  // In a bundle, in the build tree and in an installed prefix.
  for (const char* relative : {".", "src", SLUICE_SIM_LIBRARY_FOLDER}) {
    fs::path library = (folder / relative / "libsluice-sim.so").lexically_normal();
    if (!fs::exists(library)) continue;
    // The loader splits LD_PRELOAD at spaces, but not its search path.
    if (library.string().find(' ') != std::string::npos) {
      set_list("LD_LIBRARY_PATH", library.parent_path(), environment("LD_LIBRARY_PATH"));
      library = library.filename();
    }
    set_list("LD_PRELOAD", environment("LD_PRELOAD"), library);
    // AddressSanitizer wants to come first so that it owns malloc, which the simulator does not define.
    set_list("ASAN_OPTIONS", "verify_asan_link_order=0", environment("ASAN_OPTIONS"));
    return;
  }
  throw std::runtime_error{fmt::format("libsluice-sim.so is neither in {} nor in its {}", folder.string(),
                                       SLUICE_SIM_LIBRARY_FOLDER)};
}

fs::path find_program(const std::string& name) {
  if (name.find('/') != std::string::npos) return name;
  for (const auto& folder : split(environment("PATH"), ':')) {
    if (fs::path path = fs::path{folder} / name; access(path.c_str(), X_OK) == 0) return path;
  }
  return name;
}

/// A static runtime cannot be replaced. It shows by its table of error names and the driver that it loads.
void refuse_static_runtime(const std::string& program) {
  const fs::path path = find_program(program);
  std::error_code unreadable;
  if (fs::equivalent(path, "/proc/self/exe", unreadable)) return;
  const std::string_view bytes = map_file(open(path.c_str(), O_RDONLY | O_CLOEXEC | O_NONBLOCK));
  const auto has = [&](std::string_view text) { return bytes.find(text) != std::string_view::npos; };
  if (bytes.starts_with("\177ELF") && !has("libcudart.so") && has("libcuda.so.1") &&
      has("cudaErrorCudartUnloading")) {
    throw std::runtime_error{program +
                             " links the CUDA runtime statically; link it with `nvcc -cudart shared`"};
  }
}

/// Runs the command to its end, passing on the signals that ask it to stop, and gives its status as a shell
/// would.
int run(char** command) {
  child = fork();
  if (child < 0) throw std::system_error{errno, std::generic_category(), "cannot start a process"};
  if (child == 0) {
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    execvp(command[0], command);
    const int error = errno;
    fmt::print(stderr, "sluice-sim: cannot run {}: {}\n", command[0], std::generic_category().message(error));
    _exit(error == ENOENT ? 127 : 126);
  }
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  // A terminal's signals reach the child without help.
  action.sa_sigaction = [](int signal, siginfo_t* origin, void*) {
    if (origin->si_code != SI_KERNEL) kill(child, signal);
  };
  for (const int signal : {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2})
    sigaction(signal, &action, nullptr);
  int status = 0;
  if (waitpid(child, &status, 0) < 0) throw std::system_error{errno, std::generic_category(), "cannot wait"};
  if (WIFEXITED(status)) return WEXITSTATUS(status);
  fmt::print(stderr, "sluice-sim: {} was ended by signal {}\n", command[0], WTERMSIG(status));
  return 128 + WTERMSIG(status);
}

/// Declares the options, each of which adds its word to `passed` when it is read.
void add_options(CLI::App& app, std::string& passed) {
  for (const OptionInfo& info : known_options()) {
    const auto pass = [&passed, name = std::string{info.name}](const std::string& value) {
      if (value.find(' ') != std::string::npos) throw std::invalid_argument{name + " takes no spaces"};
      passed += ' ' + name + '=' + value;
    };
    if (info.value == nullptr) {
      app.add_flag_callback(info.name, [pass] { pass(""); }, info.help);
    } else {
      app.add_option_function<std::string>(info.name, pass, info.help)
          ->type_name(info.value)
          ->trigger_on_parse();
    }
  }
}

int launch(int argc, char** argv) {
  CLI::App app{description, "sluice-sim"};
  app.prefix_command()->footer("After the options: -- PROGRAM [ARGUMENTS]");
  app.set_version_flag("--version", "sluice-sim " SLUICE_SIM_VERSION);
  std::string passed = "--seed=" + std::to_string(std::random_device{}());
  add_options(app, passed);
  try {
    app.parse(argc, argv);
  } catch (const CLI::Success& request) {
    return app.exit(request);
  } catch (const CLI::ParseError& error) {
    throw std::invalid_argument{error.what()};
  }
  const Options options = parse_options(passed);

  // What is left starts with any unknown options, and ends with the command.
  const std::vector<std::string> rest = app.remaining();
  const bool marked = !rest.empty() && rest.front() == "--";
  if (rest.size() == (marked ? 1 : 0)) throw std::invalid_argument{"name a program to run"};
  if (!marked && rest.front().starts_with('-'))
    throw std::invalid_argument{"there is no option " + rest.front()};
  char** command = argv + argc - rest.size() + (marked ? 1 : 0);
  refuse_static_runtime(command[0]);

  setenv(options_variable, passed.c_str(), 1);
  const int ledger = memfd_create("sluice-sim-findings", MFD_CLOEXEC);
  setenv(ledger_variable, fmt::format("/proc/{}/fd/{}", getpid(), ledger).c_str(), 1);
  preload_simulator();

  int status = run(command);
  const std::string_view marks = map_file(ledger);
  if (const auto findings = std::ranges::count(marks, '+') - std::ranges::count(marks, '-'); findings > 0) {
    fmt::print(stderr, "sluice-sim: {} finding{}\n", findings, findings == 1 ? "" : "s");
    status = finding_status;
  }
  if (status != 0 && options.schedule == Schedule::random) {
    fmt::print(stderr, "sluice-sim: this run had --schedule random --seed {}\n", options.seed);
  }
  return status;
}

}  // namespace
}  // namespace sluice::sim

int main(int argc, char** argv) {
  try {
    return sluice::sim::launch(argc, argv);
  } catch (const std::invalid_argument& error) {
    fmt::print(stderr, "sluice-sim: {}; see sluice-sim --help\n", error.what());
  } catch (const std::exception& error) {
    fmt::print(stderr, "sluice-sim: {}\n", error.what());
  }
  return 2;
}

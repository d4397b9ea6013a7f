#include "process.hpp"

#include <cerrno>
#include <cstdlib>
#include <fstream>
#include <iterator>
#include <system_error>

#include <fcntl.h>
#include <spawn.h>
#include <sys/wait.h>
#include <unistd.h>

namespace bench {

std::string this_program() { return std::filesystem::read_symlink("/proc/self/exe"); }

std::string output_of(std::vector<std::string> command) {
  const ScratchFolder scratch;
  const std::filesystem::path output = scratch.path() / "output";
  std::vector<char*> words;
  words.reserve(command.size() + 1);
  for (std::string& word : command) words.push_back(word.data());
  words.push_back(nullptr);

  posix_spawn_file_actions_t actions;
  posix_spawn_file_actions_init(&actions);
  posix_spawn_file_actions_addopen(&actions, STDOUT_FILENO, output.c_str(), O_WRONLY | O_CREAT, 0600);
  pid_t child = 0;
  const int error = posix_spawnp(&child, words[0], &actions, nullptr, words.data(), environ);
  posix_spawn_file_actions_destroy(&actions);
  if (error != 0) throw std::system_error{error, std::generic_category(), "cannot run " + command[0]};
  if (int status = 0; waitpid(child, &status, 0) != child || status != 0) {
    throw std::runtime_error{command[0] + " failed"};
  }
  std::ifstream file{output};
  return {std::istreambuf_iterator<char>{file}, {}};
}

ScratchFolder::ScratchFolder() {
  std::string name = std::filesystem::temp_directory_path() / "sluice-bench-XXXXXX";
  if (mkdtemp(name.data()) == nullptr) throw std::system_error{errno, std::generic_category(), name};
  path_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(path_, ignored);
}

}  // namespace bench

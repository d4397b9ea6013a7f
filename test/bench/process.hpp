#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace bench {

/// The path of the running program.
std::string this_program();

/// Runs a command from PATH, with no shell, and gives its standard output. Throws if it fails.
std::string output_of(std::vector<std::string> command);

/// A new temporary folder, removed with all that it holds.
class ScratchFolder {
 public:
  ScratchFolder();
  ~ScratchFolder();
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;

  [[nodiscard]] const std::filesystem::path& path() const { return path_; }

 private:
  std::filesystem::path path_;
};

}  // namespace bench

#pragma once

#include <cstddef>
#include <filesystem>
#include <string>
#include <string_view>

namespace sluice::jit {

/// An open file. Every failure throws std::system_error, whose text names the path.
class File {
 public:
  /// Takes the flags of open(2).
  File(std::filesystem::path path, int flags);
  ~File();
  File(const File&) = delete;
  File& operator=(const File&) = delete;

  /// Reads to the end, but at most `limit` bytes.
  std::string read(std::size_t limit);
  void write(std::string_view bytes);
  /// Reports what the destructor cannot: network file systems and quotas may fail a write only now.
  void close();
  /// Sets the time of last change to now, if that is permitted.
  void touch() const noexcept;
  [[nodiscard]] bool is_regular() const;

 private:
  [[noreturn]] void fail(std::string_view action) const;

  std::filesystem::path path_;
  int descriptor_;
};

}  // namespace sluice::jit

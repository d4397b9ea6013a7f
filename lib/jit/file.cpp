#include "file.hpp"

#include <algorithm>
#include <cerrno>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>
#include <sys/stat.h>
#include <unistd.h>

#include "core/write_all.hpp"

namespace sluice::jit {
namespace {

constexpr std::size_t first_read_size = 16 << 10;
constexpr mode_t anyone_within_umask = 0666;

}  // namespace

File::File(std::filesystem::path path, int flags)
    : path_{std::move(path)},
      descriptor_{static_cast<int>(
          TEMP_FAILURE_RETRY(::open(path_.c_str(), flags | O_CLOEXEC, anyone_within_umask)))} {
  if (descriptor_ < 0) fail("open");
}

File::~File() {
  if (descriptor_ >= 0) ::close(descriptor_);
}

std::string File::read(std::size_t limit) {
  // One byte more than the size lets a single buffer also see the end. Pipes have no size.
  struct stat status{};
  const bool sized = ::fstat(descriptor_, &status) == 0 && status.st_size > 0;
  std::string bytes(std::min(limit, sized ? static_cast<std::size_t>(status.st_size) + 1 : first_read_size),
                    '\0');
  std::size_t size = 0;
  while (size < limit) {
    if (size == bytes.size()) bytes.resize(std::min(limit, 2 * size));
    const auto count = TEMP_FAILURE_RETRY(::read(descriptor_, &bytes[size], bytes.size() - size));
    if (count < 0) fail("read");
    if (count == 0) break;
    size += static_cast<std::size_t>(count);
  }
  bytes.resize(size);
  return bytes;
}

void File::write(std::string_view bytes) {
  errno = detail::write_all(descriptor_, bytes);
  if (errno != 0) fail("write");
}

void File::close() {
  if (::close(std::exchange(descriptor_, -1)) != 0 && errno != EINTR) fail("write");
}

void File::touch() const noexcept { ::futimens(descriptor_, nullptr); }

bool File::is_regular() const {
  struct stat status{};
  if (::fstat(descriptor_, &status) != 0) fail("examine");
  return S_ISREG(status.st_mode);
}

void File::fail(std::string_view action) const {
  const int cause = errno;
  throw std::system_error{cause, std::generic_category(),
                          fmt::format("cannot {} {}", action, path_.string())};
}

}  // namespace sluice::jit

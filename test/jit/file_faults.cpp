// The definitions at the end take the place of the C library's for the whole program, libsluice-jit included.
#undef _FORTIFY_SOURCE
#undef _FILE_OFFSET_BITS

#include "jit/file_faults.hpp"

#include <algorithm>
#include <cerrno>
#include <cstdarg>
#include <cstdio>
#include <limits>
#include <utility>

#include <fcntl.h>
#include <sys/syscall.h>
#include <unistd.h>

namespace jit_test {
namespace {

struct Interception {
  std::string prefix;
  std::function<int(std::string_view)> hook;
};

const Interception* interception = nullptr;
std::size_t write_limit = std::numeric_limits<std::size_t>::max();
bool first_process = false;
thread_local int watched_descriptor = -1;

bool is_watched(std::string_view path) {
  return interception != nullptr && path.starts_with(interception->prefix);
}
bool is_watched(int descriptor) { return interception != nullptr && descriptor == watched_descriptor; }

bool fails(std::string_view call) {
  const int error = interception->hook(call);
  if (error != 0) errno = error;
  return error != 0;
}

int open_file(const char* path, int flags, va_list rest) {
  const bool has_mode = (flags & O_CREAT) != 0 || (flags & O_TMPFILE) == O_TMPFILE;
  const mode_t mode = has_mode ? va_arg(rest, mode_t) : 0;
  if (is_watched(path) && fails("open")) return -1;
  const int descriptor = openat(AT_FDCWD, path, flags, mode);
  if (is_watched(path)) watched_descriptor = descriptor;
  return descriptor;
}

}  // namespace

void intercept_files(std::string prefix, std::function<int(std::string_view call)> hook) {
  interception = new Interception{std::move(prefix), std::move(hook)};
}

void limit_writes(std::size_t bytes) { write_limit = bytes; }

void pretend_to_be_first_process() { first_process = true; }

extern "C" {

int open(const char* path, int flags, ...) {
  va_list rest;
  va_start(rest, flags);
  const int descriptor = open_file(path, flags, rest);
  va_end(rest);
  return descriptor;
}

[[gnu::alias("open")]] int open64(const char* path, int flags, ...);

ssize_t read(int descriptor, void* bytes, std::size_t size) {
  if (is_watched(descriptor) && fails("read")) return -1;
  return syscall(SYS_read, descriptor, bytes, size);
}

ssize_t write(int descriptor, const void* bytes, std::size_t size) {
  if (!is_watched(descriptor)) return syscall(SYS_write, descriptor, bytes, size);
  return fails("write") ? -1 : syscall(SYS_write, descriptor, bytes, std::min(size, write_limit));
}

int close(int descriptor) {
  const auto result = static_cast<int>(syscall(SYS_close, descriptor));
  if (!is_watched(descriptor)) return result;
  watched_descriptor = -1;
  return fails("close") ? -1 : result;
}

int rename(const char* from, const char* to) noexcept {
  return is_watched(to) && fails("rename") ? -1 : renameat(AT_FDCWD, from, AT_FDCWD, to);
}

pid_t getpid() noexcept { return first_process ? 1 : static_cast<pid_t>(syscall(SYS_getpid)); }

}  // extern "C"

}  // namespace jit_test

#include <system_error>
#include <utility>

#include <fcntl.h>

#include <sluice/core/error.hpp>
#include <sluice/jit/kernel_source.hpp>

#include "file.hpp"
#include "snapshot.hpp"

namespace sluice {

KernelSource::KernelSource(std::string_view text, SourceOptions options)
    : snapshot_{std::make_shared<const jit::Snapshot>(jit::take_snapshot(text, std::move(options)))} {}

KernelSource KernelSource::from_file(const std::filesystem::path& path, SourceOptions options) {
  std::string text;
  try {
    text = jit::File{path, O_RDONLY}.read(max_bytes + 1);
  } catch (const std::system_error& error) {
    throw Error{ErrorKind::io, error.what()};
  }
  // Only the file's own name may be replaced, since its folder is where quoted includes are found.
  options.name =
      options.name.empty() ? path : path.parent_path() / std::filesystem::path{options.name}.filename();
  return KernelSource{text, std::move(options)};
}

const std::string& KernelSource::name() const noexcept { return snapshot_->name(); }

const std::string& KernelSource::uncached_reason() const noexcept { return snapshot_->uncached_reason; }

}  // namespace sluice

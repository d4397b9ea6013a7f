#include <algorithm>
#include <array>
#include <string>
#include <vector>

#include <sluice/runtime/runtime.hpp>

#include "core/printable.hpp"
#include "runtime/runtime_state.hpp"

namespace sluice {
namespace {

using Row = std::vector<std::string>;

// The first column is aligned to the left and the others to the right.
std::string lay_out(const std::vector<Row>& rows) {
  std::vector<std::size_t> widths(rows.front().size());
  for (const Row& row : rows) {
    for (std::size_t i = 0; i < row.size(); ++i) widths[i] = std::max(widths[i], row[i].size());
  }
  std::string table;
  for (const Row& row : rows) {
    table += fmt::format("{:<{}}", row.front(), widths.front());
    for (std::size_t i = 1; i < row.size(); ++i) table += fmt::format("  {:>{}}", row[i], widths[i]);
    table += '\n';
  }
  return table;
}

std::string in_bytes(std::size_t bytes) {
  constexpr std::array units{"B", "KiB", "MiB", "GiB", "TiB"};
  constexpr double step = 1024;
  auto amount = static_cast<double>(bytes);
  std::size_t unit = 0;
  for (; amount >= step && unit + 1 < units.size(); ++unit) amount /= step;
  return bytes == 0 ? "-" : fmt::format("{:.{}f} {}", amount, unit == 0 ? 0 : 1, units[unit]);
}

std::string in_milliseconds(std::chrono::duration<double, std::milli> time) {
  return time.count() > 0 ? fmt::format("{:.3f}", time.count()) : "-";
}

// Rounded down, so that 100% means all.
std::string share(std::uint64_t part, std::uint64_t whole) {
  return whole == 0 ? "-" : fmt::format("{}%", part * 100 / whole);
}

std::string table_of(const std::vector<ProducerStats>& producers) {
  std::vector<Row> rows{
      {"producer", "calls", "failed", "host ms", "device ms", "stream reuse", "peak device", "peak pinned"}};
  for (const ProducerStats& stats : producers) {
    rows.push_back({detail::printable(stats.name), std::to_string(stats.calls),
                    std::to_string(stats.failures), in_milliseconds(stats.host_time),
                    in_milliseconds(stats.device_time), share(stats.inherited, stats.streams),
                    in_bytes(stats.peak_bytes), in_bytes(stats.peak_pinned_bytes)});
  }
  return lay_out(rows);
}

std::string table_of(const std::vector<PoolStats>& pools) {
  std::vector<Row> rows{{"pool", "device", "hits", "misses", "hit rate", "in use", "idle", "size"}};
  for (const PoolStats& stats : pools) {
    rows.push_back({detail::printable(stats.name), stats.device ? std::to_string(*stats.device) : "-",
                    std::to_string(stats.hits), std::to_string(stats.misses),
                    share(stats.hits, stats.hits + stats.misses), std::to_string(stats.in_use),
                    std::to_string(stats.idle),
                    in_bytes(stats.bytes_in_use + stats.bytes_idle + stats.bytes_freeing)});
  }
  return lay_out(rows);
}

}  // namespace

std::vector<ProducerStats> Runtime::producer_stats() const {
  detail::require_cuda_allowed();
  std::vector<ProducerStats> all;
  if (state_->hooks() == nullptr || !state_->hooks()->profiling()) return all;
  for (const detail::Account* account : state_->ledger().accounts()) {
    all.push_back({.name = std::string{account->name},
                   .calls = account->calls,
                   .failures = account->failures,
                   .streams = account->streams,
                   .inherited = account->inherited,
                   .host_time = std::chrono::nanoseconds{account->host_ns.load()},
                   .device_time = std::chrono::nanoseconds{account->device_ns.load()},
                   .peak_bytes = account->device_bytes.peak,
                   .peak_pinned_bytes = account->pinned_bytes.peak});
  }
  return all;
}

std::string Runtime::summary() const {
  const std::vector<ProducerStats> counted = producer_stats();
  return (counted.empty() ? "" : table_of(counted) + '\n') + table_of(pool_stats());
}

}  // namespace sluice

// The shipped kernels against a copy, by the bytes that each must read and write.

#include <sluice/kernels/reduce.cuh>
#include <sluice/kernels/window.cuh>
#include <sluice/runtime/runtime.hpp>

#include "benchmarks.hpp"
#include "support.hpp"
#include "timing.hpp"

namespace bench {
namespace {

namespace kernels = sluice::kernels;
using Floats = sluice::Buffer<float>;

/// All ones, but for a 3 where the row's and the column's numbers are equal. Every sum is then exact.
float cell(std::size_t row, std::size_t column) { return row == column ? 3 : 1; }

class Table {
 public:
  const std::size_t rows;
  const std::size_t columns;

  explicit Table(bool small)
      : rows{small ? 4U : 256U}, columns{small ? 8192U : 262144U}, launches_{small ? 1 : 50} {
    std::vector<float> values(rows * columns);
    for (std::size_t i = 0; i < values.size(); ++i) values[i] = cell(i / columns, i % columns);
    table_ = upload(values);
    twos_ = upload(std::vector<float>(columns, 2));
  }

  /// `operation(ctx, table, twos)` gives a buffer, for whose every element `is_right(value, index)` must
  /// hold. It moves `passes` times the table's bytes.
  template <class Operation, class Check>
  Version version(std::string_view name, int passes, Operation operation, Check is_right) {
    return {name, 1e-9 * launches_ * passes * rows * columns * sizeof(float), [=, this] {
              const auto once = [&](sluice::Context& ctx) {
                return operation(ctx, ctx.get(table_), ctx.get(twos_));
              };
              // One stream keeps the launches in a row, and a wait now and then bounds their memory.
              const sluice::ScopeOptions options{.stream = stream_.handle()};
              decltype(runtime_.enqueue(once)) last;
              const double seconds = seconds_of([&] {
                for (int i = 0; i < launches_; ++i) {
                  const auto previous = std::exchange(last, runtime_.enqueue(options, once));
                  if (i % 10 == 9) static_cast<void>(previous.get());
                }
                last.wait();
              });
              const auto result =
                  runtime_.enqueue([&](sluice::Context& ctx) { return ctx.download(ctx.get(last)); });
              bool right = !result.get().empty();
              std::size_t index = 0;
              for (const auto& value : result.get()) right &= is_right(value, index++);
              require(right, name);
              return seconds;
            }};
  }

 private:
  sluice::Future<Floats> upload(const std::vector<float>& values) {
    return runtime_.enqueue([&](sluice::Context& ctx) { return ctx.upload(values); });
  }

  int launches_;
  sluice::Runtime runtime_;
  sluice::StreamLease stream_ = runtime_.lease_stream(0);
  sluice::Future<Floats> table_;
  sluice::Future<Floats> twos_;
};

}  // namespace

void run_bandwidth(bool small) {
  Table table{small};
  const std::size_t rows = table.rows;
  const std::size_t columns = table.columns;
  using Ctx = sluice::Context&;
  using In = const Floats&;

  const Version copy = table.version(
      "cudaMemcpyAsync", 2, [](Ctx ctx, In in, In) { return ctx.copy(in); },
      [=](float value, std::size_t i) { return value == cell(i / columns, i % columns); });
  const Version window = table.version(
      "apply_window", 2, [](Ctx ctx, In in, In twos) { return kernels::apply_window(ctx, in, twos); },
      [=](float value, std::size_t i) { return value == 2 * cell(i / columns, i % columns); });
  const Version sums = table.version(
      "sum_rows", 1, [=](Ctx ctx, In in, In) { return kernels::sum_rows(ctx, in, rows); },
      [=](float sum, std::size_t) { return sum == static_cast<float>(columns + 2); });
  const Version peaks = table.version(
      "find_peaks", 1, [=](Ctx ctx, In in, In) { return kernels::find_peaks(ctx, in, rows); },
      [](kernels::Peak<float> peak, std::size_t row) { return peak.value == 3 && peak.index == row; });
  const Version power = table.version(
      "mean_power", 1, [=](Ctx ctx, In in, In) { return kernels::mean_power(ctx, in, rows); },
      [=](float mean, std::size_t column) { return mean * rows == rows + (column < rows ? 8 : 0); });

  compare("Kernels on " + std::to_string(rows) + " rows of " + std::to_string(columns) + " floats", "GB/s",
          {copy, window, sums, peaks, power}, small);
}

}  // namespace bench

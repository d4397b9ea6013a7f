#pragma once

#include <cstddef>
#include <filesystem>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "inputs.hpp"

namespace matched_filter {

/// An SVG of the signal-to-noise ratio over time. Each signal gets a row, for its best template: the whole
/// signal, and beside it a close-up of the peak. One thread at a time.
class Plot {
 public:
  /// `inputs` must outlive the plot.
  explicit Plot(const Inputs& inputs) : inputs_{inputs} {}

  /// `series` has the ratio at every sample, template after template. Only a few hundred points are kept.
  void add(const SignalSource& signal, std::span<const Match> matches, std::span<const double> series);

  /// Throws std::runtime_error, naming the file, if it cannot be written or there is nothing to draw.
  void save(const std::filesystem::path& path) const;

  /// The largest ratio in each of a row of equal stretches of time.
  struct Curve {
    double start;  ///< In seconds.
    double end;
    std::vector<double> heights;
  };

 private:
  struct Row {
    std::string signal;
    std::size_t template_index;
    Match peak;
    Curve whole;
    Curve close_up;
  };

  [[nodiscard]] std::string svg() const;

  const Inputs& inputs_;
  std::vector<Row> rows_;
  std::size_t centre_ = 0;  ///< The sample in the middle of the last close-up.
};

}  // namespace matched_filter

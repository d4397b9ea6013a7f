#pragma once

#include <cstddef>
#include <filesystem>
#include <istream>
#include <vector>

namespace matched_filter {

struct Array {
  std::vector<std::size_t> shape;
  std::vector<double> values;  ///< In C order, whatever the file's.
};

/// Reads integers, float16, float32 or float64 as numpy.save writes them: format 1 to 3, either byte order, C
/// or Fortran order. Throws std::runtime_error with the cause. Its memory follows the bytes that are there,
/// not the header.
[[nodiscard]] Array read_npy(std::istream& in);
[[nodiscard]] Array read_npy(const std::filesystem::path& path);

}  // namespace matched_filter

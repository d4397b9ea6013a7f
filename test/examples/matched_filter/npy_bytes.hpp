#pragma once

#include <algorithm>
#include <array>
#include <bit>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace matched_filter {

/// A .npy file's bytes up to its data, padded as NumPy pads them.
inline std::string npy_start(std::string header, char version = 1) {
  const std::size_t width = version == 1 ? 2 : 4;
  header.append(63 - (8 + width + header.size()) % 64, ' ').push_back('\n');
  std::string bytes{'\x93', 'N', 'U', 'M', 'P', 'Y', version, 0};
  for (std::size_t i = 0; i < width; ++i) bytes += static_cast<char>(header.size() >> (8 * i));
  return bytes + header;
}

struct NpyForm {
  std::string type = "<f8";
  bool fortran_order = false;
  char version = 1;
};

/// A whole file, with `values` stored in the order given.
inline std::string npy_bytes(const std::string& shape, const std::vector<double>& values,
                             const NpyForm& form = {}) {
  std::string bytes =
      npy_start("{'descr': '" + form.type + "', 'fortran_order': " + (form.fortran_order ? "True" : "False") +
                    ", 'shape': " + shape + ", }",
                form.version);
  const auto append = [&](auto value) {
    auto raw = std::bit_cast<std::array<char, sizeof(value)>>(value);
    if (form.type.starts_with('>') != (std::endian::native == std::endian::big)) std::ranges::reverse(raw);
    bytes.append(raw.data(), raw.size());
  };
  for (const double value : values) {
    if (form.type.ends_with("i2")) {
      append(static_cast<std::int16_t>(value));
    } else {
      form.type.ends_with('4') ? append(static_cast<float>(value)) : append(value);
    }
  }
  return bytes;
}

}  // namespace matched_filter

#include "npy.hpp"

#include <algorithm>
#include <array>
#include <bit>
#include <cerrno>
#include <charconv>
#include <cstdint>
#include <cstring>
#include <fstream>
#include <optional>
#include <stdexcept>
#include <string>
#include <string_view>
#include <system_error>
#include <type_traits>
#include <utility>

#include <cuda_fp16.h>
#include <fmt/core.h>

namespace matched_filter {
namespace {

[[noreturn]] void refuse(const std::string& why) { throw std::runtime_error{why}; }

// Grows by steps, so that a header which promises terabytes costs nothing.
std::string read_up_to(std::istream& in, std::size_t count) {
  constexpr std::size_t step = std::size_t{1} << 20;
  std::string bytes;
  while (bytes.size() < count && in) {
    const std::size_t before = bytes.size();
    bytes.resize(before + std::min(step, count - before));
    in.read(&bytes[before], static_cast<std::streamsize>(bytes.size() - before));
    bytes.resize(before + static_cast<std::size_t>(in.gcount()));
  }
  if (in.bad()) refuse("cannot read it: " + std::generic_category().message(errno));
  return bytes;
}

std::string read_exactly(std::istream& in, std::size_t count, std::string_view what) {
  std::string bytes = read_up_to(in, count);
  if (bytes.size() < count)
    refuse(fmt::format("cut off: its {} has {} of {} bytes", what, bytes.size(), count));
  return bytes;
}

std::string read_header_text(std::istream& in) {
  constexpr std::string_view magic = "\x93NUMPY";
  const std::string start = read_up_to(in, magic.size());
  if (start.empty()) refuse("it is empty");
  if (start.starts_with("PK")) refuse("it is an .npz archive; save one array with numpy.save");
  if (!magic.starts_with(start)) refuse("it is not a NumPy .npy file");
  const std::string version = read_exactly(in, 2, "version");
  if (version[0] < 1 || version[0] > 3 || version[1] != 0) {
    refuse(fmt::format("it has format version {}.{}, but only 1.0, 2.0 and 3.0 are known", version[0] & 0xFF,
                       version[1] & 0xFF));
  }
  const std::string little_endian = read_exactly(in, version[0] == 1 ? 2 : 4, "header's length");
  std::size_t length = 0;
  for (std::size_t i = little_endian.size(); i-- > 0;) {
    length = length * 256 + static_cast<unsigned char>(little_endian[i]);
  }
  return read_exactly(in, length, "header");
}

/// The header is a Python literal: {'descr': '<f8', 'fortran_order': False, 'shape': (2, 8), }
class Header {
 public:
  explicit Header(std::string_view text) : rest_{text} {
    expect("{");
    while (!accept("}")) {
      const std::string key = string();
      expect(":");
      value(key);
      if (!accept(",") && !next_is("}")) malformed("',' or '}'");
    }
    if (!type || !fortran_order || !shape) refuse("its header lacks 'descr', 'fortran_order' or 'shape'");
  }

  std::optional<std::string> type;
  std::optional<bool> fortran_order;
  std::optional<std::vector<std::size_t>> shape;

 private:
  void value(std::string_view key) {
    if (key == "descr") {
      if (next_is("[")) refuse("it holds records, not plain numbers");
      type = string();
    } else if (key == "fortran_order") {
      fortran_order = accept("True");
      if (!*fortran_order) expect("False");
    } else if (key == "shape") {
      shape = tuple();
    } else {
      malformed("'descr', 'fortran_order' or 'shape' as a key");
    }
  }

  std::vector<std::size_t> tuple() {
    constexpr std::size_t most_axes = 64;  // NumPy's own limit.
    std::vector<std::size_t> lengths;
    expect("(");
    while (!accept(")")) {
      const auto [end, error] =
          std::from_chars(rest_.data(), rest_.data() + rest_.size(), lengths.emplace_back());
      if (error != std::errc{} || lengths.size() > most_axes) malformed("a possible shape");
      rest_.remove_prefix(static_cast<std::size_t>(end - rest_.data()));
      accept("L");  // As Python 2 wrote it.
      if (!accept(",") && !next_is(")")) malformed("',' or ')'");
    }
    return lengths;
  }

  std::string string() {
    const std::size_t end =
        next_is("'") || next_is("\"") ? rest_.find(rest_.front(), 1) : std::string_view::npos;
    if (end == std::string_view::npos) malformed("a string");
    return std::string{std::exchange(rest_, rest_.substr(end + 1)).substr(1, end - 1)};
  }

  bool next_is(std::string_view token) {
    rest_.remove_prefix(std::min(rest_.find_first_not_of(" \t\r\n"), rest_.size()));
    return rest_.starts_with(token);
  }

  bool accept(std::string_view token) {
    if (!next_is(token)) return false;
    rest_.remove_prefix(token.size());
    return true;
  }

  void expect(std::string_view token) {
    if (!accept(token)) malformed(fmt::format("'{}'", token));
  }

  [[noreturn]] static void malformed(std::string_view wanted) {
    refuse(fmt::format("its header is malformed: expected {}", wanted));
  }

  std::string_view rest_;
};

template <class T>
double decode(const char* bytes, bool swap) {
  std::array<char, sizeof(T)> ordered{};
  std::memcpy(ordered.data(), bytes, sizeof(T));
  if (swap) std::ranges::reverse(ordered);
  if constexpr (std::is_same_v<T, __half_raw>) {
    return __half2float(std::bit_cast<T>(ordered));
  } else {
    return static_cast<double>(std::bit_cast<T>(ordered));
  }
}

struct ValueType {
  std::string_view code;
  std::size_t width;
  double (*decode)(const char* bytes, bool swap);
};

template <class T>
constexpr ValueType stored_as(std::string_view code) {
  return {code, sizeof(T), decode<T>};
}

ValueType value_type(std::string_view type) {
  constexpr std::array known{
      stored_as<__half_raw>("f2"),    stored_as<float>("f4"),        stored_as<double>("f8"),
      stored_as<std::int8_t>("i1"),   stored_as<std::int16_t>("i2"), stored_as<std::int32_t>("i4"),
      stored_as<std::int64_t>("i8"),  stored_as<std::uint8_t>("u1"), stored_as<std::uint16_t>("u2"),
      stored_as<std::uint32_t>("u4"), stored_as<std::uint64_t>("u8")};
  const std::string_view code = type.substr(type.find_first_of("<>=|") == 0 ? 1 : 0);
  const auto* const found = std::ranges::find(known, code, &ValueType::code);
  if (found != known.end()) return *found;
  refuse(fmt::format("it holds {} of type '{}', not integers, float16, float32 or float64",
                     code.starts_with('c') ? "complex numbers" : "values", type.substr(0, 16)));
}

/// Where element `index` of C order is stored in Fortran order.
std::size_t fortran_index(std::size_t index, const std::vector<std::size_t>& shape) {
  std::size_t stored = 0;
  for (std::size_t axis = shape.size(); axis-- > 0;) {
    stored = stored * shape[axis] + index % shape[axis];
    index /= shape[axis];
  }
  return stored;
}

}  // namespace

Array read_npy(std::istream& in) {
  const std::string text = read_header_text(in);
  const Header header{text};
  const ValueType type = value_type(*header.type);
  const std::size_t width = type.width;
  std::size_t size = width;
  for (const std::size_t length : *header.shape) {
    if (__builtin_mul_overflow(size, length, &size)) refuse("its shape is too large for any file");
  }
  const std::string bytes = read_exactly(in, size, "data");

  const bool swap = header.type->starts_with(std::endian::native == std::endian::little ? '>' : '<');
  Array array{*header.shape, std::vector<double>(size / width)};
  for (std::size_t i = 0; i < array.values.size(); ++i) {
    const char* const value = &bytes[width * (*header.fortran_order ? fortran_index(i, array.shape) : i)];
    array.values[i] = type.decode(value, swap);
  }
  return array;
}

Array read_npy(const std::filesystem::path& path) {
  std::ifstream in{path, std::ios::binary};
  if (!in) refuse("cannot open it: " + std::generic_category().message(errno));
  return read_npy(in);
}

}  // namespace matched_filter

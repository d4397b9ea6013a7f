#include "io/npy.hpp"

#include <functional>
#include <limits>
#include <numeric>
#include <random>
#include <sstream>

#include <catch2/catch_test_macros.hpp>
#include <catch2/generators/catch_generators.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "jit/support.hpp"
#include "npy_bytes.hpp"

namespace matched_filter {
namespace {

using Catch::Matchers::ContainsSubstring;
using Shape = std::vector<std::size_t>;
using Values = std::vector<double>;

Array parse(const std::string& bytes) {
  std::istringstream in{bytes};
  return read_npy(in);
}

TEST_CASE("Every form that NumPy saves gives the same values", "[npy]") {
  const NpyForm form{GENERATE("<f4", ">f4", "<f8", ">f8"), GENERATE(false, true),
                     static_cast<char>(GENERATE(1, 2, 3))};
  const Values by_row{1, 2.5, -3, 4, 5, 6};
  const Array array =
      parse(npy_bytes("(2, 3)", form.fortran_order ? Values{1, 4, 2.5, 5, -3, 6} : by_row, form));
  CHECK(array.shape == Shape{2, 3});
  CHECK(array.values == by_row);
}

TEST_CASE("Integers of every width and half precision are read", "[npy]") {
  using namespace std::string_literals;
  const auto value_of = [](const std::string& type, const std::string& data) {
    return parse(npy_start("{'descr': '" + type + "', 'fortran_order': False, 'shape': (1,)}") + data)
        .values.at(0);
  };
  CHECK(value_of("|i1", "\xFE") == -2);
  CHECK(value_of("|u1", "\xFE") == 254);
  CHECK(value_of("<i2", "\x00\x80"s) == -32768);
  CHECK(value_of(">u2", "\x80\x01") == 32769);
  CHECK(value_of(">i4", "\xFF\xFF\xFF\xFD") == -3);
  CHECK(value_of("<u4", "\xFF\xFF\xFF\xFF") == 4294967295.0);
  CHECK(value_of("<i8", std::string(8, '\xFF')) == -1);
  CHECK(value_of(">u8", "\x80" + std::string(7, '\0')) == 0x1p63);
  CHECK(value_of("<f2", "\x00\xBE"s) == -1.5);
  CHECK(value_of(">f2", "\x00\x01"s) == 0x1p-24);
  CHECK(value_of(">f2", "\x7C\x00"s) == std::numeric_limits<double>::infinity());
}

TEST_CASE("Arrays of any rank are read, however their header is spelt", "[npy]") {
  CHECK(parse(npy_bytes("()", {7})).values == Values{7});
  CHECK(parse(npy_bytes("(0,)", {})).shape == Shape{0});
  CHECK(parse(npy_bytes("(2L,)", {1, 2}) + "another array").values == Values{1, 2});
  CHECK(parse(npy_bytes("(2, 1, 3)", {0, 3, 1, 4, 2, 5}, {.fortran_order = true})).values ==
        Values{0, 1, 2, 3, 4, 5});
  CHECK(parse(npy_start(R"({"shape":(1,),"fortran_order":False,"descr":">f4"})") +
              std::string{"\x3F\xC0\0\0", 4})
            .values == Values{1.5});
}

TEST_CASE("What is not an array of real numbers is refused with the cause", "[npy]") {
  const std::vector<std::pair<std::string, std::string>> cases{
      {"", "empty"},
      {"time,strain\n", "not a NumPy"},
      {"PK\x03\x04 zip", ".npz"},
      {npy_bytes("(1,)", {1}, {.version = 4}), "version 4.0"},
      {npy_bytes("(1,)", {1}, {"|b1"}), "values of type '|b1'"},
      {npy_bytes("(1,)", {1, 2}, {"<c16"}), "complex numbers"},
      {npy_bytes("(1,)", {1, 2}, {"<f16"}), "'<f16'"},
      {npy_bytes("(1,)", {1}, {"|O"}), "'|O'"},
      {npy_start("{'descr': [('a', '<f8')], 'fortran_order': False, 'shape': (1,)}"), "records"},
      {npy_start("{'descr': '<f8', 'shape': (1,)}"), "lacks"},
      {npy_bytes("(-1,)", {1}), "malformed"},
      {npy_bytes("(99999999999999999999999,)", {1}), "malformed"},
      {npy_bytes("(4294967296, 4294967296)", {1}), "too large"},
      {npy_bytes("(1000000000000,)", {1}), "data has 8 of 8000000000000 bytes"},
  };
  for (const auto& test : cases) CHECK_THROWS_WITH(parse(test.first), ContainsSubstring(test.second));

  const std::string whole = npy_bytes("(2,)", {1, 2});
  for (std::size_t size = 1; size < whole.size(); ++size) {
    CHECK_THROWS_WITH(parse(whole.substr(0, size)), ContainsSubstring("cut off"));
  }
}

TEST_CASE("A mutated file is read consistently or refused", "[npy][stress]") {
  const std::vector<std::string> seeds{npy_bytes("(6,)", Values(6, 1)),
                                       npy_bytes("(2, 3)", Values(6, 2), {">f4", true, 2}),
                                       npy_bytes("(1, 2, 3)", Values(24, 3), {"<f4", true, 3})};
  const std::vector<std::string> tokens{
      "0", "1", "4294967296", "18446744073709551615", ",",        "(", ")",
      "'", "}", "True",       "'shape':(),",          "\xFF\xFF", "L", std::string(1, '\0')};
  std::mt19937_64 random{jit_test::seed()};
  std::size_t read = 0;
  for (std::size_t round = jit_test::rounds(10'000); round > 0; --round) {
    std::string bytes = seeds[random() % seeds.size()];
    for (auto edits = 1 + random() % 3; edits > 0 && !bytes.empty(); --edits) {
      const std::size_t at = random() % std::min<std::size_t>(bytes.size(), 90);
      const std::string& token = tokens[random() % tokens.size()];
      const std::string text =
          random() % 2 == 0 ? token : std::string(random() % 2, static_cast<char>(random()));
      bytes.replace(at, random() % 2 == 0 ? text.size() : random() % 4, text);
    }
    Array array;
    try {
      array = parse(bytes);
    } catch (const std::runtime_error&) {
      continue;
    }
    ++read;
    const std::size_t count =
        std::accumulate(array.shape.begin(), array.shape.end(), std::size_t{1}, std::multiplies{});
    if (count != array.values.size() || count > bytes.size()) FAIL("round " << round);
  }
  CHECK(read > 100);
}

}  // namespace
}  // namespace matched_filter

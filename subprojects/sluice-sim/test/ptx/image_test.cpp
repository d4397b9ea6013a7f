#include <algorithm>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <catch2/matchers/catch_matchers_string.hpp>

#include "bench.hpp"
#include "images.hpp"
#include "seed.hpp"

namespace sluice::sim::ptx {
namespace {

using Catch::Matchers::ContainsSubstring;

std::string sample_ptx() { return choose_ptx(read_image(bytes_of(sample_image("sample.fatbin"))), 90).text; }

class Mutator {
 public:
  std::size_t below(std::size_t limit) { return random_() % limit; }

  // Aims at the two ends, where the headers are.
  std::vector<std::byte> damage_bytes(const std::string& image) {
    std::vector<std::byte> bytes{bytes_of(image).begin(), bytes_of(image).end()};
    for (std::size_t edits = 1 + below(4); edits > 0; --edits) {
      const std::size_t at =
          std::array{below(128), bytes.size() - 1 - below(2048), below(bytes.size())}.at(below(3));
      const auto value =
          static_cast<std::byte>(std::array{below(256), std::size_t{0}, std::size_t{255}}.at(below(3)));
      std::fill_n(&bytes[at], std::min(bytes.size() - at, std::size_t{1} << below(4)), value);
    }
    // A copy has no spare capacity, so a sanitizer sees any read past its end.
    return {bytes.data(), bytes.data() + (below(8) == 0 ? below(bytes.size()) : bytes.size())};
  }

  // Mostly swaps one word for another, which often leaves PTX that still decodes and runs.
  std::string damage_text(std::string text) {
    static const std::vector<std::string> words{"0",
                                                "-1",
                                                "4294967296",
                                                "99999999999",
                                                "_",
                                                "{",
                                                "}",
                                                "[",
                                                ";",
                                                "!",
                                                "|",
                                                "f64",
                                                "b8",
                                                "pred",
                                                "f16x2",
                                                "v4",
                                                "sat",
                                                "cc",
                                                "local",
                                                "shared",
                                                "param",
                                                "div",
                                                "bfe",
                                                "cvt",
                                                "ld",
                                                "atom",
                                                "exit",
                                                "ret",
                                                "\"",
                                                "/*",
                                                ";cp.async.ca.shared.global [%r1], [%rd1], 16, %r2;",
                                                ";mbarrier.init.shared.b64 [%r1], %r2;",
                                                ";bar.arrive %r1, %r2;",
                                                ";elect.sync %r1|%p1, %r2;",
                                                ";t: .branchtargets t; brx.idx %r1, t;"};
    for (std::size_t edits = 1 + below(4); edits > 0; --edits) {
      const auto [from, length] = word_in(text);
      const std::string replacement = std::array{text.substr(from, length), words[below(words.size())],
                                                 std::string{}, std::string(1, static_cast<char>(below(256)))}
                                          .at(below(8) % 5 % 4);
      const auto [at, size] = word_in(text);
      text.replace(at, size, replacement);
    }
    return text;
  }

 private:
  std::pair<std::size_t, std::size_t> word_in(const std::string& text) {
    constexpr std::string_view separators = " \t\n.,;[](){}";
    const std::size_t start = text.find_last_of(separators, below(text.size())) + 1;
    return {start, std::max<std::size_t>(1, text.find_first_of(separators, start) - start)};
  }

  std::mt19937_64 random_{test_seed()};
};

Progress run_sample(const std::string& text) {
  const Module module{read_image(bytes_of(text)).at(0).text};
  const Kernel* kernel = module.find_kernel("sample");
  const auto too_large = [](const Variable& variable) { return variable.size > 65536; };
  if (kernel == nullptr || std::ranges::any_of(module.variables(), too_large)) throw Error{"nothing to run"};
  Bench bench;
  LaunchConfig config = bench.configure(module, 2, 64, {bench.allocate(512), 1, 0});
  config.dynamic_shared_bytes = 256;
  return Launch{module, *kernel, config}.run(bench, 20000);
}

TEST_CASE("A fatbin lists its cubins and its PTX") {
  const std::string image = sample_image("sample.fatbin");
  CHECK(image_at(image.data()).size() == image.size());
  std::vector<Code> codes = read_image(bytes_of(image));
  std::ranges::sort(codes, {}, &Code::is_ptx);
  REQUIRE(codes.size() == 2);
  CHECK((!codes[0].is_ptx && codes[0].arch == 90 && codes[0].exact_arch));
  CHECK((codes[1].is_ptx && codes[1].arch == 80 && !codes[1].exact_arch));
  CHECK(codes[1].ptx_version >= 87);

  codes.pop_back();
  CHECK_THROWS_WITH(choose_ptx(codes, 90), ContainsSubstring("code=compute_90"));
}

TEST_CASE("A cubin with line information carries PTX that runs") {
  const std::string image = sample_image("sample.cubin");
  const Code code = read_image(image_at(image.data())).at(0);
  CHECK((!code.is_ptx && code.arch == 86));
  CHECK(run_sample(code.text) == Progress::finished);
}

TEST_CASE("A module describes its kernels and variables") {
  const Module module{sample_ptx()};
  CHECK(module.kernel_names() == std::vector<std::string>{"sample"});
  CHECK(module.find_kernel("counts") == nullptr);
  const Kernel& kernel = *module.find_kernel("sample");
  REQUIRE(kernel.parameters.size() == 3);
  CHECK(
      (kernel.parameters[1].size == 1 && kernel.parameters[2].offset == 16 && kernel.parameter_bytes == 24));
  CHECK((kernel.static_shared_bytes == 256 && kernel.max_threads == 64));
  const auto variable = [&](const char* name) {
    return *std::ranges::find(module.variables(), name, &Variable::name);
  };
  CHECK((variable("weights").constant && variable("weights").size == 12));
  CHECK((variable("counts").managed && !variable("second").managed));
}

TEST_CASE("Bad PTX is refused with its line") {
  CHECK_THROWS_WITH(Module{".version 8.0\n.target sm_75\nnonsense"}, ContainsSubstring("line 3"));
  CHECK_THROWS_WITH(read_image(bytes_of("int main() {}")), ContainsSubstring("not a fatbin"));
}

TEST_CASE("A damaged image is read or refused", "[stress]") {
  const std::array images{sample_image("sample.fatbin"), sample_image("sample.cubin")};
  const auto rounds = 2000 * stress_factor();
  Mutator mutator;
  std::size_t refused = 0;
  for (std::size_t round = 0; round < rounds; ++round) {
    try {
      read_image(mutator.damage_bytes(images.at(round % 2)));
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK((refused > rounds / 10 && refused < rounds));
}

TEST_CASE("Damaged PTX is refused, faults or runs", "[stress]") {
  const std::string text = sample_ptx();
  Mutator mutator;
  std::map<Progress, int> outcomes;
  int refused = 0;
  for (auto left = 500 * stress_factor(); left > 0; --left) {
    try {
      ++outcomes[run_sample(mutator.damage_text(text))];
    } catch (const Error&) {
      ++refused;
    }
  }
  CHECK((refused > 0 && outcomes[Progress::faulted] > 0 && outcomes[Progress::finished] > 0));
}

}  // namespace
}  // namespace sluice::sim::ptx

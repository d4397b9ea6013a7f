#include <algorithm>
#include <array>
#include <random>

#include <catch2/catch_test_macros.hpp>
#include <nvrtc.h>

#include "jit/sha256.hpp"
#include "jit/source_text.hpp"
#include "jit/support.hpp"

namespace jit_test {
namespace {

using Random = std::mt19937_64;

void mutate(std::string& bytes, Random& random) {
  const std::size_t at = random() % (bytes.size() + 1);
  const std::size_t span = 1 + (random() % 16);
  switch (random() % 6) {
    case 0:
      bytes.resize(at);
      break;
    case 1:
      bytes.erase(at, span);
      break;
    case 2:
      bytes.insert(at, span, static_cast<char>(random()));
      break;
    case 3:
      bytes.replace(at, 8, 8, random() % 2 == 0 ? '\0' : '\xff');
      break;
    default:
      bytes.replace(at, 1, 1, static_cast<char>(random()));
  }
}

// Text that is dense in what could make the scanner and the compiler disagree.
std::string preprocessor_soup(Random& random, std::size_t longest) {
  // clang-format off
  static constexpr std::array pieces{
      "\n", "\n", "\n", " ", " ", "\f", "\\\n", "\\", "\\ \n", "/*", "/*", "*/", "/*\n*/", "//", "/", "*", "\"", "'",
      "R\"(", " R\"(", ")\"", "u8R\"x(", ")x\"", "R", "1", "1'0", "1'a", "0x1p", "1e+", ".", "a", "é", "$", "<", ">",
      "#", "%:", "?\?/", "#if 0\n", "#if ", "\n#endif\n", "#define A ", "#pragma ", "#warning ", "#line ", "include",
      "#include <empty.h>", "\"probe.h\"", "#include \"probe.h\"", "\n#include \"probe.h\"\n",
      "\n#if __has_include(\"probe.h\")\n#error probe_was_read\n#endif\n"};
  // clang-format on
  std::string text;
  for (std::size_t left = 1 + (random() % longest); left > 0; --left)
    text += pieces.at(random() % pieces.size());
  return text;
}

// Runs NVRTC with one header of that name. The last line spares it the work of generating code.
bool reaches_error(const std::string& text, const char* name) {
  const std::array names{name, "empty.h"};
  const std::array headers{"#error probe_was_read\n", ""};
  const std::array options{"-modify-stack-limit=false"};
  nvrtcProgram program = nullptr;
  nvrtcCreateProgram(&program, (text + "\n#error the end\n").c_str(), "soup.cu", 2, headers.data(),
                     names.data());
  nvrtcCompileProgram(program, options.size(), options.data());
  std::size_t size = 0;
  nvrtcGetProgramLogSize(program, &size);
  std::string log(size, '\0');
  nvrtcGetProgramLog(program, log.data());
  nvrtcDestroyProgram(&program);
  return log.find("directive: probe_was_read") != std::string::npos;
}

bool nvrtc_reads_probe(const std::string& text) {
  return reaches_error(text, "probe.h") && !reaches_error(text, "other.h");
}

TEST_CASE("the entry reader refuses every changed entry, and survives those with a forged checksum",
          "[stress]") {
  const TempFolder cache;
  const sluice::KernelSource source{answer_kernel("1"), {.line_info = false}};
  const std::string key =
      sluice::KernelCompiler{stored_in(cache.path())}.compile(source, "compute_90").code->key;
  const std::string sound = read_file(cache / (key + ".kernel"));
  const auto opens = [&](const std::string& bytes) {
    try {
      return sluice::KernelCode::from_entry(key, bytes).key == key;
    } catch (const sluice::Error&) {
      return false;
    }
  };
  Random random{seed()};
  std::size_t forgeries_opened = 0;
  for (std::size_t round = 0; round < rounds(10'000); ++round) {
    std::string bytes = sound;
    for (std::size_t changes = 1 + (random() % 3); changes > 0; --changes) mutate(bytes, random);
    if (opens(bytes) != (bytes == sound)) FAIL("seed " << seed() << ", round " << round);
    bytes.resize(std::max(bytes.size(), sizeof(sluice::jit::Digest)) - sizeof(sluice::jit::Digest));
    bytes += sluice::jit::as_text(sluice::jit::sha256(bytes));
    forgeries_opened += opens(bytes) ? 1 : 0;
  }
  CHECK(forgeries_opened > 0);
}

TEST_CASE("the include scanner survives any text, and points only at header names", "[stress]") {
  Random random{seed()};
  std::size_t references = 0;
  for (std::size_t round = 0; round < rounds(20'000); ++round) {
    std::string bytes = preprocessor_soup(random, 60);
    for (std::size_t changes = random() % 3; changes > 0; --changes) mutate(bytes, random);
    const sluice::jit::SourceText source = sluice::jit::prepare_text(bytes);
    std::size_t previous_end = 0;
    for (const auto& reference : source.scan.references) {
      const bool sound = reference.begin >= previous_end && reference.end > reference.begin + 1 &&
                         source.text.at(reference.begin) == (reference.quoted ? '"' : '<') &&
                         source.text.at(reference.end - 1) == (reference.quoted ? '"' : '>');
      if (!sound) FAIL("seed " << seed() << ", round " << round << ": " << bytes);
      previous_end = reference.end;
      ++references;
    }
  }
  CHECK(references > 0);
}

TEST_CASE("text that only looks like a comment or a raw string does not hide an include") {
  for (const std::string start :
       {"#1'0/*", "#warning 1e+R\"(", "\"a\"R\"(", "# R\"(\n/*)\"", "$1'a /*\n*/*", "é1'a /*",
        "#error don't /*", "1e+''/*", "#if 0\n1'a/*\\\n\n#endif", "// \\ "}) {
    const sluice::jit::ScanResult scan = sluice::jit::scan_source(start + "\n#include \"probe.h\"\n*/)\"\n");
    CAPTURE(start);
    CHECK((scan.references.size() == 1 || !scan.untracked.empty()));
  }
}

TEST_CASE("digit separators in ordinary code leave a source cached") {
  const auto scan = sluice::jit::scan_source("int a = 1'000; /* 'b' */ int c = 0xff'ff; // it's __DATE__\n");
  CHECK(scan.untracked.empty());
}

TEST_CASE("the include scanner sees every header that NVRTC reads", "[stress]") {
  Random random{seed()};
  for (std::size_t asked = 0; asked < rounds(100);) {
    std::string text = preprocessor_soup(random, 6);
    text += random() % 2 == 0 ? "\n#include \"probe.h\"\n" : "";
    text += preprocessor_soup(random, 4);
    const sluice::jit::ScanResult scan = sluice::jit::scan_source(text + '\n');
    // Only a header that the scanner passed over can go stale, so only such texts are worth a compile.
    const bool seen = std::ranges::count(scan.references, "probe.h", &sluice::jit::HeaderReference::name) > 0;
    if (text.find("probe.h") == std::string::npos || seen || !scan.untracked.empty()) continue;
    CAPTURE(seed(), text);
    CHECK_FALSE(nvrtc_reads_probe(text));
    ++asked;
  }
  CHECK(nvrtc_reads_probe("#include \"probe.h\""));
}

}  // namespace
}  // namespace jit_test

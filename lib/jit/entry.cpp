#include "entry.hpp"

#include <cstdint>

#include <fmt/format.h>

#include "core/raise.hpp"
#include "sha256.hpp"

namespace sluice {
namespace {

constexpr std::string_view magic = "SLUICEKC";
constexpr std::uint64_t format_version = 1;
constexpr std::size_t number_size = sizeof(std::uint64_t);
constexpr std::size_t head_size = magic.size() + (2 * number_size);
constexpr std::size_t checksum_size = sizeof(jit::Digest);

[[noreturn]] void reject(std::string_view why) {
  detail::raise(ErrorKind::invalid_argument, "the entry {}", why);
}

void write_number(std::string& bytes, std::uint64_t number) {
  for (std::size_t i = 0; i < number_size; ++i) bytes += static_cast<char>(number >> (8 * i));
}

void write_field(std::string& bytes, std::string_view field) {
  write_number(bytes, field.size());
  bytes += field;
}

std::string_view read_bytes(std::string_view& rest, std::uint64_t size) {
  if (size > rest.size()) reject("is malformed");
  const std::string_view taken = rest.substr(0, size);
  rest.remove_prefix(size);
  return taken;
}

std::uint64_t read_number(std::string_view& rest) {
  const std::string_view bytes = read_bytes(rest, number_size);
  std::uint64_t number = 0;
  for (std::size_t i = 0; i < number_size; ++i)
    number |= std::uint64_t{static_cast<std::uint8_t>(bytes[i])} << (8 * i);
  return number;
}

std::string read_field(std::string_view& rest) { return std::string{read_bytes(rest, read_number(rest))}; }

// The fields of an entry whose head and checksum are sound.
std::string_view checked_body(std::string_view bytes) {
  if (bytes.empty()) reject("is empty");
  if (!magic.starts_with(bytes.substr(0, magic.size()))) reject("is not in Sluice's format");
  if (bytes.size() < head_size + checksum_size) reject("is cut short");
  const std::string_view covered = bytes.substr(0, bytes.size() - checksum_size);
  std::string_view rest = covered.substr(magic.size());
  const bool sound = jit::as_text(jit::sha256(covered)) == bytes.substr(covered.size());
  if (const std::uint64_t version = read_number(rest); version != format_version) {
    detail::raise(sound ? ErrorKind::invalid_use : ErrorKind::invalid_argument,
                  "the entry has format version {}, and this release reads version {}", version,
                  format_version);
  }
  if (read_number(rest) > rest.size()) reject("is cut short");
  if (!sound) reject("fails its checksum");
  return rest;
}

}  // namespace

std::string jit::to_entry(const KernelCode& code) {
  std::string body;
  for (const auto* field : {&code.key, &code.name, &code.target, &code.compiler, &code.log, &code.image}) {
    write_field(body, *field);
  }
  write_number(body, code.symbols.size());
  for (const KernelCode::Symbol& symbol : code.symbols) {
    write_field(body, symbol.name);
    write_field(body, symbol.lowered);
  }
  std::string bytes{magic};
  write_number(bytes, format_version);
  write_field(bytes, body);
  bytes += as_text(sha256(bytes));
  return bytes;
}

KernelCode KernelCode::from_entry(std::string_view key, std::string_view bytes) {
  std::string_view rest = checked_body(bytes);
  KernelCode code;
  for (auto* field : {&code.key, &code.name, &code.target, &code.compiler, &code.log, &code.image}) {
    *field = read_field(rest);
  }
  for (std::uint64_t left = read_number(rest); left > 0; --left) {
    code.symbols.push_back({.name = read_field(rest), .lowered = read_field(rest)});
  }
  if (!rest.empty() || code.image.empty()) reject("is malformed");
  if (code.key != key) reject("belongs to another key");
  return code;
}

}  // namespace sluice

// Finds the PTX in fatbins, cubins and plain text.
#include <algorithm>
#include <array>
#include <charconv>
#include <cstring>
#include <set>
#include <utility>

#include <elf.h>
#include <fmt/format.h>
#include <zstd.h>

#include "lexer.hpp"
#include "ptx.hpp"

namespace sluice::sim::ptx {
namespace {

using Bytes = std::span<const std::byte>;

constexpr std::uint32_t wrapper_magic = 0x466243b1;
constexpr std::uint32_t fatbin_magic = 0xba55ed50;
constexpr std::uint32_t elf_magic = 0x464c457f;
constexpr std::size_t max_unpacked_bytes = std::size_t{1} << 30;

/// What nvcc registers. That of a linked image also lists the fatbins of its units, up to a null.
struct Wrapper {
  static constexpr std::uint32_t linked = 2;

  std::uint32_t magic, version;
  const void* fatbin;
  const void* const* units;
};

struct FatbinHeader {
  std::uint32_t magic;
  std::uint16_t version, header_size;
  std::uint64_t body_size;
};

struct FatbinEntry {
  static constexpr std::uint16_t ptx = 1, cubin = 2;
  static constexpr std::uint64_t lz4 = 0x2000, zstd = 0x8000, exact_arch = 0x100000;

  std::uint16_t kind, version;
  std::uint32_t header_size;
  std::uint64_t payload_size;
  std::uint32_t packed_size, options_offset, code_version, arch, name_offset, name_size;
  std::uint64_t flags;
};

Bytes slice(Bytes bytes, std::uint64_t offset, std::uint64_t size) {
  if (offset > bytes.size() || size > bytes.size() - offset) {
    throw Error{"the image is cut short or damaged: a header points outside it"};
  }
  return bytes.subspan(offset, size);
}

template <class T>
T read(Bytes bytes, std::uint64_t offset = 0) {
  T value;
  std::memcpy(&value, slice(bytes, offset, sizeof value).data(), sizeof value);
  return value;
}

std::string_view as_text(Bytes bytes) { return {reinterpret_cast<const char*>(bytes.data()), bytes.size()}; }

std::string_view up_to_nul(Bytes bytes) { return as_text(bytes).substr(0, as_text(bytes).find('\0')); }

// Stops at the first difference, so a shorter string is never read past its NUL.
bool starts_with(const void* image, std::uint32_t magic) {
  const auto* bytes = static_cast<const unsigned char*>(image);
  for (unsigned i = 0; i < sizeof magic; ++i) {
    if (bytes[i] != ((magic >> (8 * i)) & 0xffU)) return false;
  }
  return true;
}

// Streams, so that a damaged size field cannot ask for memory that the data does not fill.
std::string unpack(Bytes packed) {
  const std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context{ZSTD_createDCtx(), ZSTD_freeDCtx};
  std::string unpacked;
  std::array<char, 16384> chunk{};
  ZSTD_inBuffer in{packed.data(), packed.size(), 0};
  for (std::size_t left = 1; left != 0;) {
    ZSTD_outBuffer out{chunk.data(), chunk.size(), 0};
    left = ZSTD_decompressStream(context.get(), &out, &in);
    const bool starved = left != 0 && in.pos == in.size && out.pos < out.size;
    if (ZSTD_isError(left) != 0 || starved || unpacked.size() > max_unpacked_bytes) {
      throw Error{"the image is damaged: its code does not decompress"};
    }
    unpacked.append(chunk.data(), out.pos);
  }
  return unpacked;
}

// One LZ4 block, which CUDA 12 writes by default: literals, then a repeat of earlier output, and so on.
std::string unpack_lz4(Bytes packed) {
  std::string unpacked;
  std::size_t at = 0;
  const auto length = [&](std::size_t count) {
    for (bool more = count == 15; more; more = read<std::uint8_t>(packed, at++) == 255) {
      count += read<std::uint8_t>(packed, at);
    }
    return count;
  };
  while (at < packed.size()) {
    const auto token = read<std::uint8_t>(packed, at++);
    const std::size_t literals = length(token >> 4U);
    unpacked += as_text(slice(packed, at, literals));
    at += literals;
    if (at == packed.size()) break;
    const auto distance = read<std::uint16_t>(packed, std::exchange(at, at + 2));
    const std::size_t end = unpacked.size() + length(token & 15U) + 4;
    if (distance == 0 || distance > unpacked.size() || end > max_unpacked_bytes) {
      throw Error{"the image is damaged: its code does not decompress"};
    }
    while (unpacked.size() < end) unpacked += unpacked[unpacked.size() - distance];
  }
  return unpacked;
}

unsigned leading_number(std::string_view text) {
  unsigned number = 0;
  std::from_chars(text.data(), text.data() + text.size(), number);
  return number;
}

Code read_ptx(std::string text) {
  Code code{.is_ptx = true, .text = std::move(text)};
  Lexer lexer{code.text};
  if (!lexer.accept(".version")) throw Error{"the image is not a fatbin, a cubin or PTX"};
  const std::string_view version = lexer.next();
  code.ptx_version = (leading_number(version) * 10) + leading_number(version.substr(version.find('.') + 1));
  lexer.expect(".target");
  const std::string_view target = lexer.next();
  code.arch = leading_number(target.substr(target.find('_') + 1));
  code.exact_arch = target.ends_with('a');
  return code;
}

Elf64_Shdr section(Bytes cubin, const Elf64_Ehdr& header, std::size_t index) {
  return read<Elf64_Shdr>(slice(cubin, header.e_shoff, header.e_shnum * sizeof(Elf64_Shdr)),
                          index * sizeof(Elf64_Shdr));
}

Code read_cubin(Bytes cubin) {
  const auto header = read<Elf64_Ehdr>(cubin);
  if (header.e_machine != EM_CUDA) throw Error{"the image is an ELF file but not a cubin"};
  const Elf64_Shdr strings = section(cubin, header, header.e_shstrndx);
  const Bytes names = slice(cubin, strings.sh_offset, strings.sh_size);
  Code code;
  for (std::size_t i = 0; i < header.e_shnum; ++i) {
    const Elf64_Shdr entry = section(cubin, header, i);
    if (up_to_nul(slice(names, entry.sh_name, names.size() - entry.sh_name)) != ".nv_debug_ptx_txt") continue;
    std::string text{as_text(slice(cubin, entry.sh_offset, entry.sh_size))};
    std::ranges::replace(text, '\0', '\n');
    code = read_ptx(std::move(text));
  }
  code.is_ptx = false;
  code.arch = (header.e_ident[EI_ABIVERSION] >= 8 ? header.e_flags >> 8U : header.e_flags) & 0xffU;
  return code;
}

Code read_entry(const FatbinEntry& entry, Bytes payload) {
  std::string unpacked;
  if ((entry.flags & (FatbinEntry::lz4 | FatbinEntry::zstd)) != 0) {
    const Bytes packed = slice(payload, 0, entry.packed_size);
    unpacked = (entry.flags & FatbinEntry::lz4) != 0 ? unpack_lz4(packed) : unpack(packed);
    payload = std::as_bytes(std::span{unpacked});
  }
  Code code =
      entry.kind == FatbinEntry::ptx ? read_ptx(std::string{up_to_nul(payload)}) : read_cubin(payload);
  code.arch = entry.arch;
  code.exact_arch = code.is_ptx ? code.exact_arch : (entry.flags & FatbinEntry::exact_arch) != 0;
  return code;
}

std::vector<Code> read_fatbin(Bytes fatbin) {
  const auto header = read<FatbinHeader>(fatbin);
  std::vector<Code> codes;
  for (Bytes rest = slice(fatbin, header.header_size, header.body_size); !rest.empty();) {
    const auto entry = read<FatbinEntry>(rest);
    if (entry.header_size < sizeof entry) throw Error{"the image is damaged: an entry has no header"};
    const Bytes payload = slice(rest, entry.header_size, entry.payload_size);
    if (entry.kind == FatbinEntry::ptx || entry.kind == FatbinEntry::cubin) {
      codes.push_back(read_entry(entry, payload));
    }
    rest = rest.subspan(entry.header_size + payload.size());
  }
  return codes;
}

}  // namespace

Bytes image_at(const void* image) {
  const auto* bytes = static_cast<const std::byte*>(image);
  if (starts_with(image, wrapper_magic)) return image_at(static_cast<const Wrapper*>(image)->fatbin);
  if (starts_with(image, fatbin_magic)) {
    const auto header = read<FatbinHeader>({bytes, sizeof(FatbinHeader)});
    return {bytes, header.header_size + header.body_size};
  }
  if (starts_with(image, elf_magic)) {
    // A cubin ends with its two tables of headers.
    const auto header = read<Elf64_Ehdr>({bytes, sizeof(Elf64_Ehdr)});
    return {bytes, std::max(header.e_shoff + (header.e_shnum * sizeof(Elf64_Shdr)),
                            header.e_phoff + (header.e_phnum * sizeof(Elf64_Phdr)))};
  }
  return {bytes, std::strlen(static_cast<const char*>(image))};
}

std::vector<Code> read_image(Bytes image) {
  const auto magic = read<std::uint32_t>(image);
  if (magic == fatbin_magic) return read_fatbin(image);
  return {magic == elf_magic ? read_cubin(image) : read_ptx(std::string{up_to_nul(image)})};
}

std::vector<Code> read_program(const void* image) {
  std::vector<Code> codes = read_image(image_at(image));
  const auto* wrapper = static_cast<const Wrapper*>(image);
  if (!starts_with(image, wrapper_magic) || wrapper->version != Wrapper::linked) return codes;
  for (Code& code : codes) code.text.clear();

  std::vector<std::vector<Code>> units;
  std::set<unsigned> archs;
  for (const void* const* unit = wrapper->units; *unit != nullptr; ++unit) {
    auto& forms = units.emplace_back(read_image(image_at(*unit)));
    std::erase_if(forms, [](const Code& form) { return form.text.empty(); });
    if (forms.empty()) return codes;
    for (const Code& form : forms) archs.insert(form.arch);
  }
  for (const unsigned arch : archs) {
    Code& linked = codes.emplace_back();
    linked.is_ptx = true;
    for (const auto& forms : units) {
      const Code& part = choose_ptx(forms, arch);
      linked.is_ptx &= part.is_ptx;
      linked.exact_arch |= part.exact_arch;
      linked.arch = std::max(linked.arch, part.arch);
      linked.ptx_version = std::max(linked.ptx_version, part.ptx_version);
      linked.text += part.text + '\n';
    }
  }
  return codes;
}

const Code& choose_ptx(const std::vector<Code>& codes, unsigned arch) {
  const auto distance = [arch](const Code& code) {
    return std::pair{code.arch > arch, code.arch > arch ? code.arch - arch : arch - code.arch};
  };
  const Code* best = nullptr;
  for (const Code& code : codes) {
    if (!code.text.empty() && (best == nullptr || distance(code) < distance(*best))) best = &code;
  }
  if (best == nullptr) {
    throw Error{fmt::format(
        "the image holds no PTX that the simulator can read. Give nvcc "
        "-gencode=arch=compute_{0},code=compute_{0} (for every unit, and not -dlto), or give NVRTC -lineinfo",
        arch)};
  }
  return *best;
}

}  // namespace sluice::sim::ptx

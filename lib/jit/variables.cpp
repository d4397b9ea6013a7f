#include "variables.hpp"

#include <algorithm>
#include <array>
#include <cctype>
#include <cstring>
#include <unordered_map>

#include <elf.h>
#include <fmt/format.h>
#include <fmt/ranges.h>

#include "core/raise.hpp"
#include "symbol_names.hpp"

namespace sluice::jit {
namespace {

using namespace std::string_view_literals;

void add_if_users(std::string_view lowered, std::vector<Variable>& variables) {
  constexpr std::array not_users{"$",           "__cudart_",   "__unnamed_",   "__cccl",
                                 "vtable for ", "cuda::std::", "cuda::ptx::",  "cuda::__",
                                 "cub::CUB_",   "thrust::",    "nv::target::", "cooperative_groups::"};
  std::string name = demangle(std::string{lowered});
  // NVRTC puts some variables of internal linkage in a namespace that it names after the file.
  if (name.starts_with("_INTERNAL_") && name.find("::") != std::string::npos)
    name.erase(0, name.find("::") + 2);
  if (std::ranges::any_of(not_users, [&](const char* prefix) { return name.starts_with(prefix); })) return;
  constexpr std::string_view anonymous = "(anonymous namespace)::";
  for (std::size_t at = name.find(anonymous); at != std::string::npos; at = name.find(anonymous, at)) {
    name.erase(at, anonymous.size());
  }
  variables.push_back({std::move(name), std::string{lowered}});
}

// Calls `visit` with each stretch of `text` whose characters satisfy `inside`.
template <class Inside, class Visit>
void for_each_run(std::string_view text, Inside inside, Visit visit) {
  for (auto begin = std::ranges::find_if(text, inside); begin != text.end();) {
    const auto end = std::find_if_not(begin, text.end(), inside);
    visit(std::string_view{begin, end});
    begin = std::find_if(end, text.end(), inside);
  }
}

// A declaration is a line such as ".visible .const .align 4 .b8 taps[16] = {...};". Inside a cubin, the lines
// end in NUL.
std::vector<Variable> variables_in_ptx(std::string_view ptx) {
  std::vector<Variable> variables;
  const auto in_line = [](char c) { return c != '\n' && c != '\0'; };
  for_each_run(ptx, in_line, [&](std::string_view line) {
    for (const std::string_view linkage : {".visible "sv, ".weak "sv, ".common "sv}) {
      if (line.starts_with(linkage)) line.remove_prefix(linkage.size());
    }
    if (!line.starts_with(".global ") && !line.starts_with(".const ")) return;
    line = line.substr(0, line.find_first_of("[=;"));
    line = line.substr(0, line.find_last_not_of(' ') + 1);
    add_if_users(line.substr(line.rfind(' ') + 1), variables);
  });
  if (variables.empty()) return variables;

  std::unordered_map<std::string_view, int> mentions;
  for (const Variable& variable : variables) mentions[variable.lowered] = 0;
  const auto in_word = [](char c) {
    return std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_' || c == '$' || c == '%' || c == '.';
  };
  for_each_run(ptx, in_word, [&](std::string_view word) {
    if (const auto found = mentions.find(word); found != mentions.end()) ++found->second;
  });
  for (Variable& variable : variables) variable.used = mentions[variable.lowered] != 1;
  return variables;
}

// A view of an ELF file. Whatever lies outside the file reads as empty, or as zeros.
class Cubin {
 public:
  explicit Cubin(std::string_view bytes) : bytes_{bytes}, header_{record<Elf64_Ehdr>(bytes, 0)} {}

  /// The PTX that -lineinfo leaves in a cubin; empty if there is none.
  [[nodiscard]] std::string_view ptx() const { return contents(named(".nv_debug_ptx_txt")); }

  [[nodiscard]] std::vector<Variable> variables() const {
    std::vector<Variable> variables;
    const Elf64_Shdr table = named(".symtab");
    const std::string_view symbols = contents(table);
    for (std::size_t at = 0; at < symbols.size(); at += sizeof(Elf64_Sym)) {
      const auto symbol = record<Elf64_Sym>(symbols, at);
      const std::string_view home = name_of(section(symbol.st_shndx));
      const bool is_data = home.starts_with(".nv.global") || home == ".nv.constant3";
      if (is_data && symbol.st_size > 0) add_if_users(text_in(table.sh_link, symbol.st_name), variables);
    }
    return variables;
  }

 private:
  static std::string_view part(std::string_view bytes, std::size_t at, std::size_t size) {
    return bytes.substr(std::min(at, bytes.size()), size);
  }

  template <class Record>
  static Record record(std::string_view bytes, std::size_t at) {
    Record result{};
    const std::string_view stored = part(bytes, at, sizeof result);
    if (stored.size() == sizeof result) std::memcpy(&result, stored.data(), stored.size());
    return result;
  }

  [[nodiscard]] Elf64_Shdr section(std::size_t index) const {
    if (index >= header_.e_shnum) return {};
    return record<Elf64_Shdr>(bytes_, header_.e_shoff + (index * sizeof(Elf64_Shdr)));
  }

  [[nodiscard]] Elf64_Shdr named(std::string_view prefix) const {
    for (std::size_t index = 0; index < header_.e_shnum; ++index) {
      if (name_of(section(index)).starts_with(prefix)) return section(index);
    }
    return {};
  }

  [[nodiscard]] std::string_view contents(const Elf64_Shdr& section) const {
    return part(bytes_, section.sh_offset, section.sh_size);
  }

  [[nodiscard]] std::string_view text_in(std::size_t table, std::size_t at) const {
    const std::string_view rest = part(contents(section(table)), at, std::string_view::npos);
    return rest.substr(0, rest.find('\0'));
  }

  [[nodiscard]] std::string_view name_of(const Elf64_Shdr& section) const {
    return text_in(header_.e_shstrndx, section.sh_name);
  }

  std::string_view bytes_;
  Elf64_Ehdr header_;
};

}  // namespace

std::vector<Variable> variables_in(std::string_view image) {
  if (!image.starts_with(ELFMAG)) return variables_in_ptx(image);
  const Cubin cubin{image};
  // Most kernels have none, which the symbols show at once. Only the PTX shows which ones are used.
  const std::vector<Variable> declared = cubin.variables();
  return declared.empty() || cubin.ptx().empty() ? declared : variables_in_ptx(cubin.ptx());
}

const std::string& lowered_name(const std::vector<Variable>& variables, std::string_view name,
                                std::string_view source) {
  const std::string wanted = comparable(name);
  const std::string* found = nullptr;
  std::vector<std::string_view> matches;
  for (const Variable& variable : variables) {
    if (variable.lowered == name) return variable.lowered;
    if (comparable(variable.name) != wanted) continue;
    found = &variable.lowered;
    matches.push_back(variable.lowered);
  }
  if (matches.size() == 1) return *found;
  if (found != nullptr) {
    detail::raise(ErrorKind::invalid_argument, "{} has several variables named '{}'; ask for one of {}",
                  source, name, fmt::join(matches, ", "));
  }
  std::vector<std::string_view> names;
  for (const Variable& variable : variables) {
    if (variable.used) names.push_back(variable.name);
  }
  detail::raise(ErrorKind::invalid_argument, "{} has no variable named '{}' (its kernels use {}{})", source,
                name, names.empty() ? "none" : "", fmt::join(names, ", "));
}

}  // namespace sluice::jit

#include "snapshot.hpp"

#include <algorithm>
#include <cstdlib>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <system_error>
#include <utility>

#include <fcntl.h>
#include <fmt/format.h>

#include "core/raise.hpp"
#include "file.hpp"
#include "flags.hpp"
#include "header_search.hpp"
#include "source_text.hpp"
#include "standard_headers.hpp"
#include "toolkit.hpp"

namespace sluice::jit {
namespace {

namespace fs = std::filesystem;
using Place = FoundHeader::Place;

constexpr std::string_view pre_include_name = "sluice-pre-include.h";

[[noreturn]] void refuse(std::string_view name, std::string_view why) {
  detail::raise(ErrorKind::invalid_argument, "{} {}", name, why);
}

// NVRTC copies names into includes and into the PTX without escaping them.
bool breaks_quoting(char c) {
  return c == '"' || c == '\\' || c == '\xff' || static_cast<unsigned char>(c) < ' ';
}

bool has_trigraph(std::string_view text) {
  return std::ranges::any_of(std::array{"?\?=", "?\?/", "?\?'"}, [&](const char* trigraph) {
    return text.find(trigraph) != std::string_view::npos;
  });
}

// Follows includes breadth first. Files are numbered as they are met, and the digest records which number
// each include leads to, so it describes the shape of the project and not where it lies.
class Collector {
 public:
  Collector(std::string_view text, SourceOptions options)
      : flags_{parse_flags(options.flags, options.line_info)} {
    options.include_dirs.insert(options.include_dirs.end(), flags_.include_dirs.begin(),
                                flags_.include_dirs.end());
    result_.include_dirs = user_include_dirs(options.include_dirs);
    for (const std::string& header : flags_.pre_includes) {
      options.headers[std::string{pre_include_name}] += fmt::format("#include \"{}\"\n", header);
    }
    if (!flags_.pre_includes.empty())
      flags_.options.push_back(fmt::format("--pre-include={}", pre_include_name));

    // Headers in memory must keep their names, since the toolkit's headers may include them too.
    for (const auto& [name, header] : options.headers) taken_names_.insert(name);
    add_given(options.name, unique_name(options.name), text);
    hasher_.add(options.headers.size());
    for (const auto& [name, header] : options.headers) {
      if (name.empty() || std::ranges::any_of(name, breaks_quoting)) {
        refuse(fmt::format("'{}'", name), "cannot be the name of a header");
      }
      hasher_.add(name);
      in_memory_.emplace(name, add_given(name, name, header));
    }

    result_.names = std::move(options.names);
    std::ranges::sort(result_.names);
    result_.names.erase(std::unique(result_.names.begin(), result_.names.end()), result_.names.end());
  }

  Snapshot finish() && {
    // NOLINTNEXTLINE(modernize-loop-convert): following one file adds others.
    for (std::size_t index = 0; index < files_.size(); ++index) follow(files_[index]);
    for (auto& [header, text] : supplied_) result_.texts.push_back(std::move(text));
    result_.options = std::move(flags_.options);
    result_.target = flags_.target;
    add_words("the flag", result_.options);
    add_words("the name", result_.names);
    if (flags_.reads_files) give_up("a flag names a file of options");
    if (toolkit().build.empty()) give_up("the loaded NVRTC has no build id");
    if (std::getenv("NVRTC_APPEND_FLAGS") != nullptr) give_up("NVRTC_APPEND_FLAGS is set");
    result_.digest = hasher_.finish();
    return std::move(result_);
  }

 private:
  struct SourceFile {
    fs::path path;
    std::string name;
    SourceText source;
  };

  void give_up(std::string reason) {
    if (result_.uncached_reason.empty()) result_.uncached_reason = std::move(reason);
  }

  std::string unique_name(std::string name) {
    std::ranges::replace_if(name, breaks_quoting, '_');
    while (!taken_names_.insert(name).second) name += '~';
    return name;
  }

  void count(std::string_view name, std::uint64_t bytes) {
    total_bytes_ += bytes;
    if (total_bytes_ > KernelSource::max_bytes) {
      refuse(name, fmt::format("is too large: the limit for a source and its headers is {} MiB",
                               KernelSource::max_bytes >> 20U));
    }
    if (files_.size() > KernelSource::max_headers) {
      refuse(name, fmt::format("is past the limit of {} headers", KernelSource::max_headers));
    }
  }

  std::size_t add_given(const fs::path& path, std::string name, std::string_view text) {
    count(name, text.size());
    SourceText source = prepare_text(text);
    if (!source.refusal.empty()) refuse(name, source.refusal);
    files_.push_back({path, std::move(name), std::move(source)});
    return files_.size() - 1;
  }

  std::size_t add_from_disk(const FoundHeader& found) {
    const auto [known, is_new] = on_disk_.try_emplace(found.identity, files_.size());
    if (!is_new) return known->second;
    count(found.path.string(), found.size);
    SourceText source;
    try {
      source = prepare_text(File{found.path, O_RDONLY | O_NONBLOCK}.read(KernelSource::max_bytes));
    } catch (const std::system_error& error) {
      source.refusal = "cannot be read: " + error.code().message();
    }
    // A bad header matters only if the branch that includes it is taken.
    if (!source.refusal.empty()) source = prepare_text("#error this header " + source.refusal);
    std::error_code failed;
    const fs::path folder = fs::canonical(found.path.parent_path() / ".", failed);
    const fs::path path = failed ? found.path : folder / found.path.filename();
    files_.push_back({path, unique_name(path.string()), std::move(source)});
    return known->second;
  }

  std::string link_to(std::size_t index) {
    hasher_.add("file");
    hasher_.add(index);
    return '"' + files_[index].name + '"';
  }

  // What to write in the reference's place. Brackets keep NVRTC out of every folder but the toolkit's.
  std::string resolve(const HeaderReference& reference, const fs::path& includer) {
    auto given = in_memory_.find(reference.name);
    if (given == in_memory_.end() && reference.quoted) {
      given = in_memory_.find((includer.parent_path() / reference.name).lexically_normal().string());
    }
    if (given != in_memory_.end()) return link_to(given->second);

    const FoundHeader found = find_header(reference, includer, result_.include_dirs);
    const std::string link = link_to(reference, found);
    // A probe gets the truth, so that a source with a fallback of its own compiles as it does without Sluice.
    const bool may_supply =
        !reference.is_probe && (found.place == Place::nowhere || found.place == Place::system);
    return may_supply ? supply(reference.name).value_or(link) : link;
  }

  // The link to the text that stands in for a standard header, if there is one.
  std::optional<std::string> supply(const std::string& header) {
    if (!supplied_.contains(header)) {
      std::string text = standard_header(header);
      if (text.empty()) return std::nullopt;
      supplied_[header] = {unique_name("sluice-standard-" + header), std::move(text)};
    }
    return '"' + supplied_[header].name + '"';
  }

  std::string link_to(const HeaderReference& reference, const FoundHeader& found) {
    if (found.place == Place::user || found.place == Place::system) return link_to(add_from_disk(found));
    hasher_.add(found.place == Place::toolkit ? "toolkit" : "missing");
    hasher_.add(found.size);
    std::string name = reference.name;
    std::ranges::replace(name, '>', '_');
    return fmt::format(fmt::runtime(leaves_folder(name) ? "<missing: {}>" : "<{}>"), name);
  }

  void follow(const SourceFile& file) {
    const std::string_view text = file.source.text;
    const ScanResult& scan = file.source.scan;
    if (!scan.untracked.empty()) {
      give_up(fmt::format("{}({}) uses {}", file.name, line_of(text, scan.untracked_offset), scan.untracked));
    }
    if (flags_.has_trigraphs && has_trigraph(text)) give_up(file.name + " uses a trigraph");

    hasher_.add(text);
    std::string rewritten;
    std::size_t copied = 0;
    for (const HeaderReference& reference : scan.references) {
      rewritten += text.substr(copied, reference.begin - copied);
      // A name that was spliced over several lines must still take up as many.
      for (const char c : text.substr(reference.begin, reference.end - reference.begin)) {
        if (c == '\n') rewritten += "\\\n";
      }
      rewritten += resolve(reference, file.path);
      copied = reference.end;
    }
    rewritten += text.substr(copied);
    result_.texts.push_back({file.name, std::move(rewritten)});
  }

  // Macros and name expressions are code too.
  void add_words(std::string_view kind, const std::vector<std::string>& words) {
    hasher_.add(words.size());
    for (const std::string& word : words) {
      if (word.find('\0') != std::string::npos)
        refuse(kind, word.substr(0, word.find('\0')) + " holds a NUL byte");
      hasher_.add(word);
      const ScanResult scan = scan_source("#define " + word);
      if (!scan.untracked.empty()) give_up(fmt::format("{} {} uses {}", kind, word, scan.untracked));
    }
  }

  Flags flags_;
  std::deque<SourceFile> files_;
  std::map<std::string, std::size_t> in_memory_;
  std::map<decltype(FoundHeader::identity), std::size_t> on_disk_;
  std::map<std::string, Snapshot::Text> supplied_;
  std::set<std::string> taken_names_;
  std::uint64_t total_bytes_ = 0;
  FieldHasher hasher_;
  Snapshot result_;
};

}  // namespace

Snapshot take_snapshot(std::string_view text, SourceOptions options) {
  if (options.name.empty()) options.name = "kernel.cu";
  return Collector{text, std::move(options)}.finish();
}

}  // namespace sluice::jit

#pragma once

#include <cstddef>
#include <set>
#include <string>
#include <vector>

namespace sluice::sim {

/// Prints the program's mistakes, and tells the launcher of them.
class Findings {
 public:
  struct Entry {
    const char* kind;
    std::string text;
  };

  Findings();

  /// A finding repeats an earlier one of its kind if they share one of their `causes`, or else their text.
  /// Repeats are only counted.
  void report(const char* kind, const std::string& text, std::vector<std::string> causes = {});
  [[nodiscard]] std::size_t repeats() const { return repeats_; }
  /// Hands over what was reported, which then no longer counts against the program.
  std::vector<Entry> take();
  /// Leaves a parent's findings to the parent.
  void forget();
  /// Whether there are findings that the launcher could not be told of.
  [[nodiscard]] bool untold() const { return !entries_.empty() && !ledger_works_; }

 private:
  void mark(const std::string& marks);

  std::string ledger_;
  bool ledger_works_ = true;
  std::vector<Entry> entries_;
  std::set<std::string> causes_;
  std::size_t repeats_ = 0;
};

/// Prints a line that is no finding.
void note(const std::string& text);

}  // namespace sluice::sim

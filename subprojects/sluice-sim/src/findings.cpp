#include "findings.hpp"

#include <algorithm>
#include <cstdlib>
#include <utility>

#include <fcntl.h>
#include <unistd.h>

#include "options.hpp"

namespace sluice::sim {
namespace {

// More would bury the first, which often causes the others.
constexpr std::size_t max_findings = 100;

}  // namespace

// Not through stdio, whose lock a thread of the program may hold while it waits for ours.
void note(const std::string& text) {
  const std::string line = "sluice-sim: " + text + '\n';
  [[maybe_unused]] const auto written = write(STDERR_FILENO, line.data(), line.size());
}

Findings::Findings() {
  if (const char* path = std::getenv(ledger_variable)) ledger_ = path;
}

void Findings::report(const char* kind, const std::string& text, std::vector<std::string> causes) {
  if (entries_.size() == max_findings) return;
  if (causes.empty()) causes.push_back(text);
  for (std::string& cause : causes) cause += kind;
  if (std::ranges::any_of(causes, [&](const std::string& cause) { return causes_.contains(cause); })) {
    ++repeats_;
    return;
  }
  causes_.insert(causes.begin(), causes.end());
  entries_.push_back({kind, kind + (": " + text)});
  note(entries_.back().text);
  mark("+");
  if (entries_.size() == max_findings) note("further findings are left out");
}

std::vector<Findings::Entry> Findings::take() {
  if (!entries_.empty()) mark(std::string(entries_.size(), '-'));
  auto taken = std::move(entries_);
  forget();
  return taken;
}

void Findings::forget() {
  entries_.clear();
  causes_.clear();
  repeats_ = 0;
}

void Findings::mark(const std::string& marks) {
  const int file = ledger_works_ ? open(ledger_.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC) : -1;
  ledger_works_ = file >= 0 && write(file, marks.data(), marks.size()) > 0;
  if (file >= 0) close(file);
}

}  // namespace sluice::sim

#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

namespace sluice::sim {

/// A place in a stream's work: the stream's slot in every clock, and how many operations it had by then.
struct Stamp {
  std::size_t slot = 0;
  std::uint64_t count = 0;
};

/// A vector clock: for each stream, how much of its work is known to come before some moment.
class Clock {
 public:
  [[nodiscard]] std::uint64_t at(std::size_t slot) const { return slot < counts_.size() ? counts_[slot] : 0; }
  [[nodiscard]] bool covers(Stamp stamp) const { return at(stamp.slot) >= stamp.count; }
  [[nodiscard]] bool covers(const Clock& other) const {
    for (std::size_t i = 0; i < other.counts_.size(); ++i) {
      if (at(i) < other.counts_[i]) return false;
    }
    return true;
  }

  void set(Stamp stamp) {
    if (counts_.size() <= stamp.slot) counts_.resize(stamp.slot + 1);
    counts_[stamp.slot] = stamp.count;
  }

  void merge(const Clock& other) {
    if (counts_.size() < other.counts_.size()) counts_.resize(other.counts_.size());
    for (std::size_t i = 0; i < other.counts_.size(); ++i)
      counts_[i] = std::max(counts_[i], other.counts_[i]);
  }

 private:
  std::vector<std::uint64_t> counts_;
};

/// Says which operation something was, for ordering and for findings.
struct Label {
  std::string_view name;     ///< A call or a kernel. The text lasts as long as the process.
  std::uint64_t stream = 0;  ///< The stream's id; 0 for a call that acts on the host at once.
  bool legacy = false;
  bool in_graph = false;  ///< It is a node of a graph that was launched on that stream.
  Stamp stamp{};
  std::uint64_t serial = 0;  ///< Grows with each operation queued on any stream.

  [[nodiscard]] std::string describe() const {
    if (stream == 0) return std::string{name} + " on the host";
    return std::string{name} + (in_graph ? " in a graph" : "") +
           (legacy ? " on the default stream" : " on stream " + std::to_string(stream));
  }
};

/// The latest use of a plan or module on each stream.
class Uses {
 public:
  void add(const Label& use) {
    std::erase_if(latest_, [&](const Label& old) { return old.stamp.slot == use.stamp.slot; });
    latest_.push_back(use);
  }

  /// A use that does not come before `clock`, or null.
  [[nodiscard]] const Label* unfinished(const Clock& clock) const {
    const auto use =
        std::ranges::find_if(latest_, [&](const Label& label) { return !clock.covers(label.stamp); });
    return use == latest_.end() ? nullptr : &*use;
  }

 private:
  std::vector<Label> latest_;
};

}  // namespace sluice::sim

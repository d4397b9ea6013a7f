// Runs PTX straight on the interpreter, with no CUDA runtime in between.
#pragma once

#include <cstring>
#include <deque>
#include <map>
#include <utility>

#include "ptx/ptx.hpp"

namespace sluice::sim::ptx {

class Bench final : public Memory {
 public:
  using Ranges = std::vector<std::pair<std::uint64_t, std::uint64_t>>;

  /// Zeroed memory, with a gap before the next allocation.
  std::uint64_t allocate(std::size_t bytes) {
    blocks_.emplace_back(bytes);
    return blocks_.size() * spacing;
  }

  template <class T>
  T* host(std::uint64_t address) {
    return reinterpret_cast<T*>(&blocks_.at((address / spacing) - 1).at(address % spacing));
  }

  /// Gives the module's variables their memory, and the kernel 64-bit `arguments`.
  LaunchConfig configure(const Module& module, unsigned blocks, unsigned threads,
                         const std::vector<std::uint64_t>& arguments) {
    const auto bytes = std::as_bytes(std::span{arguments});
    LaunchConfig config{{blocks}, {threads}, 0, {bytes.begin(), bytes.end()}, {}};
    const std::size_t first = blocks_.size();
    for (const Variable& variable : module.variables()) config.variables.push_back(allocate(variable.size));
    for (std::size_t i = 0; i < config.variables.size(); ++i) {
      module.initialize(i, config.variables, blocks_[first + i]);
    }
    return config;
  }

  std::optional<Region> resolve(std::uint64_t address) override {
    const std::uint64_t index = (address / spacing) - 1;
    if (index >= blocks_.size() || address % spacing >= blocks_[index].size()) return std::nullopt;
    return Region{address / spacing * spacing, blocks_[index].size(), blocks_[index].data()};
  }

  void touched(Access access, std::uint64_t address, std::uint64_t size) override {
    ranges[access].emplace_back(address, size);
  }

  void print(std::string_view text) override { printed += text; }

  std::map<Access, Ranges> ranges;
  std::string printed;

 private:
  static constexpr std::uint64_t spacing = std::uint64_t{1} << 32;

  std::deque<std::vector<std::byte>> blocks_;
};

}  // namespace sluice::sim::ptx

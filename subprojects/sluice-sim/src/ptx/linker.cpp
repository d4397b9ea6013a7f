#include "linker.hpp"

#include <algorithm>

#include "decoder.hpp"

namespace sluice::sim::ptx {
namespace {

constexpr std::size_t max_parameter_bytes = 32764;
constexpr std::size_t max_shared_bytes = std::size_t{1} << 20;

}  // namespace

Executable Linker::link(std::size_t kernel) && {
  const FunctionSource& source = program_.functions()[kernel];
  executable_.name = source.name;
  executable_.max_threads = source.max_threads;
  executable_.entry = kernel;
  executable_.functions.resize(program_.functions().size());
  dynamic_shared_ = add_constant(0);

  executable_.functions[kernel] = std::make_unique<Function>();
  pending_.push_back(kernel);
  while (!pending_.empty()) {
    const std::size_t index = pending_.back();
    pending_.pop_back();
    Decoder{*this, program_.functions()[index], *executable_.functions[index]}.decode();
  }

  executable_.local_bytes = executable_.functions[kernel]->frame_bytes;
  executable_.dynamic_shared_offset = align_up(executable_.static_shared_bytes, dynamic_alignment_);
  if (executable_.dynamic_shared_offset > max_shared_bytes) throw Error{"bad PTX: too much shared memory"};
  executable_.constants[dynamic_shared_.index].fill(executable_.dynamic_shared_offset);
  return std::move(executable_);
}

Slot Linker::add_constant(std::uint64_t value) {
  executable_.constants.emplace_back().fill(value);
  return {static_cast<std::uint32_t>(executable_.constants.size() - 1), 1};
}

Slot Linker::constant(std::uint64_t value) {
  const auto [entry, added] = constants_.try_emplace(value);
  if (added) entry->second = add_constant(value);
  return entry->second;
}

std::uint64_t Linker::function_address(std::size_t index) {
  if (!executable_.functions[index] && !program_.functions()[index].is_kernel) {
    executable_.functions[index] = std::make_unique<Function>();
    pending_.push_back(index);
  }
  return function_window + index;
}

void Linker::need_all_functions() {
  for (std::size_t index = 0; index < executable_.functions.size(); ++index) function_address(index);
}

Slot Linker::shared_address(const Declaration& declaration) {
  if (declaration.size == 0) {
    dynamic_alignment_ = std::max(dynamic_alignment_, declaration.alignment);
    return dynamic_shared_;
  }
  const auto [entry, added] = shared_.try_emplace(declaration.name.data());
  if (added) {
    const std::size_t offset = align_up(executable_.static_shared_bytes, declaration.alignment);
    executable_.static_shared_bytes = offset + declaration.size;
    entry->second = constant(offset);
  }
  return entry->second;
}

std::uint64_t Linker::add_parameter(const Declaration& declaration) {
  const std::size_t offset = align_up(executable_.parameter_bytes, declaration.alignment);
  executable_.parameters.push_back({offset, declaration.size});
  executable_.parameter_bytes = offset + declaration.size;
  if (executable_.parameter_bytes > max_parameter_bytes) throw Error{"bad PTX: the parameters are too large"};
  return parameter_base + offset;
}

std::size_t Linker::add_message(std::string message) {
  executable_.messages.push_back(std::move(message));
  return executable_.messages.size() - 1;
}

}  // namespace sluice::sim::ptx

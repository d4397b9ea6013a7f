#include "inputs.hpp"

#include <stdexcept>
#include <utility>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "npy.hpp"

namespace matched_filter {
namespace {

[[noreturn]] void refuse_shape(const Array& array, std::string_view wanted) {
  throw std::runtime_error{fmt::format("its shape is ({}{}), but {}", fmt::join(array.shape, ", "),
                                       array.shape.size() == 1 ? "," : "", wanted)};
}

Template load_template(const std::filesystem::path& path) {
  const Array array = read_npy(path);
  if (array.shape.size() != 2 || array.shape[0] != 2) {
    refuse_shape(array, "a template's must be (2, N): one row for each polarisation");
  }
  Template waveform(array.shape[1]);
  for (std::size_t i = 0; i < waveform.size(); ++i)
    waveform[i] = {array.values[i], array.values[waveform.size() + i]};
  return waveform;
}

Signal load_signal(const std::filesystem::path& path) {
  Array array = read_npy(path);
  const bool one_line = array.shape.size() == 2 && (array.shape[0] == 1 || array.shape[1] == 1);
  if (array.shape.size() != 1 && !one_line) refuse_shape(array, "a signal's must be (N,), (1, N) or (N, 1)");
  return std::move(array.values);
}

}  // namespace

Inputs open_inputs(double rate, const Paths& templates, const Paths& signals) {
  Inputs inputs;
  inputs.rate = rate;
  for (const auto& path : templates) {
    try {
      inputs.templates.push_back(load_template(path));
      check_template(inputs.templates.back(), inputs.templates.front().size(), rate);
    } catch (const std::exception& error) {
      throw std::runtime_error{fmt::format("template {}: {}", path.string(), error.what())};
    }
    inputs.template_names.push_back(path.stem().string());
  }
  for (const auto& path : signals) {
    inputs.signals.push_back({path.stem().string(), path.string(), [path] { return load_signal(path); }});
  }
  return inputs;
}

}  // namespace matched_filter

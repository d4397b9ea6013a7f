#pragma once

#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "../search/samples.hpp"

namespace matched_filter {

using Paths = std::vector<std::filesystem::path>;

/// A waveform that was put into made-up noise.
struct Hidden {
  std::size_t template_index;
  Match match;
};

/// A signal that is read only when the pipeline has room for it.
struct SignalSource {
  std::string name;
  std::string origin;            ///< What an error calls it.
  std::function<Signal()> load;  ///< Throws with the cause.
  std::optional<Hidden> hidden{};
};

/// All that one run searches.
struct Inputs {
  double rate = 0;
  std::vector<std::string> template_names;
  std::vector<Template> templates;
  std::vector<SignalSource> signals;
  bool made_up = false;
};

/// Reads the templates, but no signal yet. Throws std::runtime_error, naming the file, if one is unfit.
[[nodiscard]] Inputs open_inputs(double rate, const Paths& templates, const Paths& signals);

}  // namespace matched_filter

#pragma once

#include <string>
#include <string_view>
#include <vector>

namespace sluice::jit {

/// A `__device__`, `__constant__` or `__managed__` variable, or a function's `static` one. NVRTC also gives
/// every `constexpr` at namespace scope a place in memory, which looks the same but is seldom used.
struct Variable {
  std::string name;     ///< As the source spells it, such as "dsp::gain".
  std::string lowered;  ///< As the driver knows it.
  bool used = true;     ///< False only if the image shows that no code refers to it.
};

/// The variables in a cubin or in PTX, less those of the compiler and of the toolkit's headers. They are read
/// from the image because a cache entry does not list them. Any bytes are safe to pass.
std::vector<Variable> variables_in(std::string_view image);

/// The driver's name for the one variable called `name`. Throws Error, naming `source`, if there is not one.
const std::string& lowered_name(const std::vector<Variable>& variables, std::string_view name,
                                std::string_view source);

}  // namespace sluice::jit

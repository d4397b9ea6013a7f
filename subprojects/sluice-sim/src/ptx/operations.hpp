// The table of operations that compute each lane's result from that lane's inputs alone.
#pragma once

#include <map>
#include <string>

#include "code.hpp"

namespace sluice::sim::ptx {

struct Operation {
  Handler handler = nullptr;
  std::size_t inputs = 0;
};

/// Keyed by PTX's own spelling, less the modifiers of FloatModes: `mul.wide.s32`. The steps that
/// only lowerings use have names of the same form.
class Operations {
 public:
  /// Adds `name.type` for each of the space-separated `types`.
  void add(std::string_view name, std::string_view types, Operation operation);
  /// Throws Error if there is none.
  [[nodiscard]] const Operation& at(std::string_view name) const;

 private:
  std::map<std::string, Operation, std::less<>> table_;
};

void add_integer_operations(Operations& table);
void add_bit_operations(Operations& table);
void add_packed_operations(Operations& table);
void add_float_operations(Operations& table);

const Operation& find_operation(std::string_view name);

/// The outcomes of a comparison. `compare.T` takes the set of those that count as true.
namespace outcome {
inline constexpr unsigned less = 1, equal = 2, greater = 4, unordered = 8;
}

}  // namespace sluice::sim::ptx

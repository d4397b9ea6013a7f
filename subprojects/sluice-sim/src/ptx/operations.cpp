#include "operations.hpp"

#include "lexer.hpp"

namespace sluice::sim::ptx {

void Operations::add(std::string_view name, std::string_view types, Operation operation) {
  for (Lexer lexer{types}; !lexer.peek().empty();) {
    table_.emplace(std::string{name}.append(".").append(lexer.next()), operation);
  }
}

const Operation& Operations::at(std::string_view name) const {
  const auto found = table_.find(name);
  if (found == table_.end()) throw Error{"it is unknown"};
  return found->second;
}

const Operation& find_operation(std::string_view name) {
  // Never destroyed: kernels may still be decoded while the process exits.
  static const Operations* const operations = [] {
    auto table = std::make_unique<Operations>();
    add_integer_operations(*table);
    add_bit_operations(*table);
    add_packed_operations(*table);
    add_float_operations(*table);
    return table.release();
  }();
  return operations->at(name);
}

}  // namespace sluice::sim::ptx

#pragma once

#include <cstdint>
#include <string>

#include "findings.hpp"
#include "memory.hpp"
#include "stream.hpp"

namespace sluice::sim {

/// Judges what operations do to memory, plans and modules, and words the findings.
class Checker {
 public:
  Checker(AddressSpace& memory, Findings& findings) : memory_{memory}, findings_{findings} {}

  /// Records an access, and reports the operation's first race or use after free.
  void touch(Operation& operation, Allocation& allocation, Access access, Range range);
  /// Frees an allocation, at a moment that comes after all that `clock` covers.
  void free(Allocation& allocation, const Label& by, const Clock& clock);
  /// Checks that the host has seen every use of a plan or module end before `call` destroys it.
  void destroy(const std::string& what, const Uses& uses, const char* call, const Clock& host);
  /// Reports an access that cannot be made at all.
  void refuse(const char* kind, const Label& by, Access access, std::uint64_t address, std::uint64_t size,
              const std::string& detail = {});

 private:
  AddressSpace& memory_;
  Findings& findings_;
};

}  // namespace sluice::sim

#pragma once

#include <map>
#include <mutex>
#include <unordered_map>

#include "code.hpp"
#include "syntax.hpp"

namespace sluice::sim::ptx {

struct FunctionSource {
  std::string_view name;
  bool is_kernel = false;
  std::vector<Declaration> parameters;
  std::vector<Declaration> results;
  unsigned max_threads = 0;
  std::size_t body = 0;  ///< Where its `{` is in the text; 0 if it is only declared.
};

/// What a name at the top of a module stands for.
struct Global {
  enum class Kind : std::uint8_t { function, variable, shared };
  Kind kind = Kind::function;
  std::size_t index = 0;
};

/// A module's text and top-level declarations, and the kernels decoded from it so far. The text may be
/// several separately compiled units, each of which starts with `.version`.
class Program {
 public:
  explicit Program(std::string text);

  [[nodiscard]] std::string_view text() const { return text_; }
  /// A name that is a view of the text means what it does in that unit. Any other is sought in all units.
  [[nodiscard]] const Global* find(std::string_view name) const;
  [[nodiscard]] const std::vector<FunctionSource>& functions() const { return functions_; }
  [[nodiscard]] const std::vector<Variable>& variables() const { return variables_; }
  [[nodiscard]] const Declaration& shared(std::size_t index) const { return shared_[index]; }

  void initialize(std::size_t variable, std::span<const std::uint64_t> addresses,
                  std::span<std::byte> bytes) const;
  const Executable& executable(std::size_t kernel);

 private:
  struct Initializer {
    Type type;
    std::size_t position = 0;  ///< In the text; 0 for none.
  };

  enum class Linkage : std::uint8_t { internal, external, weak, visible };
  using Names = std::unordered_map<std::string_view, Global>;

  /// What `name` stands for in the latest unit, which is `fresh` unless it has been declared before.
  Global declare(std::string_view name, Linkage linkage, Global fresh);
  void parse_function(Lexer& lexer, Linkage linkage);
  void parse_variable(Lexer& lexer, Linkage linkage);
  std::uint64_t parse_value(Lexer& lexer, const Type& type, std::span<const std::uint64_t> addresses) const;
  std::uint64_t parse_address(Lexer& lexer, std::span<const std::uint64_t> addresses) const;

  std::string text_;
  std::map<std::size_t, Names> units_{{0, {}}};  // By where they start in the text.
  Names shared_by_units_;
  std::vector<FunctionSource> functions_;
  std::vector<Variable> variables_;
  std::vector<Initializer> initializers_;
  std::vector<Declaration> shared_;
  std::mutex mutex_;
  std::map<std::size_t, Executable> executables_;
};

}  // namespace sluice::sim::ptx

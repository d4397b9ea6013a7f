#include "program.hpp"

#include <algorithm>
#include <bit>
#include <cstring>
#include <iterator>

#include "linker.hpp"

namespace sluice::sim::ptx {
namespace {

std::vector<Declaration> parse_parameters(Lexer& lexer) {
  std::vector<Declaration> parameters;
  if (!lexer.accept("(")) return parameters;
  while (!lexer.accept(")")) {
    if (!parameters.empty()) lexer.expect(",");
    parameters.push_back(parse_declaration(lexer));
  }
  return parameters;
}

unsigned parse_thread_count(Lexer& lexer) {
  std::size_t threads = parse_count(lexer);
  while (lexer.accept(",")) threads *= parse_count(lexer);
  return static_cast<unsigned>(threads);
}

// Puts `item` where an earlier declaration of its name is, or else at the end.
template <class T>
void place(std::vector<T>& items, std::size_t index, T item) {
  items.resize(std::max(items.size(), index + 1));
  items[index] = std::move(item);
}

}  // namespace

Program::Program(std::string text) : text_{std::move(text)} {
  Lexer lexer{text_};
  while (!lexer.peek().empty()) {
    Linkage linkage = Linkage::internal;
    if (lexer.accept(".extern")) linkage = Linkage::external;
    if (lexer.accept(".weak") || lexer.accept(".common")) linkage = Linkage::weak;
    if (lexer.accept(".visible")) linkage = Linkage::visible;
    const std::string_view word = lexer.peek();
    if (word == ".version") units_.try_emplace(lexer.position());
    if (word == ".entry" || word == ".func") {
      parse_function(lexer, linkage);
    } else if (word == ".global" || word == ".const" || word == ".shared") {
      parse_variable(lexer, linkage);
    } else if (word == ".version" || word == ".target" || word == ".address_size") {
      lexer.next();
      lexer.next();
      while (lexer.accept(",")) lexer.next();
    } else if (word == ".file") {
      lexer.skip_line();
    } else if (word == ".section") {
      while (lexer.peek() != "{") lexer.next();
      lexer.skip_block();
    } else if (word == ".pragma" || word == ".alias") {
      lexer.skip_statement();
    } else {
      lexer.fail("expected a declaration");
    }
  }
}

Global Program::declare(std::string_view name, Linkage linkage, Global fresh) {
  Names& unit = units_.rbegin()->second;
  if (const auto known = unit.find(name); known != unit.end()) return known->second;
  return unit[name] =
             linkage == Linkage::internal ? fresh : shared_by_units_.try_emplace(name, fresh).first->second;
}

void Program::parse_function(Lexer& lexer, Linkage linkage) {
  FunctionSource function;
  function.is_kernel = lexer.next() == ".entry";
  function.results = parse_parameters(lexer);
  function.name = lexer.next();
  function.parameters = parse_parameters(lexer);
  while (lexer.peek() != "{" && !lexer.accept(";")) {
    const std::string_view directive = lexer.next();
    if (directive == ".maxntid" || directive == ".reqntid") function.max_threads = parse_thread_count(lexer);
    if (directive == ".pragma") lexer.skip_statement();
  }
  if (lexer.peek() == "{") {
    function.body = lexer.position();
    lexer.skip_block();
  }
  const Global global = declare(function.name, linkage, {Global::Kind::function, functions_.size()});
  if (global.kind != Global::Kind::function) lexer.fail("a function has a variable's name");
  const bool defined = global.index < functions_.size() && functions_[global.index].body != 0;
  if (!defined || (function.body != 0 && linkage != Linkage::weak))
    place(functions_, global.index, std::move(function));
}

void Program::parse_variable(Lexer& lexer, Linkage linkage) {
  Declaration declaration = parse_declaration(lexer);
  const bool shared = declaration.space == ".shared";
  const Global fresh = shared ? Global{Global::Kind::shared, shared_.size()}
                              : Global{Global::Kind::variable, variables_.size()};
  const Global global = declare(declaration.name, linkage, fresh);
  if (global.kind != fresh.kind) lexer.fail("a name is declared twice");
  Initializer initializer{declaration.type};
  if (lexer.accept("=")) {
    initializer.position = lexer.position();
    const std::string_view values = lexer.skip_statement();
    if (declaration.size == 0)
      declaration.size = (1 + std::ranges::count(values, ',')) * declaration.type.size;
  } else {
    lexer.expect(";");
  }
  if (global.index != fresh.index && linkage == Linkage::external) return;
  if (shared) return place(shared_, global.index, declaration);
  place(initializers_, global.index, initializer);
  place(variables_, global.index,
        {std::string{declaration.name}, declaration.size, declaration.alignment,
         declaration.space == ".const", declaration.managed});
}

const Global* Program::find(std::string_view name) const {
  const std::size_t position =
      std::bit_cast<std::uintptr_t>(name.data()) - std::bit_cast<std::uintptr_t>(text_.data());
  const bool in_text = position < text_.size();
  for (auto unit = in_text ? std::prev(units_.upper_bound(position)) : units_.begin(); unit != units_.end();
       ++unit) {
    if (const auto found = unit->second.find(name); found != unit->second.end()) return &found->second;
    if (in_text) break;
  }
  return nullptr;
}

std::uint64_t Program::parse_address(Lexer& lexer, std::span<const std::uint64_t> addresses) const {
  const bool generic = lexer.accept("generic");
  if (generic) lexer.expect("(");
  const Global* global = find(lexer.peek());
  if (global == nullptr || global->kind == Global::Kind::shared) lexer.fail("expected a value");
  lexer.next();
  if (generic) lexer.expect(")");
  const std::uint64_t base =
      global->kind == Global::Kind::function ? function_window + global->index : addresses[global->index];
  if (!lexer.accept("+")) return base;
  const bool negative = lexer.accept("-");
  return base + literal_bits(lexer.next(), negative, {});
}

std::uint64_t Program::parse_value(Lexer& lexer, const Type& type,
                                   std::span<const std::uint64_t> addresses) const {
  const bool negative = lexer.accept("-");
  if (lexer.peek() < "0" || lexer.peek() >= ":") return parse_address(lexer, addresses);
  const std::uint64_t value = literal_bits(lexer.next(), negative, type);
  if (value == 0 || !lexer.accept("(")) return value;
  // `0xff00(name)` is one byte of an address, for a pointer in a packed struct.
  const std::uint64_t address = parse_address(lexer, addresses);
  lexer.expect(")");
  return (address & value) >> std::countr_zero(value);
}

void Program::initialize(std::size_t variable, std::span<const std::uint64_t> addresses,
                         std::span<std::byte> bytes) const {
  std::ranges::fill(bytes, std::byte{0});
  const auto& [type, position] = initializers_.at(variable);
  if (position == 0) return;
  for (Lexer lexer{text_, position}; lexer.peek() != ";";) {
    if (lexer.accept("{") || lexer.accept("}") || lexer.accept(",")) continue;
    const std::array<std::uint64_t, 2> value{parse_value(lexer, type, addresses), 0};
    if (bytes.size() < type.size) lexer.fail("a variable has too many values");
    std::memcpy(bytes.data(), value.data(), type.size);
    bytes = bytes.subspan(type.size);
  }
}

const Executable& Program::executable(std::size_t kernel) {
  const std::scoped_lock lock{mutex_};
  auto found = executables_.find(kernel);
  if (found == executables_.end()) found = executables_.emplace(kernel, Linker{*this}.link(kernel)).first;
  return found->second;
}

Module::Module(std::string text) : program_{std::make_unique<Program>(std::move(text))} {}

Module::~Module() = default;

std::vector<std::string> Module::kernel_names() const {
  std::vector<std::string> names;
  for (const FunctionSource& function : program_->functions()) {
    if (function.is_kernel) names.emplace_back(function.name);
  }
  return names;
}

const Kernel* Module::find_kernel(std::string_view name) const {
  const Global* global = program_->find(name);
  if (global == nullptr || global->kind != Global::Kind::function) return nullptr;
  return program_->functions()[global->index].is_kernel ? &program_->executable(global->index) : nullptr;
}

const std::vector<Variable>& Module::variables() const { return program_->variables(); }

void Module::initialize(std::size_t variable, std::span<const std::uint64_t> addresses,
                        std::span<std::byte> bytes) const {
  program_->initialize(variable, addresses, bytes);
}

}  // namespace sluice::sim::ptx

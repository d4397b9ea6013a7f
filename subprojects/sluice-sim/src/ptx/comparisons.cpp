// setp, set and slct.
#include <utility>

#include <fmt/core.h>

#include "lowering.hpp"
#include "operations.hpp"

namespace sluice::sim::ptx {
namespace {

unsigned take_relation(Statement& statement) {
  // Each name's place, counted from 1, is its set of outcomes.
  if (const auto found = statement.take_one(
          {"lt", "eq", "le", "gt", "ne", "ge", "num", "nan", "ltu", "equ", "leu", "gtu", "neu", "geu"})) {
    return *found + 1;
  }
  if (statement.take("lo")) return outcome::less;
  if (statement.take("ls")) return outcome::less | outcome::equal;
  if (statement.take("hi")) return outcome::greater;
  if (statement.take("hs")) return outcome::greater | outcome::equal;
  throw Error{"the comparison is unknown"};
}

class Comparison {
 public:
  Comparison(Decoder& decoder, Statement& statement, const Type& type)
      : decoder_{decoder},
        type_{type},
        modes_{statement},
        relation_{take_relation(statement)},
        a_{decoder.source(statement.operand(1), type)},
        b_{decoder.source(statement.operand(2), type)} {
    if (const auto found = statement.take_one({"and", "or", "xor"})) {
      combine_ = std::array{"and.pred", "or.pred", "xor.pred"}.at(*found);
      other_ = decoder.compute("mov.pred", {decoder.source(statement.operand(3))});
    }
  }

  /// The second result is for the upper halves of a packed type, and otherwise the opposite.
  Slot emit(Slot result, bool second) {
    const unsigned part = second && type_.packed ? 1 : 0;
    const unsigned relation = second && !type_.packed ? ~relation_ : relation_;
    decoder_.assign(result, fmt::format("compare.{}", type_.is_half() ? "f64" : type_.name),
                    {modes_.read(decoder_, a_, type_, part), modes_.read(decoder_, b_, type_, part),
                     decoder_.constant(relation)});
    if (!combine_.empty()) decoder_.assign(result, combine_, {result, other_});
    return result;
  }

 private:
  Decoder& decoder_;
  Type type_;
  FloatModes modes_;
  unsigned relation_;
  Slot a_, b_, other_;
  std::string_view combine_;
};

void lower_set_predicate(Decoder& decoder, Statement& statement) {
  const auto [first, second] = target_pair(decoder, statement.operand(0));
  Comparison comparison{decoder, statement, statement.type()};
  comparison.emit(first, false);
  if (second != sink) comparison.emit(second, true);
}

std::uint64_t truth_value(const Type& type) {
  if (type.kind == Type::Kind::half) return 0x3c00;
  if (type.kind == Type::Kind::bfloat) return 0x3f80;
  return type.kind == Type::Kind::floating ? 0x3f800000 : 0xffffffff;
}

void lower_set(Decoder& decoder, Statement& statement) {
  const Slot result = decoder.target(statement.operand(0));
  Comparison comparison{decoder, statement, statement.type(1)};
  const auto value = [&](bool second) {
    return decoder.compute("selp.b32", {decoder.constant(truth_value(statement.type(0))), decoder.constant(0),
                                        comparison.emit(decoder.scratch(), second)});
  };
  if (statement.type(1).packed) {
    decoder.assign(result, "bfi.b32",
                   {value(true), value(false), decoder.constant(16), decoder.constant(16)});
  } else {
    decoder.assign(result, "mov.b32", {value(false)});
  }
}

void lower_select_by_sign(Decoder& decoder, Statement& statement) {
  const Type& type = statement.type(1);
  const Slot sign = FloatModes{statement}.read(decoder, decoder.source(statement.operand(3), type), type);
  const Slot first =
      decoder.compute(fmt::format("compare.{}", type.name),
                      {sign, decoder.constant(0), decoder.constant(outcome::greater | outcome::equal)});
  decoder.assign(decoder.target(statement.operand(0)), "selp.b64",
                 {decoder.source(statement.operand(1), statement.type()),
                  decoder.source(statement.operand(2), statement.type()), first});
}

}  // namespace

std::pair<Slot, Slot> target_pair(Decoder& decoder, const Operand& operand) {
  if (operand.kind != Operand::Kind::pair) return {decoder.target(operand), sink};
  return {decoder.target(operand.items[0]), decoder.target(operand.items[1])};
}

void add_comparisons(Lowerings& lowerings) {
  lowerings["setp"] = lower_set_predicate;
  lowerings["set"] = lower_set;
  lowerings["slct"] = lower_select_by_sign;
}

}  // namespace sluice::sim::ptx

//===- Comparison.cpp - Comparing and selecting ---------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Numerics/Half.h"
#include "Support/Bits.h"

#include <cfloat>

namespace fuse::sim {
namespace {

/// A comparison is the set of outcomes for which it holds.
enum Outcome : unsigned { Less = 1, Equal = 2, Greater = 4, Unordered = 8 };

/// Compares two rows. For a packed type, it compares the halves at `shift`.
struct Comparison {
  LaneMask (*compareRows)(const Comparison &, RegisterFile, unsigned shift);
  unsigned outcomes;
  FloatRules rules;
  Register a, b;

  LaneMask operator()(RegisterFile file, unsigned shift = 0) const {
    return compareRows(*this, file, shift);
  }
};

/// The optional `.and`, `.or` or `.xor` with a further predicate.
struct Combination {
  enum Op { And, Or, Xor } op;
  Register other;

  LaneMask operator()(RegisterFile file, LaneMask value) const {
    LaneMask mask = file.predicate(other);
    return op == And ? value & mask : op == Or ? value | mask : value ^ mask;
  }
};

} // namespace

template <typename T>
static auto readLane(const Comparison &comparison, RegisterFile file,
                     Register reg, unsigned lane, unsigned shift) {
  if constexpr (std::is_integral_v<T>)
    return file.get<T>(reg, lane);
  else if constexpr (std::is_floating_point_v<T>)
    return comparison.rules.input(file.get<T>(reg, lane));
  else
    return comparison.rules.input(
        T::widen(file.get<uint32_t>(reg, lane) >> shift));
}

template <typename T>
static LaneMask compareRows(const Comparison &comparison, RegisterFile file,
                            unsigned shift) {
  LaneMask atMost = 0, atLeast = 0;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    auto a = readLane<T>(comparison, file, comparison.a, lane, shift);
    auto b = readLane<T>(comparison, file, comparison.b, lane, shift);
    atMost |= laneBits[lane] & -LaneMask(a <= b);
    atLeast |= laneBits[lane] & -LaneMask(a >= b);
  }
  auto where = [&](Outcome outcome, LaneMask lanes) {
    return comparison.outcomes & outcome ? lanes : 0;
  };
  return where(Less, atMost & ~atLeast) | where(Equal, atMost & atLeast) |
         where(Greater, atLeast & ~atMost) |
         where(Unordered, ~(atMost | atLeast));
}

static unsigned expectOutcomes(Decoder &d, Type type) {
  constexpr unsigned orderings[] = {Less, Less | Equal, Greater,
                                    Greater | Equal};
  if (type.kind == Type::Unsigned)
    if (auto index = d.acceptOneOf({"lo", "ls", "hi", "hs"}))
      return orderings[*index];
  if (type.kind == Type::Bits)
    return d.expectOneOf({"eq", "ne"}) ? Less | Greater : Equal;
  // In these lists, a name's position plus one is its set of outcomes.
  if (!type.isFloat())
    return 1 + d.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge"});
  return 1 + d.expectOneOf({"lt", "eq", "le", "gt", "ne", "ge", "num", "nan",
                            "ltu", "equ", "leu", "gtu", "neu", "geu"});
}

static Type comparedType(Decoder &d) {
  Type type = d.type({b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64,
                      f16, f16x2, bf16, bf16x2});
  if (type.kind == Type::BFloat)
    d.requireChip(90);
  return type;
}

static Comparison takeComparison(Decoder &d, Type type) {
  Comparison comparison{nullptr, expectOutcomes(d, type),
                        type.isFloat() ? acceptFlush(d, type) : FloatRules(),
                        d.input(type), d.input(type)};
  auto choose = [&]<typename T>(T) { comparison.compareRows = compareRows<T>; };
  if (type.kind == Type::BFloat)
    choose(BFloat16());
  else if (type.element() == f16)
    choose(Float16());
  else if (type.isFloat())
    withFloat(type, choose);
  else
    withInteger(type, choose);
  return comparison;
}

static Combination takeCombination(Decoder &d) {
  if (std::optional<unsigned> op = d.acceptOneOf({"and", "or", "xor"}))
    return {Combination::Op(*op), d.input(pred)};
  return {Combination::And, d.constant(1, pred)};
}

static void decodeSetPredicate(Decoder &d) {
  Type type = comparedType(d);
  auto [first, second] = d.resultAndPredicate(pred);
  Comparison compare = takeComparison(d, type);
  Combination combine = takeCombination(d);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    LaneMask holds = compare(file);
    LaneMask other =
        combine(file, type.count == 2 ? compare(file, 16) : ~holds);
    file.setPredicate(first, combine(file, holds), lanes);
    file.setPredicate(second, other, lanes);
  });
}

static void decodeSet(Decoder &d) {
  Type resultType = d.type({u16, s16, u32, s32, f32, f16, f16x2, bf16, bf16x2});
  if (resultType.kind == Type::BFloat)
    d.requireChip(90);
  Type type = comparedType(d);
  Register result = d.result(resultType);
  Comparison compare = takeComparison(d, type);
  Combination combine = takeCombination(d);
  uint32_t truth =
      resultType.isFloat()
          ? FloatFormat(resultType).encode(1.0, Rounding::NearestEven)
          : lowBits(32 / type.count);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    LaneMask low = combine(file, compare(file));
    LaneMask high = type.count == 2 ? combine(file, compare(file, 16)) : 0;
    file.setEach(result, lanes, [=](unsigned lane) {
      return (low & laneBits[lane] ? truth : 0) |
             (high & laneBits[lane] ? truth << 16 : 0);
    });
  });
}

static Type selectedType(Decoder &d) {
  return d.type({b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64});
}

static void selectRows(RegisterFile file, LaneMask lanes, LaneMask condition,
                       Register result, Register a, Register b) {
  // Each lane is written once, so the result may be one of the inputs.
  auto move = [&](Register source, LaneMask taken) {
    if (!taken)
      return;
    file.setRow(result, file.row(source), taken);
    if (result.isWide())
      file.setRow(result.high(), file.row(source.high()), taken);
  };
  move(a, lanes & condition);
  move(b, lanes & ~condition);
}

static void decodeSelect(Decoder &d) {
  Type type = selectedType(d);
  Register result = d.result(type), a = d.input(type), b = d.input(type);
  Register condition = d.input(pred);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    selectRows(file, lanes, file.predicate(condition), result, a, b);
  });
}

static void decodeSelectBySign(Decoder &d) {
  Type type = selectedType(d), signType = d.type({s32, f32});
  Register result = d.result(type), a = d.input(type), b = d.input(type);
  Comparison isNotNegative{signType == f32 ? compareRows<float>
                                           : compareRows<int32_t>,
                           Greater | Equal, acceptFlush(d, signType),
                           d.input(signType), d.constant(0, signType)};
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    selectRows(file, lanes, isNotNegative(file), result, a, b);
  });
}

static void decodeTest(Decoder &d) {
  unsigned property = d.expectOneOf(
      {"finite", "infinite", "number", "notanumber", "normal", "subnormal"});
  withFloat(d.type({f32, f64}), [&]<typename T>(T) {
    lanewise(d, [=](T a) -> bool {
      // PTX counts zero as normal.
      bool isSubnormal = std::fpclassify(a) == FP_SUBNORMAL;
      bool answers[] = {std::isfinite(a),
                        std::isinf(a),
                        !std::isnan(a),
                        std::isnan(a),
                        std::isfinite(a) && !isSubnormal,
                        isSubnormal};
      return answers[property];
    });
  });
}

std::span<const Opcode> comparisonOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"setp", decodeSetPredicate}, {"set", decodeSet},
      {"selp", decodeSelect},       {"slct", decodeSelectBySign},
      {"testp", decodeTest},
  };
  return opcodes;
}

} // namespace fuse::sim

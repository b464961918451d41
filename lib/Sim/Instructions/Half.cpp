//===- Half.cpp - Arithmetic in f16 and bf16, single and packed -----------===//
//
// Operations compute in f32, which has more than twice the precision of either
// format, so that rounding a sum or a product twice does no harm.
//
//===----------------------------------------------------------------------===//

#include "Numerics/Half.h"
#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Numerics/Approximate.h"

#include <functional>

namespace fuse::sim {

static Type halfType(Decoder &d) { return d.type({f16, f16x2, bf16, bf16x2}); }

/// Applies \p operation to both halves of each register. For a scalar type, the
/// upper halves are junk and so is their result.
template <typename Format, typename Operation, typename... Registers>
static void emitForFormat(Decoder &d, FloatRules rules, Operation operation,
                          Register result, Registers... inputs) {
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    file.setEach(result, lanes, [=](unsigned lane) {
      auto half = [=](unsigned shift) {
        return Format::narrow(rules.result(operation(rules.input(
            Format::widen(file.get<uint32_t>(inputs, lane) >> shift))...)));
      };
      return half(0) | half(16) << 16;
    });
  });
}

template <unsigned Arity, typename Operation>
static void halfwise(Decoder &d, Type type, FloatRules rules,
                     Operation operation) {
  Register result = d.result(type);
  std::array<Register, Arity> inputs;
  for (Register &input : inputs)
    input = d.input({Type::Bits, uint8_t(type.bits())});
  std::apply(
      [&](auto... registers) {
        if (type.kind == Type::BFloat)
          emitForFormat<BFloat16>(d, rules, operation, result, registers...);
        else
          emitForFormat<Float16>(d, rules, operation, result, registers...);
      },
      inputs);
}

/// Only f16 has `.ftz` and `.sat`.
static FloatRules acceptRules(Decoder &d, Type type) {
  return type.kind == Type::BFloat ? FloatRules()
                                   : acceptFlushAndSaturate(d, type);
}

template <typename Operation>
static void decodeArithmetic(Decoder &d) {
  Type type = halfType(d);
  if (type.kind == Type::BFloat)
    d.requireChip(90);
  d.accept("rn");
  halfwise<2>(d, type, acceptRules(d, type), Operation());
}

/// Rounds `a * b + c` to odd: an inexact result keeps a set last bit, so that
/// it cannot be taken for a tie when it is narrowed.
static float fuseRoundingToOdd(float a, float b, float c) {
  double product = double(a) * b, sum = product + c;
  double addend = sum - product;
  double lost = (product - (sum - addend)) + (c - addend);
  auto rounded = float(sum);
  double error = (sum - rounded) + lost;
  auto bits = std::bit_cast<uint32_t>(rounded);
  bool isInexact = std::abs(error) > 0;
  bool isTooLarge = isInexact & ((error < 0) != std::signbit(rounded));
  return std::bit_cast<float>((bits - isTooLarge) | isInexact);
}

static void decodeFusedMultiplyAdd(Decoder &d) {
  Type type = halfType(d);
  d.expect("rn");
  FloatRules rules = acceptRules(d, type);
  rules.clampsBelow |= d.accept("relu");
  halfwise<3>(d, type, rules, [](float a, float b, float c) {
    return fuseRoundingToOdd(a, b, c);
  });
}

static void decodeSign(Decoder &d) {
  bool negates = d.mnemonic() == "neg";
  Type type = halfType(d);
  halfwise<1>(d, type, acceptFlush(d, type),
              [=](float a) { return negates ? -a : std::abs(a); });
}

static void decodeExtremum(Decoder &d) {
  Type type = halfType(d);
  halfwise<2>(d, type, acceptFlush(d, type), acceptExtremum(d));
}

static void decodeApproximate(Decoder &d) {
  bool isExp = d.mnemonic() == "ex2";
  d.expect("approx");
  Type type = halfType(d);
  bool isBFloat = type.kind == Type::BFloat;
  if (isBFloat)
    d.requireChip(90);
  auto function = isExp ? approximate::exp2ForHalf : approximate::tanhForHalf;
  halfwise<1>(d, type, isExp && isBFloat ? acceptFlush(d, type) : FloatRules(),
              [=](float a) { return function(a, isBFloat); });
}

std::span<const Opcode> halfOpcodes() {
  constexpr Opcode::Domain domain = Opcode::Halves;
  static constexpr Opcode opcodes[] = {
      {"add", decodeArithmetic<std::plus<>>, domain},
      {"sub", decodeArithmetic<std::minus<>>, domain},
      {"mul", decodeArithmetic<std::multiplies<>>, domain},
      {"fma", decodeFusedMultiplyAdd, domain},
      {"abs", decodeSign, domain},
      {"neg", decodeSign, domain},
      {"min", decodeExtremum, domain},
      {"max", decodeExtremum, domain},
      {"ex2", decodeApproximate, domain},
      {"tanh", decodeApproximate, domain},
  };
  return opcodes;
}

} // namespace fuse::sim

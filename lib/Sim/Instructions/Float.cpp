//===- Float.cpp - Arithmetic in f32 and f64 ------------------------------===//
//
// The host's IEEE arithmetic does the work. An instruction without a rounding
// modifier rounds to nearest and is never contracted with its neighbour.
//
//===----------------------------------------------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Numerics/Approximate.h"

#include <cfenv>
#include <functional>

namespace fuse::sim {

/// Makes the action just emitted run in another rounding mode. The compiler
/// cannot move arithmetic out of the virtual call between the mode switches.
static void applyRounding(Decoder &d, std::optional<Rounding> rounding) {
  struct Rounded final : Action {
    void run(Warp &warp, RegisterFile file, LaneMask lanes) const override {
      std::fesetround(mode);
      inner->run(warp, file, lanes);
      std::fesetround(FE_TONEAREST);
    }
    std::unique_ptr<Action> inner;
    int mode = FE_TONEAREST;
  };
  if (!rounding || rounding == Rounding::NearestEven)
    return;
  constexpr int modes[] = {FE_TONEAREST, FE_TOWARDZERO, FE_DOWNWARD, FE_UPWARD};
  auto rounded = std::make_unique<Rounded>();
  rounded->inner = std::move(d.instruction.action);
  rounded->mode = modes[unsigned(*rounding)];
  d.instruction.action = std::move(rounded);
}

static Rounding expectRounding(Decoder &d) {
  if (std::optional<Rounding> rounding = acceptRounding(d))
    return *rounding;
  d.reject("a rounding modifier is missing");
}

/// Emits a binary operation, which for f32x2 acts on both rows of a register.
template <typename Operation>
static void emitBinary(Decoder &d, Type type, FloatRules rules,
                       Operation operation) {
  auto apply = [=]<typename T>(T a, T b) {
    return rules.result(operation(rules.input(a), rules.input(b)));
  };
  if (type != f32x2)
    return withFloat(type, [&]<typename T>(T) {
      lanewise(d, [=](T a, T b) { return apply(a, b); });
    });
  d.requireChip(100);
  using Pair = std::array<float, 2>;
  lanewise(d, [=](Pair a, Pair b) {
    return Pair{apply(a[0], b[0]), apply(a[1], b[1])};
  });
}

template <typename Operation>
static void decodeArithmetic(Decoder &d) {
  Type type = d.type({f32, f64, f32x2});
  emitBinary(d, type, acceptFlushAndSaturate(d, type), Operation());
  applyRounding(d, acceptRounding(d));
}

static void decodeFusedMultiplyAdd(Decoder &d) {
  Type type = d.type({f32, f64, f32x2});
  if (type == f32x2)
    d.requireChip(100);
  FloatRules rules = acceptFlushAndSaturate(d, type);
  auto fuse = [=]<typename T>(T a, T b, T c) {
    return rules.result(
        std::fma(rules.input(a), rules.input(b), rules.input(c)));
  };
  using Pair = std::array<float, 2>;
  if (type == f32x2)
    lanewise(d, [=](Pair a, Pair b, Pair c) {
      return Pair{fuse(a[0], b[0], c[0]), fuse(a[1], b[1], c[1])};
    });
  else
    withFloat(type, [&]<typename T>(T) {
      lanewise(d, [=](T a, T b, T c) { return fuse(a, b, c); });
    });
  applyRounding(d, expectRounding(d));
}

[[gnu::always_inline]] static inline approximate::Row
readRow(RegisterFile file, Register reg, FloatRules rules) {
  approximate::Row row;
  for (unsigned lane = 0; lane < warpSize; ++lane)
    row[lane] = rules.input(file.get<float>(reg, lane));
  return row;
}

static void decodeDivide(Decoder &d) {
  Type type = d.type({f32, f64});
  FloatRules rules = acceptFlush(d, type);
  auto speed = type == f32 ? d.acceptOneOf({"full", "approx"}) : std::nullopt;
  if (!speed) {
    emitBinary(d, type, rules, std::divides<>());
    return applyRounding(d, expectRounding(d));
  }
  Register result = d.result(f32), a = d.input(f32), b = d.input(f32);
  d.emitPure(
      [=, byReciprocal = *speed == 1](RegisterFile file, LaneMask lanes) {
        approximate::Row row = readRow(file, a, rules);
        approximate::divide(row, readRow(file, b, rules), byReciprocal);
        file.setEach(result, lanes,
                     [&](unsigned lane) { return rules.result(row[lane]); });
      });
}

template <typename T>
static void emitUnary(Decoder &d, FloatRules rules, T (*function)(T)) {
  lanewise(d, [=](T a) { return rules.result(function(rules.input(a))); });
}

static void emitApproximate(Decoder &d, void (*function)(approximate::Row &)) {
  FloatRules rules = acceptFlush(d, d.type({f32}));
  Register result = d.result(f32), input = d.input(f32);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    approximate::Row row = readRow(file, input, rules);
    function(row);
    file.setEach(result, lanes,
                 [&](unsigned lane) { return rules.result(row[lane]); });
  });
}

template <void (*Function)(approximate::Row &)>
static void decodeApproximate(Decoder &d) {
  d.expect("approx");
  emitApproximate(d, Function);
}

/// `rcp` and `sqrt` without `.approx`.
template <typename Operation>
static void emitExactUnary(Decoder &d, Operation operation) {
  Type type = d.type({f32, f64});
  withFloat(type, [&]<typename T>(T) {
    emitUnary<T>(d, acceptFlush(d, type), operation);
  });
  applyRounding(d, expectRounding(d));
}

static void decodeReciprocal(Decoder &d) {
  if (!d.accept("approx"))
    return emitExactUnary(d, [](auto a) { return 1 / a; });
  if (d.peekType() == f32)
    return emitApproximate(d, approximate::reciprocal);
  d.type({f64});
  d.expect("ftz");
  emitUnary(d, {}, approximate::coarseReciprocal);
}

static void decodeSquareRoot(Decoder &d) {
  if (d.accept("approx"))
    return emitApproximate(d, approximate::sqrt);
  emitExactUnary(d, [](auto a) { return std::sqrt(a); });
}

static void decodeReciprocalSquareRoot(Decoder &d) {
  d.expect("approx");
  if (d.peekType() == f32)
    return emitApproximate(d, approximate::reciprocalSqrt);
  d.type({f64});
  if (d.accept("ftz"))
    emitUnary(d, {}, approximate::coarseReciprocalSqrt);
  else
    emitUnary<double>(d, {}, [](double a) { return 1 / std::sqrt(a); });
}

static void decodeSign(Decoder &d) {
  bool negates = d.mnemonic() == "neg";
  Type type = d.type({f32, f64});
  FloatRules rules = acceptFlush(d, type);
  withFloat(type, [&]<typename T>(T) {
    lanewise(d, [=](T a) { return rules.input(negates ? -a : std::abs(a)); });
  });
}

static void decodeCopySign(Decoder &d) {
  withFloat(d.type({f32, f64}), [&]<typename T>(T) {
    lanewise(
        d, [](T sign, T magnitude) { return std::copysign(magnitude, sign); });
  });
}

static void decodeExtremum(Decoder &d) {
  Type type = d.type({f32, f64});
  FloatRules rules = acceptFlush(d, type);
  Extremum choose = acceptExtremum(d);
  Register result = d.result(type), x = d.input(type), y = d.input(type);
  if (type == f32 && d.hasOperand()) {
    d.requireChip(100);
    auto function = [=](float a, float b, float c) {
      return rules.result(choose(choose(a, b), c));
    };
    return lanewise(d, function, result, x, y, d.input(type));
  }
  withFloat(type, [&]<typename T>(T) {
    lanewise(
        d, [=](T a, T b) { return rules.result(choose(a, b)); }, result, x, y);
  });
}

std::span<const Opcode> floatOpcodes() {
  constexpr Opcode::Domain domain = Opcode::Floats;
  static constexpr Opcode opcodes[] = {
      {"add", decodeArithmetic<std::plus<>>, domain},
      {"sub", decodeArithmetic<std::minus<>>, domain},
      {"mul", decodeArithmetic<std::multiplies<>>, domain},
      {"fma", decodeFusedMultiplyAdd, domain},
      {"mad", decodeFusedMultiplyAdd, domain},
      {"div", decodeDivide, domain},
      {"rcp", decodeReciprocal, domain},
      {"sqrt", decodeSquareRoot, domain},
      {"rsqrt", decodeReciprocalSquareRoot, domain},
      {"ex2", decodeApproximate<approximate::exp2>, domain},
      {"lg2", decodeApproximate<approximate::log2>, domain},
      {"sin", decodeApproximate<approximate::sin>, domain},
      {"cos", decodeApproximate<approximate::cos>, domain},
      {"tanh", decodeApproximate<approximate::tanh>, domain},
      {"abs", decodeSign, domain},
      {"neg", decodeSign, domain},
      {"copysign", decodeCopySign, domain},
      {"min", decodeExtremum, domain},
      {"max", decodeExtremum, domain},
  };
  return opcodes;
}

} // namespace fuse::sim

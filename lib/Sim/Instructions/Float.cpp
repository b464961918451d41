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
#include "Support/HostDispatch.h"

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

/// Without the host's FMA instruction, std::fma is a call for each lane.
FUSE_SIM_HOST_DISPATCH static void fuseRows(RegisterFile file, LaneMask lanes,
                                            FloatRules rules, Register result,
                                            Register a, Register b,
                                            Register c) {
  file.setEach(result, lanes, [=](unsigned lane) {
    auto read = [&](Register reg) {
      return rules.input(file.get<float>(reg, lane));
    };
    return rules.result(std::fma(read(a), read(b), read(c)));
  });
}

static void decodeFusedMultiplyAdd(Decoder &d) {
  Type type = d.type({f32, f64, f32x2});
  if (type == f32x2)
    d.requireChip(100);
  FloatRules rules = acceptFlushAndSaturate(d, type);
  if (type == f64) {
    lanewise(d, [](double a, double b, double c) { return std::fma(a, b, c); });
  } else {
    Register result = d.result(type), a = d.input(type), b = d.input(type),
             c = d.input(type);
    d.emitPure([=](RegisterFile file, LaneMask lanes) {
      fuseRows(file, lanes, rules, result, a, b, c);
      if (type == f32x2)
        fuseRows(file, lanes, rules, result.high(), a.high(), b.high(),
                 c.high());
    });
  }
  applyRounding(d, expectRounding(d));
}

static void decodeDivide(Decoder &d) {
  Type type = d.type({f32, f64});
  FloatRules rules = acceptFlush(d, type);
  auto speed = type == f32 ? d.acceptOneOf({"full", "approx"}) : std::nullopt;
  if (!speed) {
    emitBinary(d, type, rules, std::divides<>());
    return applyRounding(d, expectRounding(d));
  }
  auto divide = *speed ? approximate::divideByReciprocal : approximate::divide;
  lanewise(d, [=](float a, float b) {
    return rules.result(divide(rules.input(a), rules.input(b)));
  });
}

template <typename T>
static void emitUnary(Decoder &d, FloatRules rules, T (*function)(T)) {
  lanewise(d, [=](T a) { return rules.result(function(rules.input(a))); });
}

template <float (*Function)(float)>
static void decodeApproximate(Decoder &d) {
  d.expect("approx");
  emitUnary(d, acceptFlush(d, d.type({f32})), Function);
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
  if (d.type({f32, f64}) == f32)
    return emitUnary(d, acceptFlush(d, f32), approximate::reciprocal);
  d.expect("ftz");
  emitUnary(d, {}, approximate::coarseReciprocal);
}

static void decodeSquareRoot(Decoder &d) {
  if (d.accept("approx"))
    return emitUnary(d, acceptFlush(d, d.type({f32})), approximate::sqrt);
  emitExactUnary(d, [](auto a) { return std::sqrt(a); });
}

static void decodeReciprocalSquareRoot(Decoder &d) {
  d.expect("approx");
  if (d.type({f32, f64}) == f32)
    emitUnary(d, acceptFlush(d, f32), approximate::reciprocalSqrt);
  else if (d.accept("ftz"))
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

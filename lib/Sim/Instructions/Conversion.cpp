//===- Conversion.cpp - cvt -----------------------------------------------===//
//
// Any conversion that involves a float can take one general route, a lane at a
// time. The few that kernels execute all the time have vectorised forms too.
//
//===----------------------------------------------------------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Instructions/Modifiers.h"
#include "Numerics/Half.h"
#include "Support/Bits.h"

namespace fuse::sim {
namespace {

/// Converts the bits of one element, where at least one side is a float.
struct Conversion {
  Type to, from;
  Rounding rounding = Rounding::NearestEven;
  bool isIntegral = false;
  bool flushes = false, saturates = false, rectifies = false,
       staysFinite = false;

  bool isPlain() const {
    return rounding == Rounding::NearestEven && !isIntegral && !flushes &&
           !saturates && !rectifies && !staysFinite;
  }
  uint64_t operator()(uint64_t bits) const;

private:
  uint64_t toInteger(double value) const;
  uint64_t clamp(uint64_t bits) const;
};

} // namespace

static __int128_t extendInteger(uint64_t bits, Type type) {
  return type.isSigned() ? __int128_t(signExtend(bits, type.bits()))
                         : __int128_t(bits & lowBits(type.bits()));
}

static uint64_t saturateInteger(__int128_t value, Type type) {
  __int128_t most = lowBits(type.bits() - type.isSigned());
  return std::clamp<__int128_t>(value, type.isSigned() ? -most - 1 : 0, most);
}

uint64_t Conversion::toInteger(double value) const {
  if (!std::isnan(value))
    return saturateInteger(__int128_t(std::clamp(value, -0x1p64, 0x1p64)), to);
  if (from != f64 && to.bits() != 64)
    return 0;
  return extendInteger(uint64_t(1) << (to.bits() - 1), to);
}

uint64_t Conversion::clamp(uint64_t bits) const {
  FloatFormat format(to);
  if (flushes && to == f32)
    bits = format.flush(bits);
  if (staysFinite)
    bits = format.saturate(bits);
  if (!saturates && !rectifies)
    return bits;
  FloatRules rules{0, /*clampsBelow=*/true, /*clampsAbove=*/saturates};
  return format.encode(rules.result(format.decode(bits)), rounding);
}

uint64_t Conversion::operator()(uint64_t bits) const {
  if (!from.isFloat()) {
    __int128_t value = extendInteger(bits, from);
    return clamp(FloatFormat(to).encode(value < 0, value < 0 ? -value : value,
                                        0, rounding));
  }
  FloatFormat source(from);
  double value =
      source.decode(flushes && from == f32 ? source.flush(bits) : bits);
  if (isIntegral)
    value = roundToIntegral(value, rounding);
  return to.isFloat() ? clamp(FloatFormat(to).encode(value, rounding))
                      : toInteger(value);
}

static void emitBetweenIntegers(Decoder &d, Type to, Type from) {
  Register result = d.result(to, Decoder::Fit::OrWider);
  Register input = d.input(from, Decoder::Fit::OrWider);
  if (d.accept("sat"))
    return d.emitPure([=](RegisterFile file, LaneMask lanes) {
      for (unsigned lane : EachLane(lanes))
        file.setBits(result, lane,
                     saturateInteger(
                         extendInteger(file.getBits(input, lane), from), to));
    });
  // A register that is wider than the result's type gets it extended.
  uint64_t kept = lowBits(to.bits());
  uint64_t sign = to.isSigned() ? kept / 2 + 1 : 0;
  auto emit = [&]<typename T>(T) {
    lanewise(
        d,
        [=](T a) -> uint64_t { return ((uint64_t(a) & kept) ^ sign) - sign; },
        result, input);
  };
  if (from.isSigned())
    withWidthOf<int8_t, int16_t, int32_t, int64_t>(from, emit);
  else
    withWidthOf<uint8_t, uint16_t, uint32_t, uint64_t>(from, emit);
}

/// `cvt.pack.sat`.
static void emitPack(Decoder &d) {
  d.expect("sat");
  Type to = d.type({u16, s16, u8, s8, u4, s4, u2, s2});
  d.type({s32});
  Register result = d.result(b32), x = d.input(s32), y = d.input(s32);
  Register z = to.bits() < 16 ? d.input(d.type({b32})) : d.constant(0, b32);
  auto function = [=](int32_t high, int32_t low, uint32_t rest) -> uint32_t {
    uint64_t packed = rest;
    for (int32_t value : {high, low})
      packed = packed << to.bits() |
               (saturateInteger(value, to) & lowBits(to.bits()));
    return packed;
  };
  lanewise(d, function, result, x, y, z);
}

static bool isFloat8(Type type) {
  return type.isFloat() && type.elementBits == 8;
}

static Conversion takeModifiers(Decoder &d, Type to, Type from) {
  Conversion conversion{to.element(), from.element()};
  auto integral = d.acceptOneOf({"rni", "rzi", "rmi", "rpi"});
  auto fractional =
      to == tf32 && d.accept("rna") ? Rounding::NearestAway : acceptRounding(d);
  bool loses =
      !from.isFloat() || to.elementBits < from.elementBits || to == tf32;
  if (to.isFloat() ? loses && !fractional : !integral)
    d.reject("a rounding modifier is missing");
  if (integral && (fractional || (to.isFloat() && to != from)))
    d.reject("this conversion cannot round to an integer");
  conversion.isIntegral = integral.has_value();
  conversion.rounding = integral ? Rounding(*integral)
                                 : fractional.value_or(Rounding::NearestEven);
  conversion.flushes = d.accept("ftz");
  conversion.saturates = d.accept("sat");
  conversion.rectifies = d.accept("relu");
  conversion.staysFinite = d.accept("satfinite");
  if (isFloat8(to) && !conversion.staysFinite)
    d.reject("expected .satfinite");
  return conversion;
}

static void checkChip(Decoder &d, const Conversion &conversion) {
  Type to = conversion.to, from = conversion.from;
  if (isFloat8(to) || isFloat8(from))
    d.requireChip(89);
  if ((to == bf16 && from != f32) ||
      (from == bf16 && (to != f32 || conversion.flushes)))
    d.requireChip(90);
  if (to == tf32 && conversion.rounding != Rounding::NearestAway)
    d.requireChip(conversion.staysFinite ? 100 : 90);
}

template <typename Format>
static void emitHalfConversion(Decoder &d, bool widens, Register result,
                               Register high, Register low) {
  if (widens)
    return lanewise(
        d, [](uint32_t a) { return FloatRules().result(Format::widen(a)); },
        result, low);
  lanewise(
      d,
      [](float a, float b) {
        return Format::narrow(a) << 16 | Format::narrow(b);
      },
      result, high, low);
}

/// Returns false if there is no vectorised form of \p conversion.
static bool emitCommon(Decoder &d, Conversion conversion, Register result,
                       Register high, Register low) {
  Type to = conversion.to, from = conversion.from;
  auto emit = [&](auto function) { lanewise(d, function, result, low); };
  if (to == f32 && from == f32 && !conversion.isIntegral &&
      !conversion.rectifies && !conversion.staysFinite) {
    FloatRules rules{conversion.flushes ? BFloat16::leastNormal : 0,
                     conversion.saturates, conversion.saturates};
    emit([=](float a) { return rules.result(a); });
    return true;
  }
  if (!conversion.isPlain() || result.isWide())
    return false;
  Type other = to == f32 ? from : from == f32 ? to : Type();
  if (other == f16)
    emitHalfConversion<Float16>(d, to == f32, result, high, low);
  else if (other == bf16)
    emitHalfConversion<BFloat16>(d, to == f32, result, high, low);
  else if (to == f32 &&
           (from == s16 || from == u16 || from == s32 || from == u32))
    withInteger(from,
                [&]<typename T>(T) { emit([](T a) { return float(a); }); });
  else
    return false;
  return true;
}

static void emitWithFloats(Decoder &d, Type to, Type from) {
  if (to.count < from.count || (to.count > from.count && from != f32))
    d.reject("these types do not convert");
  Conversion convert = takeModifiers(d, to, from);
  checkChip(d, convert);
  Register result = d.result(to, Decoder::Fit::OrWider);
  Register high = d.input(from, Decoder::Fit::OrWider);
  Register low = to.count > from.count ? d.input(from) : high;
  if (emitCommon(d, convert, result, high, low))
    return;
  unsigned highShift = from.bits() - from.elementBits;
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      uint64_t bits = convert(file.getBits(low, lane));
      if (to.count == 2)
        bits |= convert(file.getBits(high, lane) >> highShift)
                << to.elementBits;
      file.setBits(result, lane, bits);
    }
  });
}

static void decodeConvert(Decoder &d) {
  if (d.accept("pack"))
    return emitPack(d);
  Type to = d.type({u8, u16, u32, u64, s8, s16, s32, s64, f16, bf16, tf32, f32,
                    f64, f16x2, bf16x2, e4m3x2, e5m2x2});
  Type from = d.type({u8, u16, u32, u64, s8, s16, s32, s64, f16, bf16, f32, f64,
                      f16x2, e4m3x2, e5m2x2});
  if (to.isFloat() || from.isFloat())
    emitWithFloats(d, to, from);
  else
    emitBetweenIntegers(d, to, from);
}

std::span<const Opcode> conversionOpcodes() {
  static constexpr Opcode opcodes[] = {{"cvt", decodeConvert}};
  return opcodes;
}

} // namespace fuse::sim

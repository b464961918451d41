//===- Integer.cpp - Integer arithmetic -----------------------------------===//

#include "Decode/Symbols.h"
#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Support/Bits.h"

#include <algorithm>

namespace fuse::sim {

/// An integer that holds any product of two values of T.
template <typename T>
using Product = std::conditional_t<
    std::is_signed_v<T>,
    std::conditional_t<sizeof(T) == 8, __int128_t, int64_t>,
    std::conditional_t<sizeof(T) == 8, __uint128_t, uint64_t>>;

template <typename T>
static T highProduct(T a, T b) {
  return Product<T>(a) * b >> 8 * sizeof(T);
}

static int32_t saturate(int64_t value) {
  return std::clamp<int64_t>(value, INT32_MIN, INT32_MAX);
}

/// Field \p index of \p word, extended as \p type says.
static int32_t extract(uint32_t word, unsigned index, Type type) {
  uint64_t field = word >> index * type.elementBits & lowBits(type.elementBits);
  return type.isSigned() ? signExtend(field, type.elementBits) : int64_t(field);
}

static Type integerType(Decoder &d) {
  return d.type({s16, u16, s32, u32, s64, u64});
}

/// The 16x2 forms apply \p function to each half.
template <typename Function>
static void pairwise(Decoder &d, Function function) {
  Type type = d.type({s16x2, u16x2});
  d.requireChip(90);
  lanewise(d, [=](uint32_t a, uint32_t b) -> uint32_t {
    auto half = [=](unsigned i) -> uint32_t {
      return uint16_t(function(extract(a, i, type), extract(b, i, type)));
    };
    return half(0) | half(1) << 16;
  });
}

/// The multi-word forms: `add.cc`, `addc`, `sub.cc`, `subc`, `mad.cc`, `madc`.
static void emitWithCarry(Decoder &d, bool carriesOut) {
  bool carriesIn = d.mnemonic().ends_with('c');
  bool subtracts = d.mnemonic().starts_with("sub");
  bool multiplies = d.mnemonic().starts_with("mad");
  bool takesHigh = multiplies && d.expectOneOf({"lo", "hi"});
  Type type = d.type({s32, u32, s64, u64});
  Register result = d.result(type), a = d.input(type);
  Register factor = multiplies ? d.input(type) : d.constant(1, type);
  Register b = d.input(type), carry = d.symbols.implicitRegister("carry", 1);

  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    unsigned bits = type.bits();
    for (unsigned lane : EachLane(lanes)) {
      auto read = [&](Register reg) -> __uint128_t {
        uint64_t value = file.getBits(reg, lane);
        return type.isSigned() ? __uint128_t(signExtend(value, bits)) : value;
      };
      __uint128_t left =
          read(a) * read(factor) >> (takesHigh ? bits : 0) & lowBits(bits);
      __uint128_t right = __uint128_t(file.getBits(b, lane)) +
                          (carriesIn && file.get<bool>(carry, lane));
      __uint128_t sum = subtracts ? left - right : left + right;
      file.setBits(result, lane, sum);
      if (carriesOut)
        file.setBits(carry, lane, sum >> bits & 1);
    }
  });
}

static void decodeWithCarryIn(Decoder &d) { emitWithCarry(d, d.accept("cc")); }

template <int Sign>
static void decodeSum(Decoder &d) {
  if (d.accept("cc"))
    return emitWithCarry(d, /*carriesOut=*/true);
  if (Sign > 0 && d.peekType().count == 2)
    return pairwise(d, [](int32_t a, int32_t b) { return a + b; });
  if (d.accept("sat")) {
    d.type({s32});
    return lanewise(d, [](int32_t a, int32_t b) {
      return saturate(a + Sign * int64_t(b));
    });
  }
  withUnsigned(integerType(d), [&]<typename T>(T) {
    lanewise(d, [](T a, T b) -> T { return Sign > 0 ? a + b : a - b; });
  });
}

/// `mul` is `mad` with nothing to add.
static void decodeProduct(Decoder &d) {
  bool adds = d.mnemonic() == "mad";
  if (adds && d.accept("cc"))
    return emitWithCarry(d, /*carriesOut=*/true);
  enum Part { Low, High, Wide };
  auto part = Part(d.expectOneOf({"lo", "hi", "wide"}));
  Type type = part == Wide ? d.type({s16, u16, s32, u32}) : integerType(d);
  Type resultType{type.kind, uint8_t(type.bits() << (part == Wide))};
  Register result = d.result(resultType), x = d.input(type), y = d.input(type);
  Register z = adds ? d.input(resultType) : d.constant(0, resultType);

  auto emit = [&](auto function) { lanewise(d, function, result, x, y, z); };
  if (part == Low)
    return withUnsigned(type, [&]<typename T>(T) {
      emit([](T a, T b, T c) -> T { return 1u * a * b + c; });
    });
  if (adds && part == High && type == s32 && d.accept("sat"))
    return emit([](int32_t a, int32_t b, int32_t c) {
      return saturate(int64_t(highProduct(a, b)) + c);
    });
  withInteger(type, [&]<typename T>(T) {
    using Sum = std::conditional_t<sizeof(T) == 2, uint32_t, uint64_t>;
    if (part == High)
      emit([](T a, T b, T c) -> T { return highProduct(a, b) + c; });
    else if constexpr (sizeof(T) < 8)
      emit([](T a, T b, Sum c) -> Sum { return Product<T>(a) * b + c; });
  });
}

static void decodeProduct24(Decoder &d) {
  unsigned shift = d.expectOneOf({"lo", "hi"}) * 16;
  Type type = d.type({s32, u32}), factor{type.kind, 24};
  bool adds = d.mnemonic() == "mad24";
  bool saturates = adds && shift && type == s32 && d.accept("sat");
  Register result = d.result(type), x = d.input(type), y = d.input(type);
  auto function = [=](uint32_t a, uint32_t b, int32_t c) -> int32_t {
    int64_t sum =
        (int64_t(extract(a, 0, factor)) * extract(b, 0, factor) >> shift) + c;
    return saturates ? saturate(sum) : sum;
  };
  lanewise(d, function, result, x, y,
           adds ? d.input(type) : d.constant(0, type));
}

/// PTX leaves division by zero unspecified. It gives all ones here.
static void decodeDivision(Decoder &d) {
  bool wantsRemainder = d.mnemonic() == "rem";
  withInteger(integerType(d), [&]<typename T>(T) {
    lanewise(d, [=](T a, T b) -> T {
      if (b == 0)
        return T(-1);
      // The host traps on the most negative number over -1.
      if (std::is_signed_v<T> && b == T(-1))
        return wantsRemainder ? 0 : -a;
      return wantsRemainder ? a % b : a / b;
    });
  });
}

static void decodeSign(Decoder &d) {
  bool alwaysNegates = d.mnemonic() == "neg";
  withWidthOf<int16_t, int32_t, int64_t>(
      d.type({s16, s32, s64}), [&]<typename T>(T) {
        lanewise(d, [=](T a) -> T { return alwaysNegates || a < 0 ? -a : a; });
      });
}

static void decodeExtremum(Decoder &d) {
  bool isMax = d.mnemonic() == "max", clamps = d.accept("relu");
  if (clamps)
    d.requireChip(90);
  auto choose = [=]<typename T>(T a, T b) -> T {
    T chosen = (a < b) != isMax ? a : b;
    return clamps ? std::max<T>(chosen, 0) : chosen;
  };
  if (d.peekType().count == 2)
    return pairwise(d, choose);
  withInteger(clamps ? d.type({s32}) : integerType(d), [&]<typename T>(T) {
    lanewise(d, [=](T a, T b) { return choose(a, b); });
  });
}

static void decodeAbsoluteDifference(Decoder &d) {
  withInteger(integerType(d), [&]<typename T>(T) {
    lanewise(d, [](T a, T b, T c) -> T { return c + (a < b ? b - a : a - b); });
  });
}

/// `dp4a` and `dp2a`.
static void decodeDotProduct(Decoder &d) {
  unsigned terms = d.mnemonic() == "dp4a" ? 4 : 2;
  unsigned firstByte = terms == 2 ? 2 * d.expectOneOf({"lo", "hi"}) : 0;
  Type left{d.type({s32, u32}).kind, uint8_t(32 / terms)};
  Type right{d.type({s32, u32}).kind, 8};
  lanewise(d, [=](uint32_t a, uint32_t b, uint32_t sum) {
    for (unsigned i = 0; i < terms; ++i)
      sum += extract(a, i, left) * extract(b, firstByte + i, right);
    return sum;
  });
}

std::span<const Opcode> integerOpcodes() {
  constexpr Opcode::Domain domain = Opcode::Integers;
  static constexpr Opcode opcodes[] = {
      {"add", decodeSum<1>, domain},   {"sub", decodeSum<-1>, domain},
      {"mul", decodeProduct, domain},  {"mad", decodeProduct, domain},
      {"div", decodeDivision, domain}, {"rem", decodeDivision, domain},
      {"abs", decodeSign, domain},     {"neg", decodeSign, domain},
      {"min", decodeExtremum, domain}, {"max", decodeExtremum, domain},
      {"addc", decodeWithCarryIn},     {"subc", decodeWithCarryIn},
      {"madc", decodeWithCarryIn},     {"sad", decodeAbsoluteDifference},
      {"mul24", decodeProduct24},      {"mad24", decodeProduct24},
      {"dp4a", decodeDotProduct},      {"dp2a", decodeDotProduct},
  };
  return opcodes;
}

} // namespace fuse::sim

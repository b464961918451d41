//===- Bits.cpp - Logic, shifts and bit fields ----------------------------===//

#include "Support/Bits.h"
#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"

#include <algorithm>
#include <functional>

namespace fuse::sim {

template <typename Visit>
static void withWord(Type type, Visit visit) {
  withWidthOf<uint32_t, uint64_t>(type, visit);
}

template <typename Operation>
static void emitLogic(Decoder &d, Type type, Register result, Register x,
                      Register y) {
  if (type == pred)
    d.emitPure([=](RegisterFile file, LaneMask lanes) {
      file.setPredicate(
          result, Operation()(file.predicate(x), file.predicate(y)), lanes);
    });
  else
    withWord(type == b64 ? b64 : b32, [&]<typename T>(T) {
      lanewise(
          d, [](T a, T b) -> T { return Operation()(a, b); }, result, x, y);
    });
}

template <typename Operation>
static void decodeLogic(Decoder &d) {
  Type type = d.type({pred, b16, b32, b64});
  Register result = d.result(type), x = d.input(type), y = d.input(type);
  emitLogic<Operation>(d, type, result, x, y);
}

static void decodeNot(Decoder &d) {
  Type type = d.type({pred, b16, b32, b64});
  Register result = d.result(type), x = d.input(type);
  emitLogic<std::bit_xor<>>(d, type, result, x,
                            d.constant(lowBits(type.bits()), type));
}

static void decodeLogicalNot(Decoder &d) {
  withUnsigned(d.type({b16, b32, b64}), [&]<typename T>(T) {
    lanewise(d, [](T a) -> T { return a == 0; });
  });
}

static void decodeTruthTable(Decoder &d) {
  d.type({b32});
  std::optional<unsigned> isOr = d.acceptOneOf({"and", "or"});
  auto [result, holds] = d.resultAndPredicate(b32);
  Register x = d.input(b32), y = d.input(b32), z = d.input(b32);
  auto table = uint32_t(d.literal(0, 255));
  auto function = [=](uint32_t a, uint32_t b, uint32_t c) {
    auto pick = [](uint32_t mask, uint32_t set, uint32_t clear) {
      return (mask & set) | (~mask & clear);
    };
    auto row = [=](unsigned i) {
      return pick(c, -(table >> (i + 1) & 1), -(table >> i & 1));
    };
    return pick(a, pick(b, row(6), row(4)), pick(b, row(2), row(0)));
  };
  if (!isOr)
    return lanewise(d, function, result, x, y, z);
  d.emitPure([=, other = d.input(pred)](RegisterFile file, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      uint32_t value = function(file.getBits(x, lane), file.getBits(y, lane),
                                file.getBits(z, lane));
      bool isSet = file.get<bool>(other, lane);
      file.setBits(result, lane, value);
      file.setBits(holds, lane, *isOr ? value || isSet : value && isSet);
    }
  });
}

static void decodeShiftLeft(Decoder &d) {
  withUnsigned(d.type({b16, b32, b64}), [&]<typename T>(T) {
    lanewise(d, [](T a, uint32_t amount) -> T {
      return amount < 8 * sizeof(T) ? a << amount : 0;
    });
  });
}

static void decodeShiftRight(Decoder &d) {
  Type type = d.type({b16, b32, b64, u16, u32, u64, s16, s32, s64});
  withInteger(type, [&]<typename T>(T) {
    lanewise(d, [](T a, uint32_t amount) -> T {
      constexpr uint32_t last = 8 * sizeof(T) - 1;
      return amount <= last || std::is_signed_v<T> ? a >> std::min(amount, last)
                                                   : 0;
    });
  });
}

/// What `.clamp` or `.wrap` does to a count of bits.
static auto expectCountRule(Decoder &d) {
  bool wraps = d.expectOneOf({"clamp", "wrap"});
  return
      [=](uint32_t count) { return wraps ? count % 32 : std::min(count, 32u); };
}

static void decodeFunnelShift(Decoder &d) {
  bool isRight = d.expectOneOf({"l", "r"});
  auto limit = expectCountRule(d);
  d.type({b32});
  lanewise(d, [=](uint32_t low, uint32_t high, uint32_t amount) -> uint32_t {
    return (uint64_t(high) << 32 | low) >>
           (isRight ? limit(amount) : 32 - limit(amount));
  });
}

static void decodeMask(Decoder &d) {
  auto limit = expectCountRule(d);
  d.type({b32});
  lanewise(d, [=](uint32_t start, uint32_t width) -> uint32_t {
    return lowBits(limit(width)) << limit(start);
  });
}

static void decodeExtend(Decoder &d) {
  auto limit = expectCountRule(d);
  bool isSigned = d.type({s32, u32}).isSigned();
  lanewise(d, [=](uint32_t a, uint32_t width) -> uint32_t {
    width = limit(width);
    return isSigned && width ? signExtend(a, width) : a & lowBits(width);
  });
}

static void decodeCount(Decoder &d) {
  bool countsOnes = d.mnemonic() == "popc";
  withWord(d.type({b32, b64}), [&]<typename T>(T) {
    lanewise(d, [=](T a) -> uint32_t {
      return countsOnes ? std::popcount(a) : std::countl_zero(a);
    });
  });
}

static void decodeFindHighest(Decoder &d) {
  bool wantsShift = d.accept("shiftamt");
  Type type = d.type({u32, u64, s32, s64});
  withWord(type, [&]<typename T>(T) {
    lanewise(d, [=](T a) -> uint32_t {
      if (type.isSigned() && std::countl_one(a))
        a = ~a;
      return wantsShift && a ? std::countl_zero(a) : int(std::bit_width(a)) - 1;
    });
  });
}

static void decodeFindNth(Decoder &d) {
  d.type({b32});
  lanewise(d, [](uint32_t mask, uint32_t base, int32_t offset) -> uint32_t {
    if (offset == 0)
      return base < 32 && mask >> base & 1 ? base : UINT32_MAX;
    int step = offset < 0 ? -1 : 1;
    for (uint32_t bit = base; bit < 32; bit += step) {
      offset -= mask >> bit & 1 ? step : 0;
      if (offset == 0)
        return bit;
    }
    return UINT32_MAX;
  });
}

static void decodeReverse(Decoder &d) {
  withWord(d.type({b32, b64}), [&]<typename T>(T) {
    lanewise(d, [](T a) -> T {
      T reversed = 0;
      for (unsigned bit = 0; bit < 8 * sizeof(T); ++bit)
        reversed = reversed << 1 | (a >> bit & 1);
      return reversed;
    });
  });
}

static void decodeExtractField(Decoder &d) {
  Type type = d.type({u32, u64, s32, s64});
  withWord(type, [&]<typename T>(T) {
    lanewise(d, [=](T a, uint32_t start, uint32_t width) -> T {
      constexpr uint32_t bits = 8 * sizeof(T);
      start &= 0xff;
      width &= 0xff;
      T inside = start < bits ? lowBits(std::min(width, bits - start)) : 0;
      bool isNegative = type.isSigned() && width &&
                        a >> std::min(start + width - 1, bits - 1) & 1;
      return (a >> start % bits & inside) | (isNegative ? ~inside : 0);
    });
  });
}

static void decodeInsertField(Decoder &d) {
  withWord(d.type({b32, b64}), [&]<typename T>(T) {
    lanewise(d, [](T field, T base, uint32_t start, uint32_t width) -> T {
      start &= 0xff;
      if (start >= 8 * sizeof(T))
        return base;
      T mask = lowBits(width & 0xff) << start;
      return (base & ~mask) | (field << start & mask);
    });
  });
}

/// Each nibble of \p selectors picks a byte, or with bit 3 that byte's sign.
static uint32_t permuteBytes(uint32_t low, uint32_t high, uint32_t selectors) {
  uint64_t bytes = uint64_t(high) << 32 | low;
  uint32_t result = 0;
  for (unsigned i = 0; i < 4; ++i, selectors >>= 4) {
    auto byte = int8_t(bytes >> 8 * (selectors & 7));
    result |= uint32_t(uint8_t(selectors & 8 ? byte >> 7 : byte)) << 8 * i;
  }
  return result;
}

static void decodePermute(Decoder &d) {
  // In a named mode, the low two bits of the operand choose the selectors.
  static constexpr uint16_t modes[][4] = {
      {0x3210, 0x4321, 0x5432, 0x6543}, {0x5670, 0x6701, 0x7012, 0x0123},
      {0x0000, 0x1111, 0x2222, 0x3333}, {0x3210, 0x3211, 0x3222, 0x3333},
      {0x0000, 0x1110, 0x2210, 0x3210}, {0x1010, 0x3232, 0x1010, 0x3232}};
  auto mode = d.acceptOneOf({"f4e", "b4e", "rc8", "ecl", "ecr", "rc16"});
  d.type({b32});
  lanewise(d, [=](uint32_t a, uint32_t b, uint32_t c) {
    return permuteBytes(a, b, mode ? modes[*mode][c % 4] : c);
  });
}

std::span<const Opcode> bitOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"and", decodeLogic<std::bit_and<>>},
      {"or", decodeLogic<std::bit_or<>>},
      {"xor", decodeLogic<std::bit_xor<>>},
      {"not", decodeNot},
      {"cnot", decodeLogicalNot},
      {"lop3", decodeTruthTable},
      {"shl", decodeShiftLeft},
      {"shr", decodeShiftRight},
      {"shf", decodeFunnelShift},
      {"bmsk", decodeMask},
      {"szext", decodeExtend},
      {"popc", decodeCount},
      {"clz", decodeCount},
      {"bfind", decodeFindHighest},
      {"fns", decodeFindNth},
      {"brev", decodeReverse},
      {"bfe", decodeExtractField},
      {"bfi", decodeInsertField},
      {"prmt", decodePermute},
  };
  return opcodes;
}

} // namespace fuse::sim

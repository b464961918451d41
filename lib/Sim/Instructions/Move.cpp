//===- Move.cpp - Moves, packing and address conversions ------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/Lanewise.h"
#include "Machine/Block.h"
#include "Support/Bits.h"

namespace fuse::sim {

static void emitCopy(Decoder &d, Register result, Register input) {
  d.instruction.renames = result.bits == 32 && !d.instruction.results.empty();
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    if (result.isPredicate())
      return file.setPredicate(result, file.predicate(input), lanes);
    file.setRow(result, file.row(input), lanes);
    if (result.isWide())
      file.setRow(result.high(), file.row(input.high()), lanes);
  });
}

static void emitOffset(Decoder &d, Register result, Register base,
                       uint64_t offset) {
  if (base.isWide())
    lanewise(d, [=](uint64_t a) { return a + offset; }, result, base);
  else
    lanewise(d, [=](uint32_t a) { return a + offset; }, result, base);
}

/// The type of each part when the next operand's elements make up \p whole.
static Type partType(Decoder &d, Type whole) {
  size_t count = d.peekOperand().elements.size();
  if (whole.kind != Type::Bits || (count != 1 && count != 2 && count != 4) ||
      whole.bytes() < count)
    d.reject("a value of this type cannot have ", count, " parts");
  return {Type::Bits, uint8_t(whole.bits() / count)};
}

/// The row of \p whole that holds its bit \p position.
static Register rowAt(Register whole, unsigned position) {
  return position < 32 ? whole.low() : whole.high();
}

static void emitUnpack(Decoder &d, Type type) {
  Type part = partType(d, type);
  std::vector<Register> parts = d.results(part, type.bits() / part.bits());
  Register whole = d.input(type);
  if (parts.size() == 1)
    return emitCopy(d, parts.front(), whole);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    for (unsigned i = 0; i < parts.size(); ++i) {
      unsigned position = i * part.bits();
      const uint32_t *row = file.row(rowAt(whole, position));
      file.setEach(parts[i], lanes,
                   [=](unsigned lane) { return row[lane] >> position % 32; });
    }
  });
}

static void emitPack(Decoder &d, Type type, Register whole) {
  Type part = partType(d, type);
  std::vector<Register> parts = d.inputs(part, type.bits() / part.bits());
  if (parts.size() == 1)
    return emitCopy(d, whole, parts.front());
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    auto mask = uint32_t(lowBits(part.bits()));
    std::array<Lanes<uint32_t>, 2> rows{};
    for (unsigned i = 0; i < parts.size(); ++i) {
      unsigned position = i * part.bits();
      const uint32_t *row = file.row(parts[i]);
      for (unsigned lane = 0; lane < warpSize; ++lane)
        rows[position / 32][lane] |= (row[lane] & mask) << position % 32;
    }
    file.setRow(whole, &rows[0], lanes);
    if (whole.isWide())
      file.setRow(whole.high(), &rows[1], lanes);
  });
}

/// Clocks advance with the block's instructions. They say nothing about time.
static bool emitClock(Decoder &d, Register result) {
  std::string_view name = d.peekOperand().name;
  bool isHigh = name == "%clock_hi" || name == "%globaltimer_hi";
  if (!isHigh && name != "%clock" && name != "%clock64" &&
      name != "%globaltimer" && name != "%globaltimer_lo")
    return false;
  d.takeOperand();
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes))
      warp.registers.setBits(result, lane,
                             warp.block.steps >> (isHigh ? 32 : 0));
  });
  return true;
}

static void decodeMove(Decoder &d) {
  Type type =
      d.type({pred, b16, b32, b64, u16, u32, u64, s16, s32, s64, f32, f64});
  if (d.atVector())
    return emitUnpack(d, type);
  Register result = d.result(type);
  if (d.atVector())
    return emitPack(d, type, result);
  if (emitClock(d, result))
    return;
  std::optional<Address> symbol = d.bindSymbol(d.peekOperand());
  if (!symbol || type.bits() < 32)
    return emitCopy(d, result, d.input(type));
  d.takeOperand();
  emitOffset(d, result, symbol->base, symbol->offset);
}

static Space expectSpace(Decoder &d) {
  Space space = d.space();
  if (space == Space::Generic)
    d.reject("a state space is missing");
  return space;
}

static void decodeConvertAddress(Decoder &d) {
  bool fromGeneric = d.accept("to");
  uint64_t window = windowOf(expectSpace(d));
  Register result = d.result(d.type({u64}));
  if (fromGeneric)
    return emitOffset(d, result, d.input(u64), -window);
  if (std::optional<Address> symbol = d.bindSymbol(d.peekOperand())) {
    d.takeOperand();
    return emitOffset(d, result, symbol->base,
                      symbol->offset + windowOf(symbol->space));
  }
  emitOffset(d, result, d.input(u64), window);
}

static void decodeIsInSpace(Decoder &d) {
  Space space = expectSpace(d);
  Register result = d.result(pred), address = d.input(u64);
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      auto value = warp.registers.get<uint64_t>(address, lane);
      const auto *allocation = warp.block.launch.memory.find(value);
      warp.registers.setBits(
          result, lane,
          space == (allocation ? allocation->region.space : spaceOf(value)));
    }
  });
}

/// A cluster has one block, so every shared address maps to itself.
static void decodeMapToBlock(Decoder &d) {
  d.requireChip(90);
  d.space();
  Type type = d.type({u32, u64});
  Register result = d.result(type), address = d.input(type),
           rank = d.input(u32);
  d.emitEffect([=](Warp &warp, LaneMask lanes) {
    for (unsigned lane : EachLane(lanes)) {
      if (warp.registers.get<uint32_t>(rank, lane))
        warp.fault(CUDA_ERROR_ILLEGAL_ADDRESS, lane,
                   "the cluster has only one block");
      warp.registers.setBits(result, lane,
                             warp.registers.getBits(address, lane));
    }
  });
}

std::span<const Opcode> moveOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"mov", decodeMove},
      {"cvta", decodeConvertAddress},
      {"isspacep", decodeIsInSpace},
      {"mapa", decodeMapToBlock},
  };
  return opcodes;
}

} // namespace fuse::sim

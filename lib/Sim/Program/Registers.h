//===- Registers.h - Where a warp keeps its values ------------------------===//
//
// A register is a row of 32 words, one for each lane. A 64-bit register is two
// rows, low halves first, and a predicate is a single word with a bit per lane.
// Literals and special registers get rows too, so every operand reads alike.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_PROGRAM_REGISTERS_H
#define FUSE_SIM_PROGRAM_REGISTERS_H

#include "Support/Lanes.h"

#include <cstring>
#include <type_traits>

namespace fuse::sim {

struct Register {
  /// In words from the start of the register file.
  uint32_t offset = 0;
  uint8_t bits = 0;
  /// A predicate that reads as its complement.
  bool negated = false;

  bool isPredicate() const { return bits == 1; }
  bool isWide() const { return bits == 64; }
  Register low() const { return {offset, 32}; }
  Register high() const { return {offset + warpSize, 32}; }
};

/// A view of one warp's registers. Bits above a register's width are junk.
class RegisterFile {
public:
  explicit RegisterFile(uint32_t *words = nullptr) : words(words) {}

  bool operator==(const RegisterFile &) const = default;

  uint32_t *row(Register reg) const { return words + reg.offset; }

  LaneMask predicate(Register reg) const {
    return words[reg.offset] ^ -LaneMask(reg.negated);
  }
  void setPredicate(Register reg, LaneMask value, LaneMask lanes) const {
    words[reg.offset] = (words[reg.offset] & ~lanes) | (value & lanes);
  }

  template <typename T>
  T get(Register reg, unsigned lane) const {
    const uint32_t *word = row(reg) + lane;
    if constexpr (std::is_same_v<T, bool>)
      return predicate(reg) & laneBits[lane];
    else if constexpr (sizeof(T) == 8)
      return std::bit_cast<T>(word[0] | uint64_t(word[warpSize]) << 32);
    else if constexpr (sizeof(T) == 4)
      return std::bit_cast<T>(*word);
    else
      return T(*word);
  }

  /// One lane of a register of any width, without the junk.
  uint64_t getBits(Register reg, unsigned lane) const {
    if (reg.isPredicate())
      return get<bool>(reg, lane);
    if (reg.isWide())
      return get<uint64_t>(reg, lane);
    return row(reg)[lane] & (~0u >> (32 - reg.bits));
  }
  void setBits(Register reg, unsigned lane, uint64_t value) const {
    if (reg.isPredicate())
      return setPredicate(reg, value ? allLanes : 0, laneBit(lane));
    row(reg)[lane] = value;
    if (reg.isWide())
      row(reg.high())[lane] = value >> 32;
  }

  /// The lanes of a predicate or a whole-word register that agree with \p lane.
  LaneMask lanesEqualTo(Register reg, unsigned lane) const;

  /// Replaces the \p lanes of a row with those of the 32 words at \p values.
  void setRow(Register reg, const void *values, LaneMask lanes) const {
    if (lanes == allLanes)
      std::memmove(row(reg), values, sizeof(Lanes<uint32_t>));
    else
      blendRow(reg, values, lanes);
  }

  /// Sets the \p lanes of \p reg to `compute(lane)`. It computes all 32 lanes
  /// before it stores any, so the loop vectorises and may read \p reg.
  template <typename Compute>
  void setEach(Register reg, LaneMask lanes, Compute compute) const;

private:
  void blendRow(Register reg, const void *values, LaneMask lanes) const;

  uint32_t *words;
};

template <typename Compute>
[[gnu::always_inline]] inline void
RegisterFile::setEach(Register reg, LaneMask lanes, Compute compute) const {
  using T = decltype(compute(0u));
  if constexpr (std::is_same_v<T, bool>) {
    LaneMask value = 0;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      value |= laneBits[lane] & -LaneMask(compute(lane));
    setPredicate(reg, value, lanes);
  } else if constexpr (sizeof(T) == 8) {
    Lanes<uint32_t> low, high;
    for (unsigned lane = 0; lane < warpSize; ++lane) {
      auto value = std::bit_cast<uint64_t>(compute(lane));
      low[lane] = value;
      high[lane] = value >> 32;
    }
    setRow(reg, &low, lanes);
    if (reg.isWide())
      setRow(reg.high(), &high, lanes);
  } else {
    Lanes<std::conditional_t<sizeof(T) == 4, T, int32_t>> values;
    for (unsigned lane = 0; lane < warpSize; ++lane)
      values[lane] = compute(lane);
    setRow(reg, &values, lanes);
  }
}

} // namespace fuse::sim

#endif // FUSE_SIM_PROGRAM_REGISTERS_H

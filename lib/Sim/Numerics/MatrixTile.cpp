//===- MatrixTile.cpp - The product of one warp's matrix fragments --------===//

#include "Numerics/MatrixTile.h"

#include "Numerics/FloatFormat.h"
#include "Numerics/Half.h"
#include "Support/HostDispatch.h"

#include <cstring>

namespace fuse::sim {

using Floats4 = float __attribute__((vector_size(16)));
using Floats8 = float __attribute__((vector_size(32)));
using Words32 = uint32_t __attribute__((vector_size(128)));
using Halves64 = uint16_t __attribute__((vector_size(128)));
using Floats32 = float __attribute__((vector_size(128)));
using Halves32 = uint16_t __attribute__((vector_size(64)));
using HalfFloats32 = _Float16 __attribute__((vector_size(64)));

// A shuffle's indices must be constants, so these two take them from a pack.

template <size_t... I>
[[gnu::always_inline]] inline void
transposeHalves(const Fragment &from, Fragment &to, std::index_sequence<I...>) {
  Halves64 elements;
  std::memcpy(&elements, &from, sizeof(from));
  elements =
      __builtin_shufflevector(elements, elements, (I % 8 * 8 + I / 8)...);
  std::memcpy(&to, &elements, sizeof(to));
}

/// Word 8q + i of the result comes from the lane that has depth q of the i-th
/// column in the order 0, 2, 4, 6, 1, 3, 5, 7.
template <size_t... I>
[[gnu::always_inline]] inline void
groupByDepth(const Fragment &from, Fragment &to, std::index_sequence<I...>) {
  Words32 words;
  std::memcpy(&words, &from, sizeof(from));
  words = __builtin_shufflevector(words, words,
                                  (4 * (I % 4 * 2 + I % 8 / 4) + I / 8)...);
  std::memcpy(&to, &words, sizeof(to));
}

FUSE_SIM_HOST_DISPATCH static void transpose(const Fragment &from,
                                             Fragment &to) {
  transposeHalves(from, to, std::make_index_sequence<64>());
}

Fragment transposeFragment(const Fragment &fragment) {
  Fragment transposed;
  transpose(fragment, transposed);
  return transposed;
}

static std::array<float, 256> tabulate(Type float8) {
  std::array<float, 256> values;
  for (unsigned bits = 0; bits < values.size(); ++bits)
    values[bits] = FloatFormat(float8).decode(bits);
  return values;
}

static const std::array<float, 256> e4m3Values = tabulate(e4m3),
                                    e5m2Values = tabulate(e5m2);

/// The 16-bit types, which are nearly all of the work. The host has an
/// instruction that widens f16.
[[gnu::always_inline]] static inline void
unpackHalves(const Fragment &fragment, bool isBFloat, Plane *planes) {
  Words32 words;
  std::memcpy(&words, &fragment, sizeof(words));
#pragma unroll
  for (unsigned place = 0; place < 2; ++place) {
    Floats32 values;
    if (isBFloat)
      values = Floats32(place ? words & 0xffff0000 : words << 16);
    else
      values = __builtin_convertvector(
          HalfFloats32(__builtin_convertvector(words >> 16 * place, Halves32)),
          Floats32);
    std::memcpy(&planes[place], &values, sizeof(values));
  }
}

FUSE_SIM_HOST_DISPATCH static unsigned
unpackOthers(const Fragment &__restrict words, Type element,
             Plane *__restrict planes) {
  unsigned bits = element.bits(), spare = 32 - bits;
  for (unsigned shift = 0; shift < 32; shift += bits) {
    Plane &plane = *planes++;
    auto fill = [&](auto convert) {
      for (unsigned lane = 0; lane < warpSize; ++lane)
        plane[lane] = convert(words[lane] >> shift);
    };
    if (element == tf32) // The unit drops the low bits without rounding.
      fill([](uint32_t word) { return std::bit_cast<float>(word & ~0x1fffu); });
    else if (element.isFloat())
      fill([&](uint8_t byte) {
        return (element == e4m3 ? e4m3Values : e5m2Values)[byte];
      });
    else if (element.isSigned())
      fill([=](uint32_t word) {
        return float(int32_t(word << spare) >> spare);
      });
    else
      fill([=](uint32_t word) {
        return float(int32_t(word << spare >> spare));
      });
  }
  return 32 >> std::countr_zero(bits);
}

/// Returns the number of planes that it wrote.
[[gnu::always_inline]] static inline unsigned
unpackRight(const Fragment &fragment, Type element, Plane *planes) {
  Fragment words;
  groupByDepth(fragment, words, std::make_index_sequence<warpSize>());
  if (element.elementBits != 16)
    return unpackOthers(words, element, planes);
  unpackHalves(words, element.kind == Type::BFloat, planes);
  return 2;
}

/// Widens 16-bit elements in the order in which they lie.
[[gnu::always_inline]] static inline void
unpackPairs(const Fragment &fragment, bool isBFloat, Plane *planes) {
#pragma unroll
  for (unsigned part = 0; part < 2; ++part) {
    Halves32 halves;
    std::memcpy(&halves, &fragment[part * warpSize / 2], sizeof(halves));
    Floats32 values =
        isBFloat ? Floats32(__builtin_convertvector(halves, Words32) << 16)
                 : __builtin_convertvector(HalfFloats32(halves), Floats32);
    std::memcpy(&planes[part], &values, sizeof(values));
  }
}

FUSE_SIM_HOST_DISPATCH static void unpackLeft(const MatrixOperand &operand,
                                              LeftTile &tile) {
  const auto &[fragments, element] = operand;
  unsigned planesEach = 32 >> std::countr_zero(element.bits());
  for (size_t i = 0; i < fragments.size(); ++i) {
    Plane *next = &tile.planes[i % 2][i / 2 * planesEach];
    if (element.elementBits == 16)
      unpackPairs(*fragments[i], element.kind == Type::BFloat, next);
    else
      unpackOthers(*fragments[i], element, next);
  }
  tile.halfCount = std::min<size_t>(fragments.size(), 2);
  tile.planeCount = (fragments.size() + 1) / 2 * planesEach;
}

LeftTile::LeftTile(const MatrixOperand &operand) { unpackLeft(operand, *this); }

void LeftTile::negate() {
  for (unsigned half = 0; half < halfCount; ++half)
    for (Plane &plane : std::span(planes[half], planeCount))
      for (float &element : plane)
        element = -element;
}

namespace {
struct RightTile {
  unsigned planeCount;
  /// The elements have 16 bits, and so have those of A.
  bool hasPairs;
  /// Each is four depths of eight columns, the even columns first.
  alignas(64) Plane planes[maxPlanes];
};
} // namespace

static constexpr unsigned rowCount = 8;

/// Products are exact in f32, so whether the host fuses them makes no
/// difference.
template <unsigned Interleave>
[[gnu::always_inline]] static inline void
addProducts(const Plane *left, const RightTile &right, Floats8 *sums) {
#pragma clang fp contract(fast)
  for (size_t first = 0; first < right.planeCount; first += Interleave) {
#pragma unroll
    for (size_t step = 0; step < 4 * Interleave; ++step) {
      size_t place = step / 4, q = step % 4;
      Floats8 columns;
      std::memcpy(&columns, &right.planes[first + place][8 * q],
                  sizeof(columns));
#pragma unroll
      for (size_t row = 0; row < rowCount; ++row) {
        size_t at = (4 * row + q) * Interleave + place;
        sums[row] += left[first + at / warpSize][at % warpSize] * columns;
      }
    }
  }
}

/// Multiplies eight rows. Registers 2h and 2h + 1 of an accumulator hold the
/// even and the odd columns of its half h.
[[gnu::always_inline]] static inline void
multiplyHalf(const Plane *left, const RightTile &right, const void *evenIn,
             const void *oddIn, void *evenOut, void *oddOut) {
  constexpr unsigned rowBytes = sizeof(Floats4);
  Floats8 sums[rowCount];
#pragma unroll
  for (unsigned row = 0; row < rowCount; ++row) {
    Floats4 even, odd;
    std::memcpy(&even, static_cast<const char *>(evenIn) + row * rowBytes,
                rowBytes);
    std::memcpy(&odd, static_cast<const char *>(oddIn) + row * rowBytes,
                rowBytes);
    sums[row] = __builtin_shufflevector(even, odd, 0, 1, 2, 3, 4, 5, 6, 7);
  }
  if (right.hasPairs)
    addProducts<2>(left, right, sums);
  else
    addProducts<1>(left, right, sums);
#pragma unroll
  for (unsigned row = 0; row < rowCount; ++row) {
    Floats4 even = __builtin_shufflevector(sums[row], sums[row], 0, 1, 2, 3);
    Floats4 odd = __builtin_shufflevector(sums[row], sums[row], 4, 5, 6, 7);
    std::memcpy(static_cast<char *>(evenOut) + row * rowBytes, &even, rowBytes);
    std::memcpy(static_cast<char *>(oddOut) + row * rowBytes, &odd, rowBytes);
  }
}

static constexpr Fragment zeros{};

static const uint32_t *inputOf(const Accumulator &accumulator, unsigned index) {
  return accumulator.inputs.empty() ? zeros.data() : accumulator.inputs[index];
}

/// The sum is kept in f32 and rounded once per instruction.
FUSE_SIM_HOST_DISPATCH static void accumulateHalves(const Plane *left,
                                                    const RightTile &right,
                                                    const uint32_t *input,
                                                    uint32_t *result) {
  Plane even, odd;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    even[lane] = Float16::widen(input[lane]);
    odd[lane] = Float16::widen(input[lane] >> 16);
  }
  multiplyHalf(left, right, &even, &odd, &even, &odd);
  for (unsigned lane = 0; lane < warpSize; ++lane)
    result[lane] = Float16::narrow(even[lane]) | Float16::narrow(odd[lane])
                                                     << 16;
}

FUSE_SIM_HOST_DISPATCH static void addIntegers(const Plane &products,
                                               const uint32_t *input,
                                               bool saturates,
                                               uint32_t *result) {
  Lanes<int32_t> sums;
  for (unsigned lane = 0; lane < warpSize; ++lane) {
    auto a = int32_t(input[lane]), b = int32_t(products[lane]);
    bool overflows = ((a ^ (a + b)) & (b ^ (a + b))) < 0;
    sums[lane] =
        saturates && overflows ? (a < 0 ? INT32_MIN : INT32_MAX) : a + b;
  }
  std::memcpy(result, &sums, sizeof(sums));
}

[[gnu::always_inline]] static inline void
multiplyUnpacked(const LeftTile &left, const RightTile &right,
                 const Accumulator &accumulator) {
  std::span<uint32_t *const> results = accumulator.results;
  for (unsigned half = 0; half < left.halfCount; ++half) {
    const Plane *rows = left.planes[half];
    unsigned even = 2 * half, odd = even + 1;
    if (accumulator.type == f32) {
      multiplyHalf(rows, right, inputOf(accumulator, even),
                   inputOf(accumulator, odd), results[even], results[odd]);
    } else if (accumulator.type == f16) {
      accumulateHalves(rows, right, inputOf(accumulator, half), results[half]);
    } else {
      Plane products[2];
      multiplyHalf(rows, right, &zeros, &zeros, &products[0], &products[1]);
      for (unsigned index : {even, odd})
        addIntegers(products[index % 2], inputOf(accumulator, index),
                    accumulator.saturates, results[index]);
    }
  }
}

FUSE_SIM_HOST_DISPATCH static void
unpackAndMultiply(std::span<const LeftTile> lefts, const MatrixOperand &operand,
                  const Accumulator *accumulators) {
  RightTile right;
  right.planeCount = 0;
  right.hasPairs = operand.element.elementBits == 16;
  for (size_t i = 0; i < operand.fragments.size(); ++i)
    right.planeCount += unpackRight(*operand.fragments[i], operand.element,
                                    &right.planes[right.planeCount]);
  for (size_t i = 0; i < lefts.size(); ++i)
    multiplyUnpacked(lefts[i], right, accumulators[i]);
}

void multiplyTiles(std::span<const LeftTile> lefts, const MatrixOperand &right,
                   std::span<const Accumulator> accumulators) {
  unpackAndMultiply(lefts, right, accumulators.data());
}

} // namespace fuse::sim

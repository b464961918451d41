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

/// Element i of \p to is element `Source(i)` of \p from. A shuffle's indices
/// must be constants, so they come from a pack.
template <typename Vector, size_t (*Source)(size_t), size_t... I>
[[gnu::always_inline]] inline void permute(const Fragment &from, Fragment &to,
                                           std::index_sequence<I...>) {
  Vector elements;
  std::memcpy(&elements, &from, sizeof(from));
  elements = __builtin_shufflevector(elements, elements, Source(I)...);
  std::memcpy(&to, &elements, sizeof(to));
}

static constexpr size_t transposedHalf(size_t i) { return i % 8 * 8 + i / 8; }

/// Word 8q + i comes from the lane that has depth q of the i-th column in the
/// order 0, 2, 4, 6, 1, 3, 5, 7.
static constexpr size_t wordByDepth(size_t i) {
  return 4 * (i % 4 * 2 + i % 8 / 4) + i / 8;
}

static constexpr size_t wordInOrder(size_t i) { return i; }

/// The low halves of the words that \p Word picks, and then the high ones.
template <size_t (*Word)(size_t)>
static constexpr size_t halfOf(size_t i) {
  return 2 * Word(i % warpSize) + i / warpSize;
}

FUSE_SIM_HOST_DISPATCH static void transpose(const Fragment &from,
                                             Fragment &to) {
  permute<Halves64, transposedHalf>(from, to, std::make_index_sequence<64>());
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

/// Makes a plane of each place in the words that \p Word picks, and returns how
/// many that is.
template <size_t (*Word)(size_t)>
[[gnu::always_inline]] static inline unsigned
unpack(const Fragment &fragment, Type element, Plane *planes) {
  Fragment sorted;
  if (element.elementBits != 16) {
    permute<Words32, Word>(fragment, sorted,
                           std::make_index_sequence<warpSize>());
    return unpackOthers(sorted, element, planes);
  }
  permute<Halves64, halfOf<Word>>(fragment, sorted,
                                  std::make_index_sequence<64>());
#pragma unroll
  for (unsigned place = 0; place < 2; ++place) {
    Halves32 halves;
    std::memcpy(&halves, &sorted[place * warpSize / 2], sizeof(halves));
    Floats32 values =
        element.kind == Type::BFloat
            ? Floats32(__builtin_convertvector(halves, Words32) << 16)
            : __builtin_convertvector(HalfFloats32(halves), Floats32);
    std::memcpy(&planes[place], &values, sizeof(values));
  }
  return 2;
}

FUSE_SIM_HOST_DISPATCH static void unpackLeft(const MatrixOperand &operand,
                                              LeftTile &tile) {
  const auto &[fragments, element] = operand;
  unsigned planesEach = 32 >> std::countr_zero(element.bits());
  for (size_t i = 0; i < fragments.size(); ++i)
    unpack<wordInOrder>(*fragments[i], element,
                        &tile.planes[i % 2][i / 2 * planesEach]);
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
  /// Each is four depths of eight columns, the even columns first.
  alignas(64) Plane planes[maxPlanes];
};
} // namespace

/// A register as vectors of the host, each of which has two rows.
using RowPairs = std::array<Floats8, 4>;

/// Adds the products at depth \p Q of one plane. They are exact in f32, so
/// whether the host fuses them makes no difference.
template <int Q>
[[gnu::always_inline]] static inline void
addProducts(const Plane &left, const Plane &right, RowPairs &even,
            RowPairs &odd) {
#pragma clang fp contract(fast)
  Floats4 columns[2];
  std::memcpy(&columns, &right[8 * Q], sizeof(columns));
  Floats8 evens =
      __builtin_shufflevector(columns[0], columns[0], 0, 1, 2, 3, 0, 1, 2, 3);
  Floats8 odds =
      __builtin_shufflevector(columns[1], columns[1], 0, 1, 2, 3, 0, 1, 2, 3);
#pragma unroll
  for (unsigned pair = 0; pair < even.size(); ++pair) {
    Floats8 rows;
    std::memcpy(&rows, &left[8 * pair], sizeof(rows));
    rows = __builtin_shufflevector(rows, rows, Q, Q, Q, Q, Q + 4, Q + 4, Q + 4,
                                   Q + 4);
    even[pair] += rows * evens;
    odd[pair] += rows * odds;
  }
}

/// Multiplies eight rows. Registers 2h and 2h + 1 of an accumulator hold the
/// even and the odd columns of its half h.
[[gnu::always_inline]] static inline void
multiplyHalf(const Plane *left, const RightTile &right, const void *evenIn,
             const void *oddIn, void *evenOut, void *oddOut) {
  RowPairs even, odd;
  std::memcpy(&even, evenIn, sizeof(even));
  std::memcpy(&odd, oddIn, sizeof(odd));
#pragma nounroll
  for (size_t plane = 0; plane < right.planeCount; ++plane) {
    addProducts<0>(left[plane], right.planes[plane], even, odd);
    addProducts<1>(left[plane], right.planes[plane], even, odd);
    addProducts<2>(left[plane], right.planes[plane], even, odd);
    addProducts<3>(left[plane], right.planes[plane], even, odd);
  }
  std::memcpy(evenOut, &even, sizeof(even));
  std::memcpy(oddOut, &odd, sizeof(odd));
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
  for (size_t i = 0; i < operand.fragments.size(); ++i)
    right.planeCount +=
        unpack<wordByDepth>(*operand.fragments[i], operand.element,
                            &right.planes[right.planeCount]);
  for (size_t i = 0; i < lefts.size(); ++i)
    multiplyUnpacked(lefts[i], right, accumulators[i]);
}

void multiplyTiles(std::span<const LeftTile> lefts, const MatrixOperand &right,
                   std::span<const Accumulator> accumulators) {
  unpackAndMultiply(lefts, right, accumulators.data());
}

/// A depth of 16 in 16-bit elements, summed in f32, is nearly all of the work.
/// With its counts known, the loops round the products go away.
[[gnu::always_inline]] static inline void
multiplyUsualTileOf(const MatrixOperand &left, const MatrixOperand &operand,
                    Type element, const Accumulator &accumulator) {
  RightTile right;
  right.planeCount = 4;
  alignas(64) Plane rows[2][4];
#pragma unroll
  for (unsigned i = 0; i < 2; ++i)
    unpack<wordByDepth>(*operand.fragments[i], element, &right.planes[2 * i]);
#pragma unroll
  for (unsigned i = 0; i < 4; ++i)
    unpack<wordInOrder>(*left.fragments[i], element, &rows[i % 2][i / 2 * 2]);
#pragma nounroll
  for (unsigned even = 0; even < 4; even += 2)
    multiplyHalf(rows[even / 2], right, inputOf(accumulator, even),
                 inputOf(accumulator, even + 1), accumulator.results[even],
                 accumulator.results[even + 1]);
}

FUSE_SIM_HOST_DISPATCH static void
multiplyUsualTile(const MatrixOperand &left, const MatrixOperand &right,
                  const Accumulator &accumulator) {
  if (left.element == f16)
    multiplyUsualTileOf(left, right, f16, accumulator);
  else
    multiplyUsualTileOf(left, right, bf16, accumulator);
}

void multiplyTile(const MatrixOperand &left, const MatrixOperand &right,
                  const Accumulator &accumulator) {
  if (left.element.elementBits == 16 && left.fragments.size() == 4 &&
      accumulator.type == f32)
    return multiplyUsualTile(left, right, accumulator);
  LeftTile tile(left);
  unpackAndMultiply({&tile, 1}, right, &accumulator);
}

} // namespace fuse::sim

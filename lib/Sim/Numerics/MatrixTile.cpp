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
FUSE_SIM_HOST_DISPATCH static unsigned
unpack(const Fragment &fragment, bool groups, Type element, Plane *planes) {
  Fragment words;
  if (groups)
    groupByDepth(fragment, words, std::make_index_sequence<warpSize>());
  if (element.elementBits != 16)
    return unpackOthers(groups ? words : fragment, element, planes);
  unpackHalves(groups ? words : fragment, element.kind == Type::BFloat, planes);
  return 2;
}

void LeftTile::append(unsigned half, const Fragment &fragment, Type element) {
  planeCounts[half] += unpack(fragment, /*groups=*/false, element,
                              &planes[half][planeCounts[half]]);
}

void LeftTile::negate() {
  for (unsigned half = 0; half < 2; ++half)
    for (Plane &plane : std::span(planes[half], planeCounts[half]))
      for (float &element : plane)
        element = -element;
}

void RightTile::append(const Fragment &fragment, Type element) {
  planeCount += unpack(fragment, /*groups=*/true, element, &planes[planeCount]);
}

/// Multiplies eight rows. Registers 2h and 2h + 1 of an accumulator hold the
/// even and the odd columns of its half h. Products are exact in f32, so
/// whether the host fuses them makes no difference.
FUSE_SIM_HOST_DISPATCH static void
multiplyHalf(const Plane *left, const RightTile &right, const void *evenIn,
             const void *oddIn, void *evenOut, void *oddOut) {
#pragma clang fp contract(fast)
  constexpr unsigned rowCount = 8, rowBytes = sizeof(Floats4);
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
  for (unsigned plane = 0; plane < right.planeCount; ++plane) {
#pragma unroll
    for (unsigned q = 0; q < 4; ++q) {
      Floats8 columns;
      std::memcpy(&columns, &right.planes[plane][8 * q], sizeof(columns));
#pragma unroll
      for (unsigned row = 0; row < rowCount; ++row)
        sums[row] += left[plane][4 * row + q] * columns;
    }
  }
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
static void accumulateHalves(const Plane *left, const RightTile &right,
                             const uint32_t *input, uint32_t *result) {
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

void multiplyTiles(const LeftTile &left, const RightTile &right,
                   const Accumulator &accumulator) {
  std::span<uint32_t *const> results = accumulator.results;
  for (unsigned half = 0; half < 2 && left.planeCounts[half]; ++half) {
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

} // namespace fuse::sim

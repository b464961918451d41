//===- MatrixLoad.cpp - Reading a row-major tile by ldmatrix --------------===//
//
// Lane 8i + r names row r of matrix i. Lane 4r + c gets word c of row r, or
// with `.trans` the r-th 16 bits of rows 2c and 2c + 1.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Layout/MatrixLoad.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/Sequence.h"

using namespace llvm;
using namespace mlir::fuse;

/// Bits by their strides, the least significant first.
using Bits = SmallVector<int64_t, 16>;

/// Splits the digits of `owner` into bits, and appends the odd rest to `rest`.
static Bits splitIntoBits(const Layout &layout, Owner owner,
                          SmallVectorImpl<Digit> &rest) {
  Bits bits;
  for (Digit digit : reverse(layout.getDigits(owner))) {
    for (; digit.size % 2 == 0; digit.size /= 2, digit.stride *= 2)
      bits.push_back(digit.stride);
    rest.push_back(digit);
  }
  return bits;
}

std::optional<MatrixLoad> MatrixLoad::plan(const Layout &layout,
                                           int64_t elementBytes) {
  int64_t row = kMatrixRowBytes / elementBytes, word = row / 4;
  if (word == 0 || layout.getRank() == 0 || layout.getShape().back() % row != 0)
    return std::nullopt;
  SmallVector<Digit, 16> digits;
  Bits lanes = splitIntoBits(layout, Owner::Lane, digits);
  Bits slots = splitIntoBits(layout, Owner::Slot, digits);

  // The bits of a register's elements, and those that number a matrix's rows.
  Bits received, named;
  bool isTransposed = false;
  if (lanes[0] == word && lanes[1] == 2 * word) {
    for (int64_t stride = 1; stride < word; stride *= 2)
      received.push_back(stride);
    named = {lanes[2], lanes[3], lanes[4]};
  } else if (int64_t half = word / 2; half != 0 && lanes[2] == half &&
                                      lanes[3] == 2 * half &&
                                      lanes[4] == 4 * half) {
    auto *pair = find_if(slots, [&](int64_t bit) { return bit >= row; });
    if (pair == slots.end())
      return std::nullopt;
    isTransposed = true;
    if (half == 2)
      received.push_back(1);
    received.push_back(*pair);
    named = {*pair, lanes[0], lanes[1]};
  } else {
    return std::nullopt;
  }
  if (!all_of(received, [&](int64_t bit) { return is_contained(slots, bit); }))
    return std::nullopt;
  erase_if(slots, [&](int64_t bit) { return is_contained(received, bit); });

  // Up to two more bits number the matrices. Other lanes' addresses are unused.
  for (size_t bit : seq<size_t>(2)) {
    named.push_back(bit < slots.size() ? slots[bit] : 0);
    if (bit < slots.size())
      received.push_back(slots[bit]);
  }
  for (int64_t stride : reverse(named))
    digits.push_back({Owner::Lane, 2, stride});
  for (int64_t stride : drop_begin(slots, std::min<size_t>(slots.size(), 2)))
    digits.push_back({Owner::Slot, 2, stride});
  digits.push_back({Owner::Slot, row, 1});
  append_range(digits, layout.getDigits(Owner::Warp));

  SmallVector<int64_t, 16> elements = {0};
  for (int64_t stride : received)
    for (size_t index : seq(elements.size()))
      elements.push_back(elements[index] + stride);
  return MatrixLoad{cantFail(Layout::get(layout.getShape(), digits)),
                    isTransposed, elements};
}

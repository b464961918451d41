//===- Mma.cpp - mma.sync, and moving its fragments -----------------------===//

#include "Instructions/InstructionSet.h"
#include "Instructions/MatrixShape.h"
#include "Machine/Block.h"
#include "Machine/RaceChecker.h"
#include "Machine/WarpAccess.h"
#include "Memory/Swizzle.h"
#include "Numerics/MatrixTile.h"

#include <algorithm>
#include <cmath>

namespace fuse::sim {

static const Fragment &readFragment(RegisterFile file, Register reg) {
  return *reinterpret_cast<const Fragment *>(file.row(reg));
}

namespace {

/// Up to four registers, kept inline: a kernel's loop has many products, and
/// they compete with its accumulators for the host's cache.
class RegisterList {
public:
  RegisterList() = default;
  RegisterList(const std::vector<Register> &registers)
      : count(registers.size()) {
    std::ranges::transform(registers, offsets.begin(), &Register::offset);
  }
  bool operator==(const RegisterList &) const = default;
  size_t size() const { return count; }
  Register operator[](size_t index) const { return {offsets[index], 32}; }

private:
  std::array<uint32_t, 4> offsets{};
  uint32_t count = 0;
};

struct Product {
  MatrixShape shape;
  ProductTypes types;
  bool saturates;
  RegisterList results, left, right, addends;

  void run(RegisterFile file) const;
};

/// `ldmatrix` or `stmatrix`. Lane 8m + r has the address of row r of matrix m.
struct MatrixMove {
  Address address;
  std::vector<Register> matrices;
  bool transposes;

  LaneMask addressLanes() const {
    return allLanes >> (32 - 8 * matrices.size());
  }
  void load(Warp &warp) const;
  void store(Warp &warp) const;

private:
  WarpAccess locate(Warp &warp, AccessKind kind) const;
};

} // namespace

void Product::run(RegisterFile file) const {
  // Places beyond a list's size name a valid row, so this loop needs no tests.
  const Fragment *a[4], *b[4];
  const uint32_t *inputs[4];
  uint32_t *outputs[4];
  for (size_t i = 0; i < 4; ++i) {
    a[i] = &readFragment(file, left[i]);
    b[i] = &readFragment(file, right[i]);
    inputs[i] = file.row(addends[i]);
    outputs[i] = file.row(results[i]);
  }
  // A result must not overwrite another element's addend before it is read.
  std::array<Fragment, 4> copies;
  if (addends != results)
    for (size_t i = 0; i < results.size(); ++i)
      inputs[i] = (copies[i] = readFragment(file, addends[i])).data();
  multiplyTile({{a, left.size()}, types.left}, {{b, right.size()}, types.right},
               {types.result,
                saturates,
                {inputs, results.size()},
                {outputs, results.size()}});
}

static void emitProduct(Decoder &d, MatrixShape shape, const auto &multiply) {
  uint64_t flops = 2 * shape.m * shape.n * shape.k;
  d.emit(Instruction::Kind::Pure, [=](Warp &warp, RegisterFile file, LaneMask) {
    if (file == warp.registers) {
      ++warp.block.counters.mmaInstructions;
      warp.block.counters.mmaFlops += flops;
    }
    multiply(file);
  });
}

/// In f64 a register holds one element, and each step is an exact `fma`.
static void decodeDoubleProduct(Decoder &d, MatrixShape shape) {
  for (int operand = 0; operand < 4; ++operand)
    d.type({f64});
  d.accept("rn");
  auto [m, n, k] = shape;
  if (n != 8 || !(m == 16 ? k == 4 || k == 8 || k == 16 : m == 8 && k == 4))
    d.reject("unsupported shape for these types");
  if (m == 16)
    d.requireChip(90);
  unsigned halves = m / 8;
  std::vector<Register> results = d.results(f64, 2 * halves),
                        left = d.inputs(f64, halves * k / 4),
                        right = d.inputs(f64, k / 4),
                        addends = d.inputs(f64, 2 * halves);
  emitProduct(d, shape, [=](RegisterFile file) {
    std::array<Lanes<double>, 4> sums;
    for (unsigned i = 0; i < results.size(); ++i) {
      for (unsigned lane = 0; lane < warpSize; ++lane) {
        unsigned row = lane / 4, column = lane % 4 * 2 + i % 2;
        auto sum = file.get<double>(addends[i], lane);
        for (unsigned depth = 0; depth < shape.k; ++depth)
          sum = std::fma(
              file.get<double>(left[depth / 4 * halves + i / 2],
                               4 * row + depth % 4),
              file.get<double>(right[depth / 4], 4 * column + depth % 4), sum);
        sums[i][lane] = sum;
      }
    }
    for (unsigned i = 0; i < results.size(); ++i)
      file.setEach(results[i], allLanes,
                   [&](unsigned lane) { return sums[i][lane]; });
  });
}

static void decodeMma(Decoder &d) {
  expectWholeWarp(d);
  d.requireChip(80);
  d.expect("row");
  d.expect("col");
  MatrixShape shape = expectShape(d);
  if (d.peekType() == f64)
    return decodeDoubleProduct(d, shape);
  Product product{
      shape, expectProductTypes(d), d.accept("satfinite"), {}, {}, {}, {}};
  auto [m, n, k] = shape;
  Type resultType = d.type({product.types.result});
  // A register of B holds 128 bits of each column.
  unsigned depthBits = k * product.types.left.bits();
  bool isKnown = m == 16 ? depthBits == 128 || depthBits == 256
                         : m == 8 && depthBits == 128 && resultType == s32;
  if (!isKnown || n != 8)
    d.reject("unsupported shape for these types");
  if (product.types.left.isFloat() && product.types.left.bits() == 8)
    d.requireChip(89);

  Type word = resultType == f32 ? f32 : b32;
  unsigned resultCount = m * n * resultType.bits() / (32 * warpSize);
  product.results = d.results(word, resultCount);
  product.left = d.inputs(b32, m / 8 * depthBits / 128);
  product.right = d.inputs(b32, depthBits / 128);
  product.addends = d.inputs(word, resultCount);
  emitProduct(d, shape, [=](RegisterFile file) { product.run(file); });
}

WarpAccess MatrixMove::locate(Warp &warp, AccessKind kind) const {
  warp.requireDefined(address.base, addressLanes(), "an address");
  WarpAccess access(warp, address, addressLanes(), chunkBytes, kind);
  if (LaneMask strays = access.lanes & ~access.sharedLanes)
    warp.fault(CUDA_ERROR_INVALID_ADDRESS_SPACE, firstLane(strays),
               "a matrix must be in shared memory");
  access.count();
  return access;
}

void MatrixMove::load(Warp &warp) const {
  WarpAccess access = locate(warp, AccessKind::Read);
  auto loadInto = [&](RegisterFile file, std::byte *Location::*side) {
    for (size_t matrix = 0; matrix < matrices.size(); ++matrix) {
      auto &fragment =
          *reinterpret_cast<Fragment *>(file.row(matrices[matrix]));
      for (unsigned row = 0; row < 8; ++row)
        std::memcpy(&fragment[4 * row],
                    access.locations[8 * matrix + row].*side, chunkBytes);
      if (transposes)
        fragment = transposeFragment(fragment);
    }
  };
  loadInto(warp.registers, &Location::data);
  if (warp.checker)
    loadInto(warp.twins, &Location::twin);
  access.recordReads();
}

void MatrixMove::store(Warp &warp) const {
  WarpAccess access = locate(warp, AccessKind::Write);
  for (size_t matrix = 0; matrix < matrices.size(); ++matrix) {
    auto read = [&](RegisterFile file) {
      Fragment fragment = readFragment(file, matrices[matrix]);
      return transposes ? transposeFragment(fragment) : fragment;
    };
    Fragment values = read(warp.registers),
             twins = warp.checker ? read(warp.twins) : values;
    for (unsigned row = 0; row < 8; ++row) {
      unsigned lane = 8 * matrix + row;
      Location source{reinterpret_cast<std::byte *>(&values[4 * row]),
                      reinterpret_cast<std::byte *>(&twins[4 * row])};
      access.locations[lane].copyFrom(source, chunkBytes);
      access.recordWrite(lane, source.data);
    }
  }
}

static void decodeMatrixMove(Decoder &d) {
  bool loads = d.mnemonic() == "ldmatrix";
  d.requireChip(loads ? 75 : 90);
  expectWholeWarp(d);
  d.expect("m8n8");
  d.type({b16});
  unsigned count = 1 << d.expectOneOf({"x1", "x2", "x4"});
  MatrixMove move{{}, {}, d.accept("trans")};
  if (loads)
    move.matrices = d.results(b32, count);
  move.address = d.addressOfSomeLanes(d.space());
  if (!loads)
    move.matrices = d.payload(b32, count);
  d.emitTransfer([=](Warp &warp, LaneMask) {
    loads ? move.load(warp) : move.store(warp);
  });
}

static void decodeTranspose(Decoder &d) {
  expectWholeWarp(d);
  d.expect("m8n8");
  d.expect("trans");
  d.type({b16});
  Register result = d.result(b32), input = d.input(b32);
  d.emitPure([=](RegisterFile file, LaneMask lanes) {
    file.setRow(result, transposeFragment(readFragment(file, input)).data(),
                lanes);
  });
}

std::span<const Opcode> mmaOpcodes() {
  static constexpr Opcode opcodes[] = {
      {"mma", decodeMma},
      {"ldmatrix", decodeMatrixMove},
      {"stmatrix", decodeMatrixMove},
      {"movmatrix", decodeTranspose},
  };
  return opcodes;
}

} // namespace fuse::sim

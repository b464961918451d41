//===- RandomKernel.cpp - Writes random kernels as text -------------------===//
//
// Every step takes and gives 64x64 tiles of f32 without a layout, so that any
// step can follow any other.
//
//===----------------------------------------------------------------------===//

#include "RandomKernel.h"

#include "Layout/Samples.h"
#include "fuse-mlir/Dialect/FuseDialect.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Parser/Parser.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;
using llvm::formatv;

static constexpr StringLiteral kPrologue = R"(
!t = tensor<64x64xf32>
!rows = memref<64x64xf32>
!columns = memref<64x64xf32, strided<[1, 64]>>
fuse.tile_kernel @k(%rows: !rows, %columns: !columns, %n: index, %flag: i1)
    warps 4 {
  %c0 = arith.constant 0 : index
  %c1 = arith.constant 1 : index
)";

static constexpr StringLiteral kPins[] = {
    "tiled<wgmma>",       "tiled<wgmma_acc_32bit>",   "tiled<wgmma_transposed>",
    "tiled<mma_acc_2x2>", "tiled<mma_rhs_16bit_4x1>", "strided<1>",
    "strided<4>"};

namespace {
class KernelWriter {
public:
  explicit KernelWriter(const KernelRecipe &recipe)
      : recipe(recipe), random(recipe.seed) {}

  std::string write() {
    tiles.push_back(load());
    while (numOps < recipe.numOps)
      step(/*depth=*/0);
    store(tiles.back());
    return kPrologue.str() + text + "}";
  }

private:
  std::string newName() { return formatv("%v{0}", numNames++); }

  /// Writes an op, and returns its result.
  template <typename... Arguments>
  std::string add(const char *format, const Arguments &...arguments) {
    std::string name = newName();
    ++numOps;
    text += name + " = " + formatv(false, format, arguments...).str() + "\n";
    return name;
  }

  std::string pick() {
    int64_t reach = std::min<int64_t>(recipe.window, tiles.size());
    return tiles[tiles.size() - 1 - random.below(reach)];
  }
  StringRef pickBuffer() { return random.below(2) ? "rows" : "columns"; }

  std::string load() {
    return add("fuse.load %{0}[%c0, %c0] : !{0} -> !t", pickBuffer());
  }
  void store(StringRef tile) {
    ++numOps;
    text += formatv("fuse.store {0}, %{1}[%c0, %c0] : !t, !{1}\n", tile,
                    pickBuffer());
  }

  std::string pin(StringRef tile) {
    std::string type = formatv("tensor<64x64xf32, #fuse.{0}>",
                               kPins[random.below(std::size(kPins))]);
    std::string pinned = add("fuse.layout_cast {0} : !t to {1}", tile, type);
    if (random.below(2))
      pinned = add("arith.negf {0} : {1}", pinned, type);
    return add("fuse.layout_cast {0} : {1} to !t", pinned, type);
  }

  std::string reduce(StringRef tile) {
    std::string sums =
        add("fuse.multi_reduce <add> {0} dims [{1}] : (!t) -> tensor<64xf32>",
            tile, random.below(2));
    StringRef kept = random.below(2) ? "tensor<64x1xf32>" : "tensor<1x64xf32>";
    return add("fuse.broadcast {0} : {1} to !t",
               add("fuse.reshape {0} : tensor<64xf32> to {1}", sums, kept),
               kept);
  }

  std::string convert(StringRef tile, StringRef there, StringRef back,
                      StringRef type) {
    return add("{0} {1} : {2} to !t", back,
               add("{0} {1} : !t to {2}", there, tile, type), type);
  }

  /// Writes the rest of a region in which `argument` is the latest tile.
  void body(StringRef argument, int depth) {
    size_t numOutside = tiles.size();
    tiles.push_back(argument.str());
    for (int64_t steps = 1 + random.below(2); steps > 0; --steps)
      step(depth + 1);
    text += "scf.yield " + tiles.back() + " : !t }\n";
    tiles.resize(numOutside);
  }

  std::string controlFlow(StringRef tile, int depth) {
    std::string inside = newName(), result;
    switch (random.below(3)) {
    case 0:
      result = add("scf.for %i{0} = %c0 to %n step %c1 iter_args({1} = {2}) "
                   "-> !t {{",
                   numNames, inside, tile);
      body(inside, depth);
      return result;
    case 1:
      result = add("scf.if %flag -> !t {{");
      body(tile, depth);
      text += "else { scf.yield " + pick() + " : !t }\n";
      return result;
    default:
      result = add("scf.while ({0} = {1}) : (!t) -> !t {{ "
                   "scf.condition(%flag) {0} : !t } do {{ ^bb0({0}: !t):",
                   inside, tile);
      body(inside, depth);
      return result;
    }
  }

  std::string makeTile(StringRef tile, int depth) {
    switch (random.below(depth < 2 ? 13 : 12)) {
    case 0:
      return add("arith.addf {0}, {1} : !t", tile, load());
    case 1:
      return add("math.exp {0} : !t", tile);
    case 2:
      return add("fuse.transpose {0} [1, 0] : !t to !t", tile);
    case 3:
      return convert(tile, "arith.truncf", "arith.extf", "tensor<64x64xf16>");
    case 4:
      return convert(tile, "fuse.reshape", "fuse.reshape", "tensor<8x512xf32>");
    case 5:
      return add("arith.subf {0}, {1} : !t", pick(), reduce(tile));
    case 6:
      return add("arith.mulf {0}, {1} : !t", tile,
                 add("arith.constant dense<2.0> : !t"));
    case 7:
    case 8:
      if (recipe.hasPins)
        return pin(tile);
      [[fallthrough]];
    case 9:
    case 10:
    case 11:
      return add("arith.addf {0}, {1} : !t", tile,
                 recipe.hasHub ? tiles.front() : pick());
    default:
      return controlFlow(tile, depth);
    }
  }

  void step(int depth) {
    std::string tile = makeTile(pick(), depth);
    tiles.push_back(tile);
    if (random.below(8) == 0)
      store(tile);
  }

  KernelRecipe recipe;
  Random random;
  std::string text;
  std::vector<std::string> tiles;
  int64_t numOps = 0;
  int64_t numNames = 0;
};
} // namespace

OwningOpRef<ModuleOp> fuse::makeRandomKernel(MLIRContext &context,
                                             const KernelRecipe &recipe) {
  context.loadDialect<FuseDialect, arith::ArithDialect, math::MathDialect,
                      scf::SCFDialect>();
  return parseSourceString<ModuleOp>(KernelWriter(recipe).write(), &context);
}

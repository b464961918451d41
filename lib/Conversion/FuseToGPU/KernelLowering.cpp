//===- KernelLowering.cpp - One tile kernel to one function ---------------===//

#include "KernelLowering.h"

#include "Legality.h"
#include "TileConverter.h"
#include "WarpScopes.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

#include <deque>

using namespace mlir;
using namespace mlir::fuse;

/// Every thread runs an inline region once, so its border means nothing here.
static void dissolve(InlineOp op) {
  IRRewriter rewriter(op);
  auto respell = [&](ValueRange values, TypeRange types) {
    SmallVector<Value> results = values;
    for (auto [value, type] : llvm::zip_equal(results, types))
      if (value.getType() != type)
        value = LayoutCastOp::create(rewriter, op.getLoc(), type, value);
    return results;
  };
  Block *body = &op.getBody().front();
  Operation *yield = body->getTerminator();
  rewriter.inlineBlockBefore(body, op,
                             respell(op.getInputs(), body->getArgumentTypes()));
  rewriter.replaceOp(op, respell(yield->getOperands(), op.getResultTypes()));
  rewriter.eraseOp(yield);
}

/// Declares the kernel's shared memory, and returns its size.
static int64_t declareSharedMemory(TileKernelOp kernel) {
  int64_t bytes = 0;
  uint64_t alignment = 0;
  kernel.walk([&](SharedAllocOp op) {
    bytes = std::max(bytes, *op.getOffset() + op.getNumBytes());
    alignment = std::max(alignment, op.getStartAlignment());
  });
  if (alignment == 0)
    return 0;
  // Only an external array without a size becomes `.extern .shared`.
  OpBuilder builder(kernel);
  LLVM::GlobalOp::create(builder, kernel.getLoc(),
                         LLVM::LLVMArrayType::get(builder.getI8Type(), 0),
                         /*isConstant=*/false, LLVM::Linkage::External,
                         sharedMemoryName,
                         /*value=*/Attribute(), alignment,
                         static_cast<unsigned>(NVVM::NVVMMemorySpace::Shared));
  // LLVM may widen a load to the whole of the aligned vector that it is in.
  return llvm::alignTo(bytes, bufferAlignment);
}

static LogicalResult convert(ArrayRef<Operation *> ops,
                             const TileConverter &tiles, bool isScope) {
  if (ops.empty())
    return success();
  MLIRContext *context = ops.front()->getContext();
  RewritePatternSet patterns(context);
  populateKernelPatterns(tiles, patterns);
  populateAccessPatterns(tiles, patterns);
  populateAsyncCopyPatterns(tiles, patterns);
  populateBufferPatterns(tiles, patterns);
  populateBulkCopyPatterns(tiles, patterns);
  populateCastPatterns(tiles, patterns);
  populateConstantPatterns(tiles, patterns);
  populateDotPatterns(tiles, patterns);
  populateElementwisePatterns(tiles, patterns);
  populateReductionPatterns(tiles, patterns);
  populateShapePatterns(tiles, patterns);
  populateWarpgroupPatterns(tiles, patterns);
  scf::populateSCFStructuralTypeConversions(tiles, patterns);

  ConversionTarget target(*context);
  target.addIllegalDialect<FuseDialect>();
  target.markUnknownOpDynamicallyLegal(std::not_fn(usesTilesOrBuffers));
  ConversionConfig config;
  config.foldingMode = DialectConversionFoldingMode::Never;
  config.buildMaterializations = !isScope;
  return applyPartialConversion(ops, target, std::move(patterns), config);
}

/// A type can have other slots in each scope, so each is converted by itself.
static LogicalResult convertTiles(TileKernelOp kernel, const Chip &chip,
                                  const DenseMap<Operation *, Value> &maps) {
  TileConverter outside(kernel, /*scope=*/{}, chip, maps);
  for (auto specialized :
       llvm::make_early_inc_range(kernel.getOps<WarpSpecializeOp>())) {
    auto producers = llvm::filter_to_vector(specialized.getOps<WarpScopeOp>(),
                                            onlyStartsLoads);
    // Each looks at all of the kernel, so make them while that is whole.
    std::deque<TileConverter> inside;
    for (auto scope : specialized.getOps<WarpScopeOp>())
      inside.emplace_back(kernel, scope, chip, maps);
    for (auto [scope, tiles] :
         llvm::zip_equal(specialized.getOps<WarpScopeOp>(), inside))
      if (failed(convert(
              llvm::to_vector(llvm::make_pointer_range(*scope.getBody())),
              tiles, /*isScope=*/true)))
        return failure();
    branchOnWarps(specialized, producers);
  }
  return convert(kernel->getParentOp(), outside, /*isScope=*/false);
}

/// Shared memory must outlast the stores that read it.
static void awaitBulkStores(TileKernelOp kernel) {
  SetVector<Operation *> scopes;
  kernel.walk([&](TmaStoreOp op) {
    Operation *scope = op->getParentOfType<WarpScopeOp>();
    scopes.insert(scope ? scope : kernel);
  });
  for (Operation *scope : scopes) {
    Block *body = &scope->getRegion(0).front();
    OpBuilder builder(
        body, llvm::find_if(*body, llvm::IsaPred<WarpSpecializeOp, YieldOp>));
    TmaWaitOp::create(builder, scope->getLoc());
  }
}

/// Lists the kernel's tensor maps in `maps`, and returns a stand-in for the
/// address of each, since there is no function yet to have parameters.
static SmallVector<Value> findTensorMaps(TileKernelOp kernel,
                                         SmallVectorImpl<TensorMap> &maps,
                                         DenseMap<Operation *, Value> &byOp) {
  SmallVector<Value> standIns;
  OpBuilder builder = OpBuilder::atBlockBegin(kernel.getBody());
  kernel.walk([&](Operation *op) {
    std::optional<TensorMap> map = TensorMap::get(op);
    if (!map)
      return;
    size_t index = llvm::find(maps, *map) - maps.begin();
    if (index == maps.size()) {
      maps.push_back(*map);
      standIns.push_back(LLVM::PoisonOp::create(
          builder, op->getLoc(), builder.getType<LLVM::LLVMPointerType>()));
    }
    byOp[op] = standIns[index];
  });
  return standIns;
}

/// ptxas drops `setmaxnreg` unless it knows how many registers there are at
/// first.
static IntegerAttr getInitialRegisters(TileKernelOp kernel) {
  IntegerAttr registers;
  kernel.walk([&](WarpScopeOp scope) {
    if (scope.getRegisters())
      registers = Builder(kernel).getI32IntegerAttr(
          scope.getParentOp().getInitialRegisters());
  });
  return registers;
}

/// Patterns build more than is used, and each builds its own thread indices.
static void removeRedundantOps(LLVM::LLVMFuncOp function) {
  function.getBody().walk<WalkOrder::PostOrder, ReverseIterator>(
      [](Operation *op) {
        if (isOpTriviallyDead(op))
          op->erase();
      });
  IRRewriter rewriter(function.getContext());
  DominanceInfo dominance;
  eliminateCommonSubExpressions(rewriter, dominance, function);
}

LogicalResult fuse::lowerKernel(TileKernelOp kernel, const Chip &chip,
                                KernelInterface &interface) {
  interface.type = kernel.getFunctionType();
  interface.numThreads = kernel.getWarps() * kLanesPerWarp;
  interface.sharedBytes = declareSharedMemory(kernel);
  Block *module = kernel->getBlock();
  kernel.walk(dissolve);
  awaitBulkStores(kernel);
  IntegerAttr registers = getInitialRegisters(kernel);
  DenseMap<Operation *, Value> maps;
  SmallVector<Value> standIns =
      findTensorMaps(kernel, interface.tensorMaps, maps);
  if (failed(convertTiles(kernel, chip, maps)))
    return failure();

  auto function = *module->getOps<LLVM::LLVMFuncOp>().begin();
  if (registers)
    function->setAttr(NVVM::NVVMDialect::getMaxnregAttrName(), registers);
  for (Value standIn : standIns)
    standIn.replaceAllUsesWith(
        function.front().addArgument(standIn.getType(), standIn.getLoc()));
  removeRedundantOps(function);
  interface.unusedFields = removeUnusedParameters(function);
  for (BlockArgument map : function.getArguments().take_back(standIns.size()))
    function.setArgAttrs(map.getArgNumber(),
                         TensorMap::getAttributes(Builder(function)));
  return success();
}

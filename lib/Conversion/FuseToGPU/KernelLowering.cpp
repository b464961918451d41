//===- KernelLowering.cpp - One tile kernel to one function ---------------===//
//
// Both sides of the calling convention are here. A buffer is passed as its
// fields, an index as an i64 and an i1 as a byte. What the function does not
// use is not passed.
//
//===----------------------------------------------------------------------===//

#include "KernelLowering.h"

#include "Buffer.h"
#include "TileConverter.h"
#include "WarpScopes.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/SCF/Transforms/Patterns.h"
#include "mlir/IR/Dominance.h"
#include "mlir/IR/Iterators.h"
#include "mlir/Transforms/CSE.h"

#include <deque>

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// What a kernel may hold
//===----------------------------------------------------------------------===//

static bool isTileOrBuffer(Type type) {
  return isa<TensorType, BaseMemRefType, AccumulatorType>(type);
}

static bool usesTilesOrBuffers(Operation *op) {
  return llvm::any_of(op->getOperandTypes(), isTileOrBuffer) ||
         llvm::any_of(op->getResultTypes(), isTileOrBuffer);
}

static bool isFromDialect(Operation *op, ArrayRef<StringRef> names) {
  return llvm::is_contained(names, op->getName().getDialectNamespace());
}

/// Whether `op` may stand anywhere. Its scalars are the same in all threads,
/// which is what makes it safe to put barriers under conditions.
static bool isTileLevel(Operation *op) {
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    return !usesTilesOrBuffers(op) ||
           isa<DenseElementsAttr>(constant.getValue());
  if (isFromDialect(op, {"arith", "math"}))
    return !usesTilesOrBuffers(op) ||
           (op->hasTrait<OpTrait::Elementwise>() &&
            isa<TensorType>(op->getResult(0).getType()));
  if (isFromDialect(op, {"index", "ub"}))
    return !usesTilesOrBuffers(op);
  if (isa<memref::ReinterpretCastOp>(op))
    return llvm::all_of(op->getUsers(), llvm::IsaPred<TmaLoadOp, TmaStoreOp>);
  if (isFromDialect(op, {"fuse"}))
    return !isa<LaunchOp, KernelOp>(op);
  return isa<scf::ForOp, scf::IfOp, scf::IndexSwitchOp, scf::WhileOp,
             scf::ConditionOp, scf::YieldOp, affine::AffineApplyOp,
             affine::AffineMinOp, affine::AffineMaxOp, gpu::BlockIdOp,
             gpu::GridDimOp, gpu::BarrierOp, memref::DimOp, memref::LoadOp,
             memref::StoreOp, memref::ExtractStridedMetadataOp>(op);
}

static bool isThreadLevel(Operation *op) {
  return isa<memref::ExtractAlignedPointerAsIndexOp>(op) ||
         (isFromDialect(op, {"gpu", "llvm", "nvvm", "vector"}) &&
          !usesTilesOrBuffers(op));
}

static std::optional<ChipFeature> getNeededFeature(Operation *op) {
  if (isa<WgmmaInitOp, WgmmaOp, WgmmaResultOp, WgmmaWaitOp>(op))
    return ChipFeature::Wgmma;
  if (isa<MBarrierInitOp, TmaStoreOp, TmaWaitOp>(op))
    return ChipFeature::Tma;
  if (auto scope = dyn_cast<WarpScopeOp>(op); scope && scope.getRegisters())
    return ChipFeature::SetMaxRegisters;
  return std::nullopt;
}

static LogicalResult checkOp(Operation *op, const Chip &chip) {
  if (std::optional<ChipFeature> feature = getNeededFeature(op);
      feature && !chip.has(*feature))
    return op->emitOpError("is not available on ")
           << chip.name << "; compile for sm_90a";
  if (auto alloc = dyn_cast<SharedAllocOp>(op); alloc && !alloc.getOffset())
    return op->emitOpError(
        "has no offset; run fuse-allocate-shared-memory first");
  if (isTileLevel(op))
    return success();
  if (isThreadLevel(op)) {
    if (op->getParentOfType<InlineOp>() || op->getParentOfType<MapOp>())
      return success();
    return op->emitOpError("works on one thread, so it must be in fuse.inline");
  }
  return op->emitOpError("is not supported in a tile kernel");
}

LogicalResult fuse::checkLowerable(TileKernelOp kernel, const Chip &chip) {
  if (failed(requireLayouts(kernel)))
    return failure();
  WalkResult walk = kernel.getBody()->walk<WalkOrder::PreOrder>(
      [&](Operation *op) -> WalkResult { return checkOp(op, chip); });
  return failure(walk.wasInterrupted());
}

//===----------------------------------------------------------------------===//
// The calling convention
//===----------------------------------------------------------------------===//

static SmallVector<Type> getFieldTypes(Type argument) {
  if (auto buffer = dyn_cast<MemRefType>(argument))
    return Buffer::getFieldTypes(buffer);
  if (isa<FloatType>(argument))
    return {argument};
  return {
      IntegerType::get(argument.getContext(), 8 * getStorageBytes(argument))};
}

SmallVector<Value> KernelInterface::getParameters(OpBuilder &builder,
                                                  Location loc,
                                                  ValueRange arguments) const {
  ThreadBuilder host(loc, builder, /*numWarps=*/1);
  SmallVector<Value> fields;
  SmallVector<size_t> firstFields;
  for (auto [declared, value] : llvm::zip_equal(type.getInputs(), arguments)) {
    firstFields.push_back(fields.size());
    if (auto buffer = dyn_cast<MemRefType>(declared))
      llvm::append_range(fields,
                         Buffer::extractFields(host, loc, buffer, value));
    else
      fields.push_back(host.resize(value, getFieldTypes(declared).front()));
  }
  SmallVector<Value> parameters;
  for (auto [index, field] : llvm::enumerate(fields))
    if (!unusedFields[index])
      parameters.push_back(field);
  for (const TensorMap &map : tensorMaps) {
    SmallVector<Value> own(
        ArrayRef(fields).drop_front(firstFields[map.arguments[0]]));
    if (map.arguments.size() > 1)
      own.truncate(1);
    for (unsigned scalar : llvm::drop_begin(map.arguments))
      own.push_back(
          host.resize(fields[firstFields[scalar]], host.getI64Type()));
    parameters.push_back(map.encode(host, Buffer(map.type, own)));
  }
  return parameters;
}

namespace {
struct LowerTileKernel final : TilePattern<TileKernelOp> {
  using Base::Base;
  LogicalResult
  matchAndRewrite(TileKernelOp kernel, Adaptor,
                  ConversionPatternRewriter &rewriter) const override {
    LLVM::LLVMFuncOp function = createFunction(kernel, rewriter);
    Block *entry = function.addEntryBlock(rewriter);
    rewriter.setInsertionPointToStart(entry);
    ThreadBuilder builder = tiles.getBuilder(kernel, rewriter);

    TypeConverter::SignatureConversion arguments(kernel.getNumArguments());
    ValueRange rest = entry->getArguments();
    for (auto [index, type] : llvm::enumerate(kernel.getArgumentTypes())) {
      Slots fields = rest.take_front(getFieldTypes(type).size());
      rest = rest.drop_front(fields.size());
      if (!isa<MemRefType>(type))
        fields[0] = builder.resize(fields[0], type);
      arguments.remapInput(index, fields);
    }
    Block *body =
        rewriter.applySignatureConversion(kernel.getBody(), arguments);
    Operation *yield = body->getTerminator();
    rewriter.mergeBlocks(body, entry);
    rewriter.setInsertionPoint(yield);
    rewriter.replaceOpWithNewOp<LLVM::ReturnOp>(yield, ValueRange());
    rewriter.eraseOp(kernel);
    return success();
  }

private:
  static LLVM::LLVMFuncOp createFunction(TileKernelOp kernel,
                                         OpBuilder &builder) {
    SmallVector<Type> parameters;
    for (Type type : kernel.getArgumentTypes())
      llvm::append_range(parameters, getFieldTypes(type));
    auto function = LLVM::LLVMFuncOp::create(
        builder, kernel.getLoc(), kernel.getName(),
        LLVM::LLVMFunctionType::get(builder.getType<LLVM::LLVMVoidType>(),
                                    parameters));
    function->setAttr(gpu::GPUDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getKernelFuncAttrName(),
                      builder.getUnitAttr());
    function->setAttr(NVVM::NVVMDialect::getReqntidAttrName(),
                      builder.getDenseI32ArrayAttr(
                          {int32_t(kernel.getWarps() * kLanesPerWarp), 1, 1}));
    return function;
  }
};
} // namespace

//===----------------------------------------------------------------------===//
// The lowering
//===----------------------------------------------------------------------===//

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
  patterns.add<LowerTileKernel>(tiles, context);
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

static llvm::BitVector removeUnusedParameters(LLVM::LLVMFuncOp function) {
  Block &entry = function.front();
  llvm::BitVector unused;
  for (BlockArgument parameter : entry.getArguments())
    unused.push_back(parameter.use_empty());
  entry.eraseArguments(unused);
  function.setFunctionType(
      LLVM::LLVMFunctionType::get(function.getFunctionType().getReturnType(),
                                  llvm::to_vector(entry.getArgumentTypes())));
  return unused;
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

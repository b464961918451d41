//===- BlockOps.cpp - Syntax of the steps, and which args they accept -----===//
//
// The verifiers here judge each op by the kinds of its FuseArgs. Positions,
// shapes and element types involve other steps: see KernelVerifier.h.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/BlockOps.h"

#include "ArgSyntax.h"
#include "mlir/Interfaces/ViewLikeInterface.h"

using namespace mlir;
using namespace mlir::fuse;

static ParseResult
parseOptionalExtents(OpAsmParser &parser,
                     SmallVectorImpl<OpAsmParser::UnresolvedOperand> &dynamic,
                     DenseI64ArrayAttr &extents) {
  if (failed(parser.parseOptionalLSquare()))
    return success();
  if (failed(parser.parseOptionalRSquare()))
    return failure(parseDynamicIndexList(parser, dynamic, extents, nullptr,
                                         AsmParser::Delimiter::None) ||
                   parser.parseRSquare());
  extents = parser.getBuilder().getDenseI64ArrayAttr({});
  return success();
}

static void printOptionalExtents(OpAsmPrinter &printer, Operation *op,
                                 OperandRange dynamic,
                                 DenseI64ArrayAttr extents) {
  if (!extents)
    return;
  printer << ' ';
  printDynamicIndexList(printer, op, dynamic, extents.asArrayRef());
}

static ParseResult parseOptionalKind(OpAsmParser &parser,
                                     vector::CombiningKindAttr &kind) {
  SMLoc loc = parser.getCurrentLocation();
  StringRef name;
  if (failed(parser.parseOptionalKeyword(&name)))
    return success();
  std::optional<vector::CombiningKind> known =
      vector::symbolizeCombiningKind(name);
  if (!known)
    return parser.emitError(loc, "Unsupported reduction kind: ") << name;
  kind = vector::CombiningKindAttr::get(parser.getContext(), *known);
  return success();
}

static void printOptionalKind(OpAsmPrinter &printer, Operation *,
                              vector::CombiningKindAttr kind) {
  if (kind)
    printer << ' ' << vector::stringifyCombiningKind(kind.getValue());
}

static ParseResult parseArgList(OpAsmParser &parser, ArrayAttr &list) {
  SmallVector<Attribute> args;
  if (parser.parseCommaSeparatedList(
          [&] { return parser.parseAttribute(args.emplace_back()); }))
    return failure();
  list = parser.getBuilder().getArrayAttr(args);
  return success();
}

static void printArgList(OpAsmPrinter &printer, Operation *, ArrayAttr list) {
  llvm::interleaveComma(list, printer);
}

#define GET_OP_CLASSES
#include "fuse-mlir/Dialect/BlockOps.cpp.inc"

void FuseDialect::registerBlockOps() {
  addOperations<
#define GET_OP_LIST
#include "fuse-mlir/Dialect/BlockOps.cpp.inc"
      >();
}

FuseArg mlir::fuse::withoutHint(FuseArg arg) {
  if (auto input = dyn_cast<InputAttr>(arg))
    return InputAttr::get(arg.getContext(), input.getPosition());
  if (auto output = dyn_cast<OutputAttr>(arg))
    return OutputAttr::get(arg.getContext(), output.getPosition());
  return arg;
}

static LogicalResult verifyMixedSizes(Operation *op, ArrayRef<int64_t> sizes,
                                      ValueRange dynamic) {
  if (llvm::count_if(sizes, ShapedType::isDynamic) !=
      static_cast<int64_t>(dynamic.size()))
    return op->emitOpError("needs one operand for each dynamic size");
  if (static_cast<int64_t>(sizes.size()) > maxRank)
    return op->emitOpError("has rank ")
           << sizes.size() << ", past the limit of " << maxRank;
  for (int64_t size : sizes)
    if (size < 0 && ShapedType::isStatic(size))
      return op->emitOpError("has the negative size ") << size;
  return success();
}

LogicalResult BindShapeOp::verify() {
  if (!isa<InputAttr, OutputAttr>(getBuffer()))
    return emitOpError("binds an input or an output, not ")
           << getBuffer().describeKind();
  return verifyMixedSizes(*this, getStaticSizes(), getSizes());
}

//===----------------------------------------------------------------------===//
// BlockOp and its body
//===----------------------------------------------------------------------===//

void BlockOp::build(OpBuilder &builder, OperationState &state,
                    ArrayRef<OpFoldResult> extents) {
  auto [sizes, dynamic] = decomposeMixedValues(extents);
  build(builder, state, dynamic, builder.getDenseI64ArrayAttr(sizes),
        /*refLayout=*/nullptr, /*width=*/nullptr);
  state.regions.front()->emplaceBlock();
}

SmallVector<Attribute> BlockOp::getDefaultShapeSources() {
  if (auto concrete = dyn_cast_if_present<ConcreteAttr>(getRefLayoutAttr()))
    return {concrete.getArg()};
  if (auto walked = dyn_cast_if_present<VirtualAttr>(getRefLayoutAttr()))
    return {walked.getShape()};
  for (WriteOp write : getOps<WriteOp>())
    if (!write.getMap() && isa<OutputAttr>(write.getDest()))
      return {write.getDest()};

  SmallVector<Attribute> sources;
  llvm::SmallDenseSet<FuseArg> ownLocals;
  walk([&](Operation *op) {
    if (auto write = dyn_cast<WriteOp>(op))
      ownLocals.insert(write.getDest());
    auto read = dyn_cast<ReadOp>(op);
    if (read && !read.getMap() && !ownLocals.contains(read.getSource()))
      sources.push_back(read.getSource());
  });
  return sources;
}

static bool isEpilogue(BlockOp block) {
  return llvm::any_of(block->getBlock()->getOps<MatmulOp>(),
                      [&](MatmulOp op) { return op->isBeforeInBlock(block); });
}

static LogicalResult verifyConcrete(BlockOp block, FuseArg arg) {
  if (isa<InputAttr, OutputAttr>(arg))
    return success();
  // Burn's wording, misspelling included: people search for it.
  InFlightDiagnostic error =
      block.emitOpError(isEpilogue(block) ? "Invalid ref layout"
                                          : "Invalid concreate ref layout");
  error.attachNote() << "it wraps " << arg << ", " << arg.describeKind()
                     << ", which has no memory order of its own";
  error.attachNote() << "name an input or an output, use a #fuse.virtual "
                        "layout, or omit ref_layout and let inference choose";
  return error;
}

LogicalResult BlockOp::verify() {
  if (auto concrete = dyn_cast_if_present<ConcreteAttr>(getRefLayoutAttr()))
    if (failed(verifyConcrete(*this, concrete.getArg())))
      return failure();
  auto walked = dyn_cast_if_present<VirtualAttr>(getRefLayoutAttr());
  if (walked &&
      !isa<InputAttr, ReshapedAttr, SwapDimsAttr, ArrayAttr>(walked.getShape()))
    return emitOpError("has a virtual layout of ")
           << walked.getShape()
           << "; give an input, a view of one, or a list of sizes";
  if (getWidth() && (!llvm::isPowerOf2_32(*getWidth()) || *getWidth() > 16))
    return emitOpError("width must be 1, 2, 4, 8 or 16");
  return verifyMixedSizes(
      *this, getStaticExtents().value_or(ArrayRef<int64_t>()), getExtents());
}

LogicalResult IndexOp::verify() {
  if (!(*this)->getParentOfType<BlockOp>())
    return emitOpError("must be inside a 'fuse.block'");
  return success();
}

static LogicalResult verifySymbols(Operation *op, std::optional<AffineMap> map,
                                   ValueRange symbols) {
  size_t expected = map ? map->getNumSymbols() : 0;
  if (symbols.size() != expected)
    return op->emitOpError("has ")
           << symbols.size() << " index operand(s) for a map with " << expected
           << " symbol(s)";
  return success();
}

LogicalResult ReadOp::verify() {
  if (!(*this)->getParentOfType<BlockOp>())
    return emitOpError("must be inside a 'fuse.block'");
  return verifySymbols(*this, getMap(), getSymbols());
}

LogicalResult WriteOp::verify() {
  if (!isa<OutputAttr, LocalAttr>(getDest())) {
    InFlightDiagnostic error = emitOpError("cannot write to ")
                               << getDest().describeKind();
    error.attachNote() << "write to a #fuse.output, or to a #fuse.local for a "
                          "later step";
    return error;
  }
  if (getMap() && isa<LocalAttr>(getDest()))
    return emitOpError("cannot write a local through a map; a local has its "
                       "block's shape, so put the map on the read");
  return verifySymbols(*this, getMap(), getSymbols());
}

//===----------------------------------------------------------------------===//
// ReduceOp
//===----------------------------------------------------------------------===//

LogicalResult ReduceOp::verify() {
  if (getKind().has_value() == !getCombiner().empty())
    return emitOpError("needs either a kind or a combiner region");
  if (getSources().empty() || getDests().empty())
    return emitOpError("needs a source and a result");
  if (getKind() && (getSources().size() != 1 || getDests().size() != 1))
    return emitOpError("with a kind has one source and one result");
  if (!getKind() && !getInits())
    return emitOpError("with a combiner needs 'init' values");
  if (getInits() && getInits()->size() != getDests().size())
    return emitOpError("needs one initial value for each result");
  for (FuseArg dest : getDests().getAsRange<FuseArg>()) {
    if (isa<LocalAttr>(dest))
      continue;
    InFlightDiagnostic error = emitOpError("cannot reduce into ")
                               << dest.describeKind();
    error.attachNote() << "reduce into a #fuse.local, and write that to an "
                          "output in a block";
    return error;
  }
  return success();
}

//===----------------------------------------------------------------------===//
// MatmulOp
//===----------------------------------------------------------------------===//

/// The op of `kernel` that gives `arg` its value, if any does.
static Operation *findProducer(Operation *kernel, FuseArg arg) {
  Operation *producer = nullptr;
  kernel->walk([&](Operation *op) {
    auto write = dyn_cast<WriteOp>(op);
    auto reduce = dyn_cast<ReduceOp>(op);
    // Later steps have not been verified yet, so their attributes may be null.
    if ((write && write.getProperties().dest == arg) ||
        (reduce && reduce.getProperties().dests &&
         llvm::is_contained(reduce.getDests(), arg)))
      producer = op;
  });
  return producer;
}

static LogicalResult verifyIsInput(MatmulOp matmul, const Twine &role,
                                   FuseArg arg) {
  if (isa<InputAttr>(arg))
    return success();
  InFlightDiagnostic error = matmul.emitOpError("Input must be concrete");
  error.attachNote() << "the " << role << " is " << arg << ", "
                     << arg.describeKind();
  if (Operation *producer = findProducer(matmul->getParentOp(), arg))
    error.attachNote(producer->getLoc()) << "that value is produced here";
  error.attachNote() << "write the value out in an earlier kernel, and pass it "
                        "to this one as an input";
  return error;
}

static LogicalResult verifyOperand(MatmulOp matmul, StringRef role,
                                   Attribute operand) {
  if (auto arg = dyn_cast<FuseArg>(operand))
    return verifyIsInput(matmul, role, arg);
  auto quantized = dyn_cast<QuantizedAttr>(operand);
  if (!quantized)
    return matmul.emitOpError()
           << role << " must be a #fuse.input or a #fuse.quantized, not "
           << operand;
  if (failed(verifyIsInput(matmul, role + "'s data", quantized.getData())) ||
      failed(verifyIsInput(matmul, role + "'s scales", quantized.getScales())))
    return failure();
  if (!llvm::is_contained({8U, 4U, 2U}, quantized.getBits()))
    return matmul.emitOpError()
           << role << " has values of " << quantized.getBits()
           << " bits; use 8, 4 or 2";
  return success();
}

LogicalResult MatmulOp::verify() {
  if (failed(verifyOperand(*this, "lhs", getLhs())) ||
      failed(verifyOperand(*this, "rhs", getRhs())) ||
      (getAcc() && failed(verifyIsInput(*this, "acc", *getAcc()))))
    return failure();
  if (!isa<LocalAttr>(getDest()))
    return emitOpError("must write to a local, not to ")
           << getDest().describeKind();
  if (*(*this)->getBlock()->getOps<MatmulOp>().begin() != *this)
    return emitOpError("is this kernel's second; give it a kernel of its own");
  return success();
}

//===- InlineOp.cpp - Verifiers for the border of an inline region --------===//
//
// The region's arguments and the op's results are the declarations; operands
// and yielded values are checked against them. Errors that start with a capital
// letter or name `inline_mgpu_p` have a documented wording, in which "array"
// means a tile and "reference" a buffer.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Dialect/TileOps.h"

#include "mlir/IR/AsmState.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isTileWithLayout(Type type) {
  return isTile(type) &&
         isLayoutAttr(cast<RankedTensorType>(type).getEncoding());
}

/// The value's name in the printed IR. Naming must not verify the IR again.
static std::string getName(Value value) {
  std::string name;
  llvm::raw_string_ostream stream(name);
  value.printAsOperand(stream, OpPrintingFlags().assumeVerified());
  return name;
}

/// A shape as the documented errors spell it: (64, 8).
static std::string formatTuple(RankedTensorType type) {
  std::string text;
  llvm::raw_string_ostream stream(text);
  stream << '(';
  llvm::interleaveComma(type.getShape(), stream);
  stream << (type.getRank() == 1 ? ",)" : ")");
  return text;
}

//===----------------------------------------------------------------------===//
// Operands
//===----------------------------------------------------------------------===//

static LogicalResult verifyArgumentDeclaration(InlineOp op,
                                               BlockArgument declared) {
  if (isTileWithLayout(declared.getType()) ||
      isa<MemRefType>(declared.getType()))
    return success();
  InFlightDiagnostic error = op.emitOpError(
      "inline_mgpu_p only supports only SomeLayout and RefType arg types.");
  error.attachNote(declared.getLoc())
      << "argument " << declared.getArgNumber() << " is declared as "
      << declared.getType();
  error.attachNote() << "declare a tile with a layout, or a memref; the region "
                        "can use scalars from outside directly";
  return error;
}

static LogicalResult verifyOperand(InlineOp op, Value operand,
                                   BlockArgument declared) {
  auto tile = dyn_cast<RankedTensorType>(operand.getType());
  auto declaredTile = dyn_cast<RankedTensorType>(declared.getType());
  bool bothTiles = tile && declaredTile;
  if (bothTiles ? tile.dropEncoding() != declaredTile.dropEncoding()
                : operand.getType() != declared.getType()) {
    InFlightDiagnostic error = op.emitOpError("Mismatched type: ")
                               << operand.getType() << ", "
                               << declared.getType();
    error.attachNote(operand.getLoc()) << "the operand is defined here";
    error.attachNote(declared.getLoc())
        << "it is declared here; only a tile's layout may be left out";
    return error;
  }
  if (!bothTiles || !tile.getEncoding() || layoutsAgree(op, operand, declared))
    return success();
  InFlightDiagnostic error = op.emitOpError("Unexpected layout for ")
                             << getName(operand)
                             << " (expected: " << declaredTile.getEncoding()
                             << ")";
  error.attachNote(operand.getLoc())
      << "the operand gets the layout " << tile.getEncoding() << " here";
  error.attachNote() << "put a fuse.layout_cast before the region, change the "
                        "declaration, or leave the operand's layout to "
                        "inference";
  return error;
}

LogicalResult InlineOp::verify() {
  Block::BlockArgListType declared = getBody().getArguments();
  if (getInputs().size() != declared.size()) {
    InFlightDiagnostic error = emitOpError("Mismatched type shape: ")
                               << getInputs().size()
                               << " != " << declared.size();
    error.attachNote() << "these are the numbers of operands and of region "
                          "arguments; each operand needs one declaration";
    return error;
  }
  for (auto [operand, argument] : llvm::zip_equal(getInputs(), declared))
    if (failed(verifyArgumentDeclaration(*this, argument)) ||
        failed(verifyOperand(*this, operand, argument)))
      return failure();
  return success();
}

//===----------------------------------------------------------------------===//
// Results
//===----------------------------------------------------------------------===//

/// Says which side is which: the documented wordings read backwards.
static LogicalResult explainSides(InFlightDiagnostic error, OpResult declared,
                                  Value produced, StringRef advice) {
  error.attachNote(declared.getLoc())
      << "result " << declared.getResultNumber() << " is declared as "
      << declared.getType();
  error.attachNote(produced.getLoc())
      << "the region produces " << produced.getType() << " here";
  error.attachNote() << advice;
  return error;
}

static LogicalResult verifyResultDeclaration(InlineOp op, OpResult declared,
                                             Value produced) {
  Type type = declared.getType();
  if (isa<MemRefType>(type) ? isTile(produced.getType())
                            : isTile(type) && !isTile(produced.getType()))
    return explainSides(op.emitOpError("Unexpected type ")
                            << type << " for value " << getName(produced),
                        declared, produced,
                        "a region declares and yields tiles only; it writes "
                        "to buffers in place");
  if (isTileWithLayout(type))
    return success();
  InFlightDiagnostic error = op.emitOpError(
      "inline_mgpu_p only supports plgpu.ShapeDtypeStruct return types.");
  error.attachNote() << "result " << declared.getResultNumber()
                     << " is declared as " << type
                     << ", but must be a tile with a static shape, an element "
                        "type and a layout";
  return error;
}

static LogicalResult verifyYielded(InlineOp op, OpResult declared,
                                   Value produced) {
  auto want = cast<RankedTensorType>(declared.getType());
  auto have = cast<RankedTensorType>(produced.getType());
  if (have.getElementType() != want.getElementType()) {
    // A Type would be printed in quotes.
    auto name = [](Type type) { return TypeAttr::get(type); };
    return explainSides(
        op.emitOpError("Array dtype mismatch: expected ")
            << name(have.getElementType()) << " got "
            << name(want.getElementType()) << ".",
        declared, produced,
        "convert the elements inside the region, or change the declaration");
  }
  if (have.getShape() != want.getShape())
    return explainSides(
        op.emitOpError("Array shape mismatch: expected ")
            << formatTuple(want) << " got " << formatTuple(have) << ".",
        declared, produced,
        "reshape the tile inside the region, or change the declaration");
  if (have.getEncoding() && !layoutsAgree(op, produced, declared))
    return explainSides(op.emitOpError("Array layout mismatch: expected ")
                            << have.getEncoding() << " got "
                            << want.getEncoding() << ".",
                        declared, produced,
                        "put a fuse.layout_cast to the declared layout inside "
                        "the region, or change the declaration");
  return success();
}

/// Analyses learn from the operands alone what the region may touch.
static LogicalResult verifyCaptures(InlineOp op) {
  Region &body = op.getBody();
  WalkResult walk = body.walk([&](Operation *user) {
    for (Value value : user->getOperands()) {
      if (!isa<TensorType, BaseMemRefType>(value.getType()) ||
          body.isAncestor(value.getParentRegion()))
        continue;
      InFlightDiagnostic error =
          user->emitOpError("uses a tile or a buffer from outside fuse.inline");
      error.attachNote(op.getLoc())
          << "pass it as an operand, and declare it as a region argument";
      return WalkResult::interrupt();
    }
    return WalkResult::advance();
  });
  return failure(walk.wasInterrupted());
}

LogicalResult InlineOp::verifyRegions() {
  Block &body = getBody().front();
  auto yield = body.empty() ? YieldOp() : dyn_cast<YieldOp>(body.back());
  if (!yield)
    return emitOpError("needs a region that ends in fuse.yield");
  if (yield->getNumOperands() != getNumResults())
    return emitOpError("declares ")
           << getNumResults() << " results, but its region yields "
           << yield->getNumOperands();
  for (auto [declared, produced] :
       llvm::zip_equal(getResults(), yield->getOperands()))
    if (failed(verifyResultDeclaration(*this, declared, produced)) ||
        failed(verifyYielded(*this, declared, produced)))
      return failure();
  return verifyCaptures(*this);
}

//===----------------------------------------------------------------------===//
// UnpackOp and PackOp
//===----------------------------------------------------------------------===//

static LogicalResult verifyRegisters(Operation *op, RankedTensorType tile,
                                     VectorType registers) {
  if (!op->getParentOfType<InlineOp>())
    return op->emitOpError("is valid only inside fuse.inline");
  if (!isTileWithLayout(tile))
    return op->emitOpError("needs a tile with a layout, but got ") << tile;
  llvm::Expected<Layout> layout =
      resolveLayout(tile.getEncoding(), tile.getShape(), getLayoutWarps(op));
  if (!layout)
    return op->emitOpError(toString(layout.takeError()));
  if (layout->getNumSlots() != registers.getNumElements())
    return op->emitOpError("has a vector of ")
           << registers.getNumElements() << " elements, but each thread holds "
           << layout->getNumSlots() << " of " << tile;
  return success();
}

LogicalResult UnpackOp::verify() {
  return verifyRegisters(*this, getTile().getType(), getRegisters().getType());
}

LogicalResult PackOp::verify() {
  return verifyRegisters(*this, getTile().getType(), getRegisters().getType());
}

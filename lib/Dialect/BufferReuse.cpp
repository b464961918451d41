//===- BufferReuse.cpp - One memref as two operands of a launch -----------===//
//
// Points run in no order, and a schedule may compute a value again wherever it
// is read. So an input may share an output's memory only if each element is
// read at just the point that overwrites it, on the way to its new value.
//
//===----------------------------------------------------------------------===//

#include "BufferReuse.h"

#include "fuse-mlir/Dialect/BlockOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"

using namespace mlir;
using namespace mlir::fuse;

/// Looks through the views that cover all of their source.
static Value getMemory(Value buffer) {
  while (isa_and_present<memref::CastOp, memref::CollapseShapeOp,
                         memref::ExpandShapeOp, memref::TransposeOp>(
      buffer.getDefiningOp()))
    buffer = buffer.getDefiningOp()->getOperand(0);
  return buffer;
}

/// The reads and steps that take elements from `arg`, under any view.
static SmallVector<Operation *> findReaders(KernelOp kernel, FuseArg arg) {
  auto isArg = [&](FuseArg named) {
    return withoutHint(named) == arg ? WalkResult::interrupt()
                                     : WalkResult::advance();
  };
  SmallVector<Operation *> readers;
  kernel.walk([&](Operation *op) {
    SmallVector<Attribute> sources;
    if (auto read = dyn_cast<ReadOp>(op))
      sources = {read.getSource()};
    else if (auto reduce = dyn_cast<ReduceOp>(op))
      sources = {reduce.getSources(), reduce.getInitsAttr()};
    else if (auto matmul = dyn_cast<MatmulOp>(op))
      sources = {matmul.getLhs(), matmul.getRhs(), matmul.getAccAttr()};
    if (llvm::any_of(sources, [&](Attribute source) {
          return source && source.walk(isArg).wasInterrupted();
        }))
      readers.push_back(op);
  });
  return readers;
}

/// Whether the value that `write` stores is computed from that of `read`.
static bool feeds(ReadOp read, WriteOp write) {
  SetVector<Operation *> reached;
  reached.insert(read);
  for (size_t i = 0; i < reached.size(); ++i) {
    Operation *op = reached[i];
    // Of an op with several results, the one that matters may not follow.
    if (op->hasTrait<OpTrait::IsTerminator>() && op->getNumOperands() == 1)
      reached.insert(op->getParentOp());
    else if (op->getNumRegions() == 0 || op->getNumResults() == 1)
      reached.insert_range(op->getUsers());
  }
  return reached.contains(write);
}

namespace {
struct Race {
  Operation *op;
  StringRef reason;
};
} // namespace

static std::optional<Race> findRace(KernelOp kernel, InputAttr input,
                                    WriteOp write) {
  SmallVector<Operation *> readers = findReaders(kernel, input);
  if (readers.empty())
    return std::nullopt;
  if (write.getMap())
    return Race{write, "this write moves elements to other places"};
  for (Operation *reader : readers) {
    auto read = dyn_cast<ReadOp>(reader);
    if (!read || read.getMap() || withoutHint(read.getSource()) != input)
      return Race{reader, "this reads elements that other threads overwrite"};
    if (!feeds(read, write))
      return Race{reader, "the write does not use this read, so it may come "
                          "first"};
  }
  BlockOp block = write.getParentOp();
  for (WriteOp defined : block.getOps<WriteOp>())
    for (Operation *reader :
         findReaders(kernel, withoutHint(defined.getDest())))
      if (!block->isAncestor(reader))
        return Race{reader, "this step may compute its operand from the "
                            "input again, after the write"};
  return std::nullopt;
}

static LogicalResult verifyInPlace(KernelOp kernel, LaunchOp launch,
                                   unsigned input, unsigned output) {
  auto refuse = [&](Operation *cause, const Twine &reason) -> LogicalResult {
    InFlightDiagnostic error = launch.emitOpError("reuses input ")
                               << input << " as output " << output
                               << ", which would race";
    error.attachNote(cause->getLoc()) << reason;
    error.attachNote() << "give the output a buffer of its own, or launch on "
                          "tensors, which are copied where they must be";
    return error;
  };
  if (launch.getInputs()[input] != launch.getOutputs()[output] ||
      kernel.getInputs()[input] != kernel.getOutputs()[output])
    return refuse(kernel, "the kernel sees that memory through two views");

  MLIRContext *context = kernel.getContext();
  for (BlockOp block : kernel.getOps<BlockOp>())
    for (WriteOp write : block.getOps<WriteOp>())
      if (withoutHint(write.getDest()) == OutputAttr::get(context, output))
        if (std::optional<Race> race =
                findRace(kernel, InputAttr::get(context, input), write))
          return refuse(race->op, race->reason);
  return success();
}

LogicalResult fuse::verifyBufferReuse(KernelOp kernel, LaunchOp launch) {
  if (!launch.hasPureBufferSemantics())
    return success();
  llvm::SmallDenseMap<Value, unsigned> outputs;
  for (auto [i, buffer] : llvm::enumerate(launch.getOutputs()))
    if (auto [first, isNew] = outputs.try_emplace(getMemory(buffer), i); !isNew)
      return launch.emitOpError("passes one buffer as outputs ")
             << first->second << " and " << i;
  for (auto [i, buffer] : llvm::enumerate(launch.getInputs()))
    if (auto output = outputs.find(getMemory(buffer));
        output != outputs.end() &&
        failed(verifyInPlace(kernel, launch, i, output->second)))
      return failure();
  return success();
}

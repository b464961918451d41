//===- HostAssertions.cpp - From cf.assert to a returned status -----------===//

#include "Assertions.h"

#include "HostOps.h"
#include "fuse-mlir/Conversion/Host/Branches.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "llvm/Support/FormatVariadic.h"

using namespace mlir;
using namespace mlir::fuse;

/// The metadata of a FusedLoc whose parts are alternatives.
constexpr llvm::StringLiteral anyOfMark = "fuse.any_of";

static void appendPlaces(Location loc, SetVector<Location> &places) {
  auto fused = dyn_cast<FusedLocWith<StringAttr>>(loc);
  if (fused && fused.getMetadata() == anyOfMark)
    places.insert_range(fused.getLocations());
  else if (auto place = loc->findInstanceOf<FileLineColLoc>())
    places.insert(place);
}

Location fuse::getSharedLocation(ArrayRef<cf::AssertOp> twins) {
  SetVector<Location> places;
  for (cf::AssertOp twin : twins)
    appendPlaces(twin.getLoc(), places);
  Location first = twins.front()->getLoc();
  if (places.size() < 2)
    return first;
  return FusedLoc::get(places.getArrayRef(),
                       StringAttr::get(first.getContext(), anyOfMark),
                       first.getContext());
}

std::string fuse::describe(cf::AssertOp assertion) {
  constexpr size_t mostPlaces = 4;
  SetVector<Location> places;
  appendPlaces(assertion.getLoc(), places);
  SmallVector<std::string> texts;
  for (Location loc : places.getArrayRef().take_front(mostPlaces))
    if (auto place = dyn_cast<FileLineColLoc>(loc))
      texts.push_back(llvm::formatv("{0}:{1}:{2}",
                                    place.getFilename().getValue(),
                                    place.getLine(), place.getColumn()));
  if (places.size() > mostPlaces)
    texts.push_back(std::to_string(places.size() - mostPlaces) + " more");
  return llvm::join(texts, " or ") + (texts.empty() ? "" : ": ") +
         assertion.getMsg().str();
}

Block *FailureExit::getBlock() {
  if (block)
    return block;
  Location loc = function.getLoc();
  OpBuilder builder(function);
  block = builder.createBlock(&function.getBody(), function.end(),
                              builder.getI32Type(), loc);
  SmallVector<Value> results = {block->getArgument(0)};
  for (Type type : function.getResultTypes().drop_front())
    results.push_back(
        arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type)));
  func::ReturnOp::create(builder, loc, results);
  return block;
}

void FailureExit::leaveUnless(Operation *op, Value isFine, Value status) {
  Block *before = op->getBlock();
  Block *after = before->splitBlock(op);
  auto builder = OpBuilder::atBlockEnd(before);
  cf::CondBranchOp::create(builder, op->getLoc(), isFine, after, ValueRange(),
                           getBlock(), status);
}

/// Nothing can return from inside an `scf` op, so those around the assertions
/// become branches.
static void flattenAround(ArrayRef<cf::AssertOp> assertions,
                          func::FuncOp function) {
  DenseSet<Operation *> enclosing;
  for (cf::AssertOp assertion : assertions)
    for (Operation *op = assertion->getParentOp(); op != function;
         op = op->getParentOp())
      enclosing.insert(op);
  lowerToBranches(function,
                  [&](Operation *op) { return enclosing.contains(op); });
}

void FailureExit::lowerAssertions(SmallVectorImpl<std::string> &messages) {
  SmallVector<cf::AssertOp> assertions;
  walkHostCode(function, [&](Operation *op) {
    if (auto assertion = dyn_cast<cf::AssertOp>(op)) {
      assertions.push_back(assertion);
      messages.push_back(describe(assertion));
    }
  });
  flattenAround(assertions, function);

  // Backwards, so that each split moves few ops.
  int64_t status = messages.size();
  for (cf::AssertOp assertion : llvm::reverse(assertions)) {
    OpBuilder builder(assertion);
    leaveUnless(assertion, assertion.getArg(),
                arith::ConstantIntOp::create(builder, assertion.getLoc(),
                                             status--, /*width=*/32));
    assertion.erase();
  }
}

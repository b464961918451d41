//===- DeviceAssertions.cpp - From cf.assert to a flag in memory ----------===//
//
// An assertion often guards the load or the division that follows it, so a
// thread that fails one must run nothing more. Each region hands on whether it
// is still fine, and what it did not compute is zero.
//
//===----------------------------------------------------------------------===//

#include "Assertions.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/IR/PatternMatch.h"

using namespace mlir;
using namespace mlir::fuse;

static bool asserts(Operation &op) {
  return op.walk([](cf::AssertOp) { return WalkResult::interrupt(); })
      .wasInterrupted();
}

/// Whether a failure inside `op` stops what follows `op` too.
static bool passesFailureOn(Operation &op) {
  return isa<cf::AssertOp, scf::IfOp, scf::ForOp, scf::WhileOp>(op) &&
         asserts(op);
}

namespace {
class AssertionLowering {
public:
  AssertionLowering(Value flags, const DenseMap<Operation *, int64_t> &numbers)
      : builder(flags.getContext()), flags(flags), numbers(numbers) {}

  /// Lowers the assertions of `block`, and returns whether all of them held.
  Value lower(Block &block);

private:
  Value lower(cf::AssertOp assertion);
  Value lower(scf::IfOp branch);
  Value lower(scf::ForOp loop);
  Value lower(scf::WhileOp loop);
  Value guard(Block &block, Block::iterator first, Value isFine);
  Value getBool(Location loc, bool value) {
    return arith::ConstantOp::create(builder, loc, builder.getBoolAttr(value));
  }

  OpBuilder builder;
  Value flags;
  const DenseMap<Operation *, int64_t> &numbers;
};
} // namespace

static void appendOperand(Operation *op, Value value) {
  op->insertOperands(op->getNumOperands(), value);
}

/// Makes the ops from `first` on run only if `isFine`, lowers them, and returns
/// whether all is still fine.
Value AssertionLowering::guard(Block &block, Block::iterator first,
                               Value isFine) {
  Operation *terminator = block.getTerminator();
  if (&*first == terminator)
    return isFine;
  Location loc = first->getLoc();
  SmallVector<Type> types(terminator->getOperandTypes());
  types.push_back(builder.getI1Type());
  builder.setInsertionPoint(&block, first);
  auto branch = scf::IfOp::create(builder, loc, types, isFine,
                                  /*withElseRegion=*/true);

  builder.setInsertionPointToEnd(branch.elseBlock());
  SmallVector<Value> zeros;
  for (Type type : types)
    zeros.push_back(
        arith::ConstantOp::create(builder, loc, builder.getZeroAttr(type)));
  scf::YieldOp::create(builder, loc, zeros);

  Block *guarded = branch.thenBlock();
  guarded->getOperations().splice(guarded->end(), block.getOperations(), first,
                                  terminator->getIterator());
  builder.setInsertionPointToEnd(guarded);
  auto yield = scf::YieldOp::create(builder, loc, terminator->getOperands());
  appendOperand(yield, lower(*guarded));
  terminator->setOperands(branch.getResults().drop_back());
  return branch.getResults().back();
}

Value AssertionLowering::lower(cf::AssertOp assertion) {
  Location loc = assertion.getLoc();
  Value holds = assertion.getArg();
  builder.setInsertionPoint(assertion);
  Value fails = arith::XOrIOp::create(builder, loc, holds, getBool(loc, true));
  scf::IfOp::create(builder, loc, fails, [&](OpBuilder &inner, Location) {
    Value one = arith::ConstantIntOp::create(inner, loc, 1, /*width=*/8);
    Value flag =
        arith::ConstantIndexOp::create(inner, loc, numbers.at(assertion));
    memref::StoreOp::create(inner, loc, one, flags, flag);
    scf::YieldOp::create(inner, loc);
  });
  assertion.erase();
  return holds;
}

Value AssertionLowering::lower(scf::IfOp branch) {
  SmallVector<Type> types(branch.getResultTypes());
  types.push_back(builder.getI1Type());
  builder.setInsertionPoint(branch);
  auto replacement =
      scf::IfOp::create(builder, branch.getLoc(), types, branch.getCondition());
  for (auto [arm, oldArm] :
       llvm::zip(replacement->getRegions(), branch->getRegions())) {
    arm.takeBody(oldArm);
    scf::IfOp::ensureTerminator(arm, builder, branch.getLoc());
    appendOperand(arm.front().getTerminator(), lower(arm.front()));
  }
  branch.replaceAllUsesWith(replacement.getResults().drop_back());
  branch.erase();
  return replacement.getResults().back();
}

Value AssertionLowering::lower(scf::ForOp loop) {
  builder.setInsertionPoint(loop);
  Value isFineAtFirst = getBool(loop.getLoc(), true);
  IRRewriter rewriter(builder);
  loop = cast<scf::ForOp>(*loop.replaceWithAdditionalIterOperands(
      rewriter, isFineAtFirst, /*replaceInitOperandUsesInLoop=*/false));
  Block &body = *loop.getBody();
  Operation *yield = body.getTerminator();
  yield->eraseOperand(yield->getNumOperands() - 1);
  appendOperand(yield, guard(body, body.begin(), body.getArguments().back()));
  return loop.getResults().back();
}

Value AssertionLowering::lower(scf::WhileOp loop) {
  Location loc = loop.getLoc();
  Type flag = builder.getI1Type();
  builder.setInsertionPoint(loop);
  SmallVector<Type> types(loop.getResultTypes());
  types.push_back(flag);
  SmallVector<Value> inits = loop.getInits();
  inits.push_back(getBool(loc, true));
  auto replacement = scf::WhileOp::create(builder, loc, types, inits);
  for (auto [region, old] :
       llvm::zip(replacement->getRegions(), loop->getRegions())) {
    region.takeBody(old);
    Block &body = region.front();
    appendOperand(body.getTerminator(),
                  guard(body, body.begin(), body.addArgument(flag, loc)));
  }
  scf::ConditionOp test = replacement.getConditionOp();
  builder.setInsertionPoint(test);
  test.getConditionMutable().assign(arith::AndIOp::create(
      builder, loc, test.getArgs().back(), test.getCondition()));
  loop.replaceAllUsesWith(replacement.getResults().drop_back());
  loop.erase();
  return replacement.getResults().back();
}

Value AssertionLowering::lower(Block &block) {
  auto first = llvm::find_if(block, passesFailureOn);
  if (first == block.end()) {
    builder.setInsertionPoint(block.getTerminator());
    return getBool(block.getTerminator()->getLoc(), true);
  }
  auto next = std::next(first);
  Value isFine = llvm::TypeSwitch<Operation *, Value>(&*first)
                     .Case<cf::AssertOp, scf::IfOp, scf::ForOp, scf::WhileOp>(
                         [&](auto op) { return lower(op); });
  return guard(block, next, isFine);
}

/// Returns the block in which a failure of `assertion` ends.
static Block *getScope(cf::AssertOp assertion) {
  Operation *op = assertion;
  while (isa<scf::IfOp, scf::ForOp, scf::WhileOp>(op->getParentOp()))
    op = op->getParentOp();
  return op->getBlock();
}

static LogicalResult verifyPlace(cf::AssertOp assertion) {
  Block *scope = getScope(assertion);
  bool isPlain = isa<YieldOp>(scope->back());
  for (Block *block = assertion->getBlock(); isPlain;
       block = block->getParentOp()->getBlock()) {
    isPlain = llvm::all_of(block->back().getOperandTypes(), [](Type type) {
      return isa<IntegerType, IndexType, FloatType>(type);
    });
    if (block == scope)
      break;
  }
  if (isPlain)
    return success();
  InFlightDiagnostic error =
      emitError(assertion.getLoc(), "cannot compile this 'cf.assert'");
  error.attachNote()
      << "in a kernel it may stand only in regions of "
         "'fuse.map', 'scf.if', 'scf.for' and 'scf.while' that yield scalars";
  return error;
}

FailureOr<DeviceAssertions> fuse::lowerDeviceAssertions(ModuleOp module) {
  DeviceAssertions all;
  for (auto kernel : module.getOps<TileKernelOp>()) {
    DenseMap<Operation *, int64_t> numbers;
    SetVector<Block *> scopes;
    WalkResult walk = kernel.walk([&](cf::AssertOp assertion) -> WalkResult {
      numbers[assertion] = all.messages.size();
      all.messages.push_back(describe(assertion));
      scopes.insert(getScope(assertion));
      return verifyPlace(assertion);
    });
    if (walk.wasInterrupted())
      return failure();
    if (scopes.empty())
      continue;

    int64_t numFlags = all.messages.size();
    all.numFlags[kernel.getSymNameAttr()] = numFlags;
    unsigned position =
        llvm::count_if(kernel.getArgumentTypes(), llvm::IsaPred<MemRefType>);
    auto type = MemRefType::get(numFlags, Builder(module).getI8Type());
    if (failed(kernel.insertArgument(position, type, {}, kernel.getLoc())))
      return failure();
    AssertionLowering lowering(kernel.getArgument(position), numbers);
    for (Block *scope : scopes)
      lowering.lower(*scope);
  }
  return all;
}

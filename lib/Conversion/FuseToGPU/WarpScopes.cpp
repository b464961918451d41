//===- WarpScopes.cpp - From warp scopes to branches ----------------------===//

#include "WarpScopes.h"

#include "ThreadBuilder.h"

#include "mlir/Dialect/SCF/IR/SCF.h"

using namespace mlir;
using namespace mlir::fuse;

static void setRegisters(WarpScopeOp scope, int64_t initial) {
  int64_t wanted = scope.getRegisters().value_or(initial);
  if (wanted == initial)
    return;
  OpBuilder builder = OpBuilder::atBlockBegin(scope.getBody());
  NVVM::SetMaxRegisterOp::create(builder, scope.getLoc(), wanted,
                                 wanted < initial
                                     ? NVVM::SetMaxRegisterAction::decrease
                                     : NVVM::SetMaxRegisterAction::increase);
}

bool fuse::onlyStartsLoads(WarpScopeOp scope) {
  WalkResult walk = scope.getBody()->walk([](Operation *op) {
    bool isScalar =
        llvm::none_of(op->getResultTypes(), llvm::IsaPred<ShapedType>) &&
        (isPure(op) || isa<scf::SCFDialect>(op->getDialect()));
    return WalkResult(
        success(!isa<InlineOp>(op) &&
                (isScalar || isa<MBarrierWaitOp, TmaLoadOp>(op))));
  });
  return !walk.wasInterrupted();
}

/// The other warps would only take issue slots from those that compute.
static void keepToFirstWarp(WarpScopeOp scope, Value warp) {
  Block *body = scope.getBody();
  auto builder = ImplicitLocOpBuilder::atBlockBegin(scope.getLoc(), body);
  Value isFirst =
      arith::CmpIOp::create(builder, arith::CmpIPredicate::eq, warp,
                            arith::ConstantIntOp::create(
                                builder, scope.getFirstWarp(), /*width=*/32));
  auto branch = scf::IfOp::create(builder, isFirst, /*withElseRegion=*/false);
  branch.thenBlock()->getOperations().splice(
      branch.thenBlock()->begin(), body->getOperations(),
      std::next(branch->getIterator()), body->end());
}

void fuse::branchOnWarps(WarpSpecializeOp op, ArrayRef<WarpScopeOp> producers) {
  ThreadBuilder outside(op.getLoc(), OpBuilder(op), getLayoutWarps(op));
  Value warp = outside.getWarpId();
  Operation *place = op;
  for (auto scope : op.getOps<WarpScopeOp>()) {
    if (llvm::is_contained(producers, scope))
      keepToFirstWarp(scope, warp);
    setRegisters(scope, op.getInitialRegisters());
    Operation *end = place;
    if (scope->getNextNode()) {
      ImplicitLocOpBuilder builder(scope.getLoc(), place);
      Value isOurs = arith::CmpIOp::create(
          builder, arith::CmpIPredicate::ult, warp,
          arith::ConstantIntOp::create(
              builder, scope.getFirstWarp() + scope.getWarps(), /*width=*/32));
      auto branch = scf::IfOp::create(builder, isOurs, /*withElseRegion=*/true);
      end = branch.thenYield();
      place = branch.elseYield();
    }
    end->getBlock()->getOperations().splice(end->getIterator(),
                                            scope.getBody()->getOperations());
  }
  op.erase();
}

//===- HostOps.cpp - What host code may hold ------------------------------===//

#include "HostOps.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/Dialect/ControlFlow/IR/ControlFlowOps.h"
#include "mlir/Dialect/MemRef/IR/MemRef.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Tensor/IR/Tensor.h"

using namespace mlir;
using namespace mlir::fuse;

static bool isIn(Operation *op, std::initializer_list<StringRef> dialects) {
  return llvm::is_contained(dialects, op->getName().getDialectNamespace());
}

template <typename Predicate>
static bool touches(Operation *op, Predicate matches) {
  return llvm::any_of(op->getOperandTypes(), matches) ||
         llvm::any_of(op->getResultTypes(), matches);
}

/// Whether `type` is that of a tensor or a memref that a device can hold.
static bool isDeviceType(Type type) {
  if (auto tensor = dyn_cast<RankedTensorType>(type))
    return !tensor.getEncoding() &&
           isStorableType(getValueType(tensor.getElementType()));
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && buffer.isStrided() && !buffer.getMemorySpace() &&
         isStorableType(getValueType(buffer.getElementType()));
}

static bool hasLayout(Type type) {
  auto buffer = dyn_cast<MemRefType>(type);
  return buffer && !buffer.getLayout().isIdentity();
}

/// Whether `op` reads a 0-d value only to return it, so that it can stay on the
/// device.
static bool isScalarResult(Operation *op) {
  if (op->getNumOperands() != 1 ||
      !llvm::all_of(op->getUsers(), llvm::IsaPred<func::ReturnOp>) ||
      touches(op, hasLayout))
    return false;
  if (isa<tensor::ExtractOp>(op))
    return true;
  // Memory is read at the return, so nothing may write it before then.
  while (isa_and_present<memref::LoadOp>(op) ||
         (op && !isa<func::ReturnOp>(op) && isMemoryEffectFree(op)))
    op = op->getNextNode();
  return isa_and_present<func::ReturnOp>(op);
}

bool fuse::isHostOp(Operation *op) {
  if (touches(op, [](Type type) {
        return isa<ShapedType>(type) && !isDeviceType(type);
      }))
    return false;
  if (isa<LaunchOp, cf::AssertOp, func::ReturnOp, scf::IfOp, scf::ForOp,
          scf::WhileOp, scf::ConditionOp, scf::YieldOp, arith::ConstantOp,
          tensor::DimOp, tensor::EmptyOp, tensor::CastOp, tensor::ExpandShapeOp,
          tensor::CollapseShapeOp, memref::DimOp, memref::DeallocOp,
          memref::GetGlobalOp, memref::CastOp, memref::ExpandShapeOp,
          memref::CollapseShapeOp, memref::SubViewOp, memref::ReinterpretCastOp,
          memref::TransposeOp, memref::ExtractStridedMetadataOp>(op))
    return true;
  if (isa<memref::AllocOp, memref::CopyOp>(op))
    return !touches(op, hasLayout);
  if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    return isScalarResult(op);
  if (auto select = dyn_cast<arith::SelectOp>(op))
    return select.getCondition().getType().isInteger(1);
  return isIn(op, {"affine", "arith", "index", "math", "ub"}) &&
         op->getNumRegions() == 0 &&
         !touches(op, [](Type type) { return !type.isIntOrIndexOrFloat(); });
}

void fuse::walkHostCode(func::FuncOp function,
                        function_ref<void(Operation *)> visit) {
  function.getBody().walk<WalkOrder::PreOrder>([&](Operation *op) {
    bool descends = op->getNumRegions() != 0 && isHostOp(op);
    visit(op);
    return descends ? WalkResult::advance() : WalkResult::skip();
  });
}

bool fuse::isLeftOver(Operation *op) {
  return !isHostOp(op) &&
         (isIn(op, {"fuse"}) ||
          (isIn(op, {"arith", "linalg", "math", "scf", "tensor"}) &&
           touches(op, llvm::IsaPred<TensorType>)));
}

//===----------------------------------------------------------------------===//
// Checks
//===----------------------------------------------------------------------===//

static LogicalResult verifyOp(Operation *op, bool standalone) {
  if (auto launch = dyn_cast<LaunchOp>(op); launch && launch.getGrid().empty())
    return launch.emitOpError("starts a kernel that has no schedule yet; run "
                              "fuse-schedule first");
  if (isHostOp(op) || !(standalone || isLeftOver(op)))
    return success();

  InFlightDiagnostic error = emitError(op->getLoc())
                             << "cannot compile '" << op->getName() << "'";
  Diagnostic &note = error.attachNote();
  if (touches(op, [](Type type) {
        return isa<TensorType>(type) &&
               !isStorableType(cast<TensorType>(type).getElementType());
      }))
    note << "the elements of a tensor must be f64, f32, f16, bf16, index, i64, "
            "i32, i16, i8 or i1";
  else if (isa<tensor::ExtractOp, memref::LoadOp>(op))
    note << "host code cannot read device memory, so no size, branch or "
            "assertion outside a kernel may depend on data";
  else if (isa<func::CallOp>(op))
    note << "only a function with a body of one block can be called";
  else if (isIn(op, {"linalg"}) && touches(op, llvm::IsaPred<MemRefType>))
    note << "linalg must be on tensors, so compile before bufferizing";
  else if (touches(op, llvm::IsaPred<TensorType>) && !isLeftOver(op) &&
           !isIn(op, {"bufferization", "builtin", "ml_program"}))
    note << "lower the dialect '" << op->getName().getDialectNamespace()
         << "' to linalg first";
  else if (touches(op, llvm::IsaPred<ShapedType>))
    note << "it did not go into a kernel, and host code can only reshape "
            "tensors, branch, loop and launch kernels";
  else
    note << "host code can only hold scalar arithmetic, 'cf.assert', 'scf.if', "
            "'scf.for' and 'scf.while'";
  return error;
}

static LogicalResult verifySignature(func::FuncOp function, bool standalone) {
  auto verify = [&](const Twine &name, Type type, bool isResult) {
    bool isValid = isa<ShapedType>(type)
                       ? isDeviceType(type) && !(isResult && hasLayout(type))
                       : isStorableType(type) || !(standalone || isResult);
    if (isValid)
      return true;
    InFlightDiagnostic error = emitError(function.getLoc())
                               << name << " of @" << function.getName()
                               << " cannot have type " << type;
    error.attachNote() << "use a scalar, a ranked tensor or a memref of f64, "
                          "f32, f16, bf16, index, i64, i32, i16, i8 or i1"
                       << (isResult ? ", with no layout" : "");
    return false;
  };
  for (auto [i, type] : llvm::enumerate(function.getArgumentTypes()))
    if (!verify("argument " + Twine(i), type, /*isResult=*/false))
      return failure();
  for (auto [i, type] : llvm::enumerate(function.getResultTypes()))
    if (!verify("result " + Twine(i), type, /*isResult=*/true))
      return failure();
  return success();
}

LogicalResult fuse::verifyEntryPoint(func::FuncOp function, bool standalone) {
  bool isValid = succeeded(verifySignature(function, standalone));
  walkHostCode(function, [&](Operation *op) {
    isValid = isValid && succeeded(verifyOp(op, standalone));
  });
  if (!isValid)
    return failure();
  Operation *last = function.front().getTerminator();
  if (!function.getBody().hasOneBlock() || !isa<func::ReturnOp>(last))
    return emitError(last->getLoc())
           << "cannot compile '" << last->getName()
           << "': a function that launches kernels must be one block";
  return success();
}

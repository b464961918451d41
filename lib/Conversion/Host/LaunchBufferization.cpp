//===- LaunchBufferization.cpp - fuse.launch for One-Shot Bufferize -------===//

#include "fuse-mlir/Conversion/Host/Passes.h"
#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/Bufferization/IR/DstBufferizableOpInterfaceImpl.h"

using namespace mlir;
using namespace mlir::bufferization;
using namespace mlir::fuse;

namespace {
/// An output counts as read, because a kernel need not write all of it.
struct LaunchModel final
    : DstBufferizableOpInterfaceExternalModel<LaunchModel, LaunchOp> {
  LogicalResult bufferize(Operation *op, RewriterBase &rewriter,
                          const BufferizationOptions &options,
                          BufferizationState &state) const {
    auto launch = cast<LaunchOp>(op);
    SmallVector<Value> inputs = launch.getInputs();
    SmallVector<Value> outputs = launch.getOutputs();
    for (Value &operand : llvm::concat<Value>(inputs, outputs)) {
      FailureOr<Value> buffer = getBuffer(rewriter, operand, options, state);
      if (failed(buffer))
        return failure();
      operand = *buffer;
    }
    auto replacement = LaunchOp::create(
        rewriter, op->getLoc(), launch.getKernel(), launch.getGrid(), inputs,
        outputs, launch.getScalars(), launch.getSizes());
    replacement->setDiscardableAttrs(op->getDiscardableAttrDictionary());
    replaceOpWithBufferizedValues(rewriter, op, outputs);
    return success();
  }
};
} // namespace

void fuse::registerLaunchBufferization(DialectRegistry &registry) {
  registry.addExtension(+[](MLIRContext *context, FuseDialect *) {
    LaunchOp::attachInterface<LaunchModel>(*context);
  });
}

//===- InlinePtx.cpp - An instruction that LLVM has no form for -----------===//

#include "InlinePtx.h"

using namespace mlir;
using namespace mlir::fuse;

Slots InlinePtx::build(StringRef text, bool touchesChangingMemory) {
  if (touchesChangingMemory)
    constraints.push_back("~{memory}");
  auto op = LLVM::InlineAsmOp::create(
      builder, builder.joinTypes(results), inputs, text,
      llvm::join(constraints, ","),
      /*has_side_effects=*/touchesChangingMemory, /*is_align_stack=*/false,
      LLVM::TailCallKind::None, LLVM::AsmDialectAttr(), ArrayAttr());
  return results.empty() ? Slots() : builder.splitResults(op.getRes());
}

std::string fuse::formatRegisters(ArrayRef<std::string> names) {
  return names.size() == 1 ? names[0] : "{" + llvm::join(names, ", ") + "}";
}

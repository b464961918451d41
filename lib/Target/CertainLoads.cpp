//===- CertainLoads.cpp - Predicated loads that always happen -------------===//

#include "CertainLoads.h"

#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

/// The bytes that `call` adds to its pointer, if it is a read-only load of
/// whole registers, as `loadWords` spells it, with a true predicate.
static std::optional<int32_t> matchCertainLoad(const CallInst &call) {
  static const Regex load(
      R"(^@\$[0-9]+ ld\.global\.nc(\.v[24])?\.b(16|32|64) [^;]*\+([0-9]+)];$)");
  const auto *ptx = dyn_cast<InlineAsm>(call.getCalledOperand());
  SmallVector<StringRef, 4> parts;
  int32_t bytes = 0;
  if (!ptx || call.arg_size() < 2 ||
      !PatternMatch::match(call.getArgOperand(0), PatternMatch::m_One()) ||
      !call.getArgOperand(1)->getType()->isPointerTy() ||
      !load.match(ptx->getAsmString(), &parts) ||
      parts.back().getAsInteger(10, bytes))
    return std::nullopt;
  return bytes;
}

static Value *buildPlainLoad(CallInst &call, int32_t bytes) {
  IRBuilder<> builder(&call);
  auto *words = dyn_cast<StructType>(call.getType());
  Type *type = words ? FixedVectorType::get(words->getElementType(0),
                                            words->getNumElements())
                     : call.getType();
  LoadInst *load = builder.CreateAlignedLoad(
      type,
      builder.CreatePtrAdd(call.getArgOperand(1), builder.getInt64(bytes)),
      Align(call.getDataLayout().getTypeStoreSize(type)));
  load->setMetadata(LLVMContext::MD_invariant_load,
                    MDNode::get(call.getContext(), {}));
  if (!words)
    return load;
  Value *joined = PoisonValue::get(words);
  for (unsigned word : seq(words->getNumElements()))
    joined = builder.CreateInsertValue(
        joined, builder.CreateExtractElement(load, word), word);
  return joined;
}

PreservedAnalyses
mlir::fuse::UnmaskCertainLoadsPass::run(Function &function,
                                        FunctionAnalysisManager &) {
  for (Instruction &instruction : make_early_inc_range(instructions(function)))
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (std::optional<int32_t> bytes = matchCertainLoad(*call)) {
        call->replaceAllUsesWith(buildPlainLoad(*call, *bytes));
        call->eraseFromParent();
      }
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

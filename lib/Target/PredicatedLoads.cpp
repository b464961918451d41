//===- PredicatedLoads.cpp - What LLVM cannot see in inline PTX -----------===//

#include "PredicatedLoads.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/IR/IRBuilder.h"
#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/Regex.h"

using namespace llvm;

/// A load takes its predicate and its pointer, and then any fills.
static constexpr unsigned fillsFrom = 2;

/// The bytes that `call` adds to its pointer, if it is a read-only load of
/// whole registers, as `loadWords` spells it.
static std::optional<int32_t> matchLoad(const CallInst &call) {
  static const Regex load(
      R"(^@\$[0-9]+ ld\.global\.nc(\.v[24])?\.b(16|32|64) [^;]*\+([0-9]+)];$)");
  const auto *ptx = dyn_cast<InlineAsm>(call.getCalledOperand());
  SmallVector<StringRef, 4> parts;
  int32_t bytes = 0;
  if (!ptx || call.arg_size() < fillsFrom ||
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

/// The predicate of the load that `value` is a part of, if that gives zeros
/// where it is false. Otherwise null.
static Value *findZeroingPredicate(Value *value) {
  // All of these keep a zero.
  while (isa<CastInst, ExtractValueInst, ExtractElementInst>(value))
    value = cast<Instruction>(value)->getOperand(0);
  auto *call = dyn_cast<CallInst>(value);
  if (!call || !matchLoad(*call) || call->arg_size() == fillsFrom)
    return nullptr;
  bool isZeroed = all_of(drop_begin(call->args(), fillsFrom), [](Value *fill) {
    return isa<Constant>(fill) && cast<Constant>(fill)->isNullValue();
  });
  return isZeroed ? call->getArgOperand(0) : nullptr;
}

/// Whether `select` pads with zeros only where its load has left zeros.
static bool isNeedless(SelectInst &select) {
  auto *padding = dyn_cast<Constant>(select.getFalseValue());
  Value *predicate = findZeroingPredicate(select.getTrueValue());
  return padding && padding->isNullValue() && predicate &&
         predicate->getType() == select.getCondition()->getType() &&
         isImpliedCondition(predicate, select.getCondition(),
                            select.getDataLayout()) == true;
}

PreservedAnalyses
mlir::fuse::SimplifyPredicatedLoadsPass::run(Function &function,
                                             FunctionAnalysisManager &) {
  for (Instruction &instruction :
       make_early_inc_range(instructions(function))) {
    llvm::Value *simpler = nullptr;
    if (auto *select = dyn_cast<SelectInst>(&instruction);
        select && isNeedless(*select))
      simpler = select->getTrueValue();
    if (auto *call = dyn_cast<CallInst>(&instruction))
      if (std::optional<int32_t> bytes = matchLoad(*call);
          bytes &&
          PatternMatch::match(call->getArgOperand(0), PatternMatch::m_One()))
        simpler = buildPlainLoad(*call, *bytes);
    if (simpler) {
      instruction.replaceAllUsesWith(simpler);
      instruction.eraseFromParent();
    }
  }
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

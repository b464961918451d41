//===- Unpacking.cpp - Small integers to 16-bit floats, in pairs ----------===//
//
// The f16 with the bits `0x6400 | v` is exactly `1024 + v`. So a pair of fields
// takes one `prmt` to gather, one `lop3` to mask and one subtraction, and no
// conversion instruction, of which a multiprocessor has few.
//
//===----------------------------------------------------------------------===//

#include "Unpacking.h"

#include "llvm/Analysis/ValueTracking.h"
#include "llvm/Analysis/VectorUtils.h"
#include "llvm/IR/IRBuilder.h"

#include "llvm/IR/InlineAsm.h"
#include "llvm/IR/InstIterator.h"
#include "llvm/IR/IntrinsicsNVPTX.h"
#include "llvm/IR/PatternMatch.h"
#include "llvm/Support/KnownBits.h"
#include "llvm/Support/SaveAndRestore.h"

#include <map>

using namespace llvm;
using namespace llvm::PatternMatch;

namespace {
/// Some bits of an i32, from `shift` up.
struct Place {
  Value *word;
  unsigned shift;
};

/// An integer that is a field of a word plus a constant.
struct Field {
  Place place;
  unsigned bits;
  bool isSigned;
  int64_t addend;
};

class Unpacker {
public:
  explicit Unpacker(Function &function) : layout(function.getDataLayout()) {}

  /// Null if `pair` is not two conversions of fields.
  Value *rewrite(InsertElementInst &pair);

private:
  std::optional<Field> findField(Value *converted, unsigned maxBits);
  /// Where the `bits` bits of `value` from `shift` up were loaded.
  std::optional<Place> findPlace(Value *value, unsigned shift, unsigned bits);
  std::optional<Place> findElement(ExtractElementInst &element, unsigned shift);
  std::optional<Place> findCarried(PHINode &phi, unsigned shift, unsigned bits);

  const DataLayout &layout;
  DenseMap<std::pair<Value *, unsigned>, Value *> vectorWords;
  std::map<std::pair<BasicBlock *, SmallVector<Value *, 2>>, PHINode *>
      carriedWords;
  bool isInPhi = false;
};
} // namespace

std::optional<Place> Unpacker::findElement(ExtractElementInst &element,
                                           unsigned shift) {
  auto *index = dyn_cast<ConstantInt>(element.getIndexOperand());
  auto *vector = dyn_cast<Instruction>(element.getVectorOperand());
  if (!index || !vector ||
      layout.getTypeSizeInBits(vector->getType()) % 32 != 0)
    return std::nullopt;
  shift += index->getZExtValue() * element.getType()->getIntegerBitWidth();
  Value *&word = vectorWords[{vector, shift / 32}];
  if (!word) {
    IRBuilder<> builder(vector->getParent(),
                        *vector->getInsertionPointAfterDef());
    auto *words = FixedVectorType::get(
        builder.getInt32Ty(), layout.getTypeSizeInBits(vector->getType()) / 32);
    word = builder.CreateExtractElement(builder.CreateBitCast(vector, words),
                                        shift / 32);
  }
  return Place{word, shift % 32};
}

/// A loop that fetches ahead carries bytes one by one. This has it carry words.
std::optional<Place> Unpacker::findCarried(PHINode &phi, unsigned shift,
                                           unsigned bits) {
  SaveAndRestore nested(isInPhi, true);
  SmallVector<Value *, 2> words;
  std::optional<unsigned> common;
  for (Value *incoming : phi.incoming_values()) {
    std::optional<Place> place = findPlace(incoming, shift, bits);
    if (!place || common.value_or(place->shift) != place->shift)
      return std::nullopt;
    common = place->shift;
    words.push_back(place->word);
  }
  PHINode *&carried = carriedWords[{phi.getParent(), words}];
  if (!carried) {
    carried = PHINode::Create(words.front()->getType(), words.size(), "",
                              phi.getIterator());
    for (auto [word, block] : zip_equal(words, phi.blocks()))
      carried->addIncoming(word, block);
  }
  return Place{carried, *common};
}

std::optional<Place> Unpacker::findPlace(Value *value, unsigned shift,
                                         unsigned bits) {
  unsigned width = value->getType()->getIntegerBitWidth();
  if (shift + bits > width)
    return std::nullopt;
  Value *source = nullptr;
  const APInt *constant = nullptr;
  std::optional<Place> place;
  if (match(value, m_ZExtOrSExt(m_Value(source))) ||
      match(value, m_Trunc(m_Value(source))) ||
      (match(value, m_And(m_Value(source), m_APInt(constant))) &&
       constant->extractBits(bits, shift).isAllOnes()))
    place = findPlace(source, shift, bits);
  else if (match(value, m_Shr(m_Value(source), m_APInt(constant))) &&
           constant->ult(width))
    place = findPlace(source, shift + constant->getZExtValue(), bits);
  else if (match(value, m_Shl(m_Value(source), m_APInt(constant))) &&
           constant->ule(shift))
    place = findPlace(source, shift - constant->getZExtValue(), bits);
  else if (auto *element = dyn_cast<ExtractElementInst>(value);
           element && width < 32)
    place = findElement(*element, shift);
  else if (auto *phi = dyn_cast<PHINode>(value); phi && width < 32 && !isInPhi)
    place = findCarried(*phi, shift, bits);
  return !place && width == 32 ? Place{value, shift} : place;
}

std::optional<Field> Unpacker::findField(Value *converted, unsigned maxBits) {
  if (!isa_and_present<SIToFPInst, UIToFPInst>(converted))
    return std::nullopt;
  Value *value = cast<Instruction>(converted)->getOperand(0);
  bool isSigned = isa<SIToFPInst>(converted);
  int64_t addend = 0;
  const APInt *constant = nullptr;
  if (Value *term = nullptr;
      isSigned &&
      match(value, m_NSWAddLike(m_Value(term), m_APInt(constant))) &&
      constant->isSignedIntN(8)) {
    value = term;
    addend = constant->getSExtValue();
  }
  KnownBits known = computeKnownBits(value, layout);
  isSigned &= !known.isNonNegative();
  unsigned bits = isSigned ? ComputeMaxSignificantBits(value, layout)
                           : known.countMaxActiveBits();
  std::optional<Place> place =
      bits > 0 && bits <= maxBits ? findPlace(value, 0, bits) : std::nullopt;
  if (!place)
    return std::nullopt;
  return Field{*place, bits, isSigned, addend};
}

Value *Unpacker::rewrite(InsertElementInst &pair) {
  Type *real = pair.getType()->getElementType();
  if (!real->is16bitFPTy() ||
      cast<FixedVectorType>(pair.getType())->getNumElements() != 2)
    return nullptr;
  const fltSemantics &format = real->getFltSemantics();
  unsigned fractionBits = APFloat::semanticsPrecision(format) - 1;
  int64_t base = int64_t(1) << fractionBits;

  IRBuilder<> builder(&pair);
  SmallVector<Field, 2> fields;
  SmallVector<Constant *, 2> excesses;
  uint32_t selector = 0;
  uint32_t mask = 0;
  uint32_t pattern = 0;
  for (unsigned half : {0U, 1U}) {
    std::optional<Field> field =
        findField(findScalarElement(&pair, half), std::min(fractionBits, 8U));
    if (!field)
      return nullptr;
    // With its sign bit flipped, a signed field is an unsigned one less a bias.
    uint32_t bias = field->isSigned ? 1U << (field->bits - 1) : 0;
    APFloat excess(double(base + bias - field->addend));
    bool isInexact = false;
    excess.convert(format, APFloat::rmNearestTiesToEven, &isInexact);
    if (isInexact)
      return nullptr;
    excesses.push_back(ConstantFP::get(real, excess));
    selector |= (4 * half + field->place.shift / 8) << 8 * half;
    mask |= maskTrailingOnes<uint32_t>(field->bits) << 16 * half;
    pattern |=
        uint32_t(APFloat(format, base).bitcastToAPInt().getZExtValue() | bias)
        << 16 * half;
    fields.push_back(*field);
  }

  auto words = map_to_vector(fields, [&](const Field &field) {
    return builder.CreateLShr(field.place.word, field.place.shift % 8);
  });
  Value *bytes =
      builder.CreateIntrinsic(Intrinsic::nvvm_prmt, {},
                              {words[0], words[1], builder.getInt32(selector)});
  // `(bytes & mask) ^ pattern`. Given two constants, ptxas would use two
  // instructions.
  Type *word = builder.getInt32Ty();
  CallInst *raised = builder.CreateCall(
      InlineAsm::get(
          FunctionType::get(word, {word, word, word}, /*isVarArg=*/false),
          "lop3.b32 $0, $1, $2, $3, 0x6a;", "=r,r,n,n",
          /*hasSideEffects=*/false),
      {bytes, builder.getInt32(mask), builder.getInt32(pattern)});
  raised->setDoesNotAccessMemory();
  return builder.CreateFSub(builder.CreateBitCast(raised, pair.getType()),
                            ConstantVector::get(excesses));
}

PreservedAnalyses
mlir::fuse::UnpackInPairsPass::run(Function &function,
                                   FunctionAnalysisManager &) {
  Unpacker unpacker(function);
  for (Instruction &instruction : instructions(function))
    if (auto *pair = dyn_cast<InsertElementInst>(&instruction))
      if (llvm::Value *unpacked = unpacker.rewrite(*pair))
        pair->replaceAllUsesWith(unpacked);
  return PreservedAnalyses::allInSet<CFGAnalyses>();
}

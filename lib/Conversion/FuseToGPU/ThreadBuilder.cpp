//===- ThreadBuilder.cpp - Building the code of one thread ----------------===//

#include "ThreadBuilder.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/SCF/IR/SCF.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

Slots ThreadBuilder::branch(Value condition, ValueRange otherwise, Arm body) {
  return choose(condition, otherwise.getTypes(), body,
                [&](ThreadBuilder &) { return Slots(otherwise); });
}

Slots ThreadBuilder::choose(Value condition, TypeRange types, Arm body,
                            Arm otherwise) {
  if (!condition)
    return body(*this);
  auto op = scf::IfOp::create(*this, types, condition, /*addThenBlock=*/true,
                              /*addElseBlock=*/!types.empty());
  for (auto [region, arm] :
       llvm::zip_equal(op.getRegions(), std::array{body, otherwise})) {
    if (region->empty())
      continue;
    ThreadBuilder inner(getLoc(), *this, numWarps, firstWarp, kernelWarps);
    inner.setInsertionPointToStart(&region->front());
    scf::YieldOp::create(inner, arm(inner));
  }
  return op.getResults();
}

//===----------------------------------------------------------------------===//
// Integers
//===----------------------------------------------------------------------===//

Index Index::split(Value value) {
  APInt constant;
  if (matchPattern(value, m_ConstantInt(&constant)))
    return {Value(), constant.getSExtValue()};
  if (auto sum = value.getDefiningOp<arith::AddIOp>())
    for (unsigned side : {1, 0})
      if (matchPattern(sum->getOperand(side), m_ConstantInt(&constant)))
        return {sum->getOperand(1 - side), constant.getSExtValue()};
  return {value};
}

Value ThreadBuilder::constant(Type type, int64_t value) {
  unsigned bits = type.isIndex() ? 64 : type.getIntOrFloatBitWidth();
  IntegerAttr attr = getIntegerAttr(type, APInt(64, value).trunc(bits));
  Value &result = constants[attr];
  if (!result)
    result = arith::ConstantOp::create(*this, attr);
  return result;
}

Value ThreadBuilder::zero(Type type) {
  if (type.isIntOrIndex())
    return constant(type, 0);
  return arith::ConstantOp::create(*this, getZeroAttr(type));
}

Value ThreadBuilder::both(Value lhs, Value rhs) {
  if (!lhs || !rhs || lhs == rhs)
    return lhs ? lhs : rhs;
  return binary<arith::AndIOp>(lhs, rhs);
}

Value ThreadBuilder::andThen(Value lhs, Value rhs) {
  if (!lhs || !rhs)
    return both(lhs, rhs);
  return arith::SelectOp::create(*this, lhs, rhs, constant(getI1Type(), 0));
}

Value ThreadBuilder::inAllLanes(Value predicate) {
  if (!predicate)
    return predicate;
  return NVVM::VoteSyncOp::create(*this, getI1Type(), i32(-1), predicate,
                                  NVVM::VoteSyncKind::all);
}

Value ThreadBuilder::resize(Value value, Type type) {
  if (!value || value.getType() == type)
    return value;
  Value &result = built[{TypeID::get<arith::ExtSIOp>(), value, zero(type)}];
  if (result)
    return result;
  if (value.getType().isIndex() || type.isIndex())
    result = arith::IndexCastOp::create(*this, type, value);
  else if (value.getType().getIntOrFloatBitWidth() <
           type.getIntOrFloatBitWidth())
    result = arith::ExtSIOp::create(*this, type, value);
  else
    result = arith::TruncIOp::create(*this, type, value);
  return result;
}

Index ThreadBuilder::add(Index lhs, Index rhs) {
  int64_t sum = uint64_t(lhs.constant) + uint64_t(rhs.constant);
  if (!lhs.base || !rhs.base)
    return {lhs.base ? lhs.base : rhs.base, sum};
  return {binary<arith::AddIOp>(lhs.base, rhs.base), sum};
}

Index ThreadBuilder::subtract(Index lhs, Index rhs) {
  int64_t difference = uint64_t(lhs.constant) - uint64_t(rhs.constant);
  if (!rhs.base)
    return {lhs.base, difference};
  Value from = lhs.base ? lhs.base : zero(rhs.base.getType());
  return {binary<arith::SubIOp>(from, rhs.base), difference};
}

Index ThreadBuilder::multiply(Index lhs, Index rhs, Type type) {
  if (!lhs.base)
    std::swap(lhs, rhs);
  if (rhs.base)
    return {
        binary<arith::MulIOp>(materialize(lhs, type), materialize(rhs, type))};
  int64_t product = uint64_t(lhs.constant) * uint64_t(rhs.constant);
  if (!lhs.base || rhs.constant == 0)
    return {Value(), product};
  if (rhs.constant == 1)
    return lhs;
  return {binary<arith::MulIOp>(lhs.base, constant(type, rhs.constant)),
          product};
}

Value ThreadBuilder::materialize(Index index, Type type) {
  if (!index.base)
    return constant(type, index.constant);
  if (index.constant == 0)
    return index.base;
  return binary<arith::AddIOp>(index.base, constant(type, index.constant));
}

//===----------------------------------------------------------------------===//
// The thread's place in a layout
//===----------------------------------------------------------------------===//

Value ThreadBuilder::getThreadId() {
  if (threadId)
    return threadId;
  threadId = NVVM::ThreadIdXOp::create(
      *this, getI32Type(),
      getAttr<LLVM::ConstantRangeAttr>(32, 0, kernelWarps * kLanesPerWarp));
  threadId = materialize({threadId, -firstWarp * kLanesPerWarp}, getI32Type());
  // This changes nothing, but tells LLVM that the high bits are 0.
  if (kernelWarps > numWarps)
    threadId = binary<arith::AndIOp>(
        threadId, i32(llvm::PowerOf2Ceil(numWarps * kLanesPerWarp) - 1));
  return threadId;
}

Value ThreadBuilder::getWarpId() {
  return shuffle(getThreadDigit(kLanesPerWarp, numWarps), NVVM::ShflKind::idx,
                 i32(0))
      .front();
}

Value ThreadBuilder::getThreadDigit(int64_t weight, int64_t size) {
  Value value = getThreadId();
  if (weight > 1)
    value = binary<arith::DivUIOp>(value, i32(weight));
  if (weight * size < numWarps * kLanesPerWarp)
    value = binary<arith::RemUIOp>(value, i32(size));
  return value;
}

Value ThreadBuilder::sumThreadDigits(
    const Layout &layout, function_ref<int64_t(const Digit &)> getStride) {
  // Digits of the thread's number, with neighbours joined where they can be.
  SmallVector<Digit> fields;
  for (Digit digit : layout.getDigits()) {
    if (digit.owner == Owner::Slot)
      break;
    digit.stride = getStride(digit);
    digit.weight *= digit.owner == Owner::Warp ? kLanesPerWarp : 1;
    if (!fields.empty() && fields.back().stride == digit.stride * digit.size)
      digit.size *= fields.pop_back_val().size;
    fields.push_back(digit);
  }
  Index sum;
  for (const Digit &field : fields) {
    if (field.stride == 0)
      continue;
    Value value = getThreadDigit(field.weight, field.size);
    sum = add(sum, multiply({value}, {Value(), field.stride}, getI32Type()));
  }
  return sum.base;
}

SmallVector<Index> ThreadBuilder::getCoordinates(const Layout &layout,
                                                 int64_t dim) {
  int64_t size = layout.getShape()[dim];
  int64_t stride = getRowMajorStrides(layout.getShape())[dim];
  Value base = sumThreadDigits(layout, [&](const Digit &digit) {
    if (!layout.isTiled())
      return digit.stride;
    return digit.dim == dim ? digit.dimStride : 0;
  });
  // Without tiles, only the coordinates within a run share their base.
  int64_t run = layout.getRunLength(layout.getRank() - 1);
  return llvm::map_to_vector(
      llvm::seq(layout.getNumSlots()), [&](int64_t slot) -> Index {
        int64_t element = layout.getSlotOffset(slot);
        if (layout.isTiled())
          return {base, element / stride % size};
        Value start =
            materialize({base, element - element % run}, getI32Type());
        Value quotient = binary<arith::DivUIOp>(start, i32(stride));
        return {binary<arith::RemUIOp>(quotient, i32(size)),
                element % run / stride % size};
      });
}

Value ThreadBuilder::isFirstCopy(const Layout &layout) {
  Value copy = sumThreadDigits(layout, [](const Digit &digit) -> int64_t {
    if (!digit.isReplicated())
      return 0;
    return digit.weight * (digit.owner == Owner::Warp ? kLanesPerWarp : 1);
  });
  return copy ? compare(arith::CmpIPredicate::eq, copy, i32(0)) : Value();
}

//===----------------------------------------------------------------------===//
// Registers
//===----------------------------------------------------------------------===//

/// The vector that `elements` are, in order, all the elements of.
static Value findVector(ValueRange elements) {
  Value vector;
  for (auto [index, element] : llvm::enumerate(elements)) {
    auto extract = element.getDefiningOp<vector::ExtractOp>();
    if (!extract || extract.getStaticPosition() != ArrayRef<int64_t>(index) ||
        extract.getSourceVectorType().getDimSize(0) != std::ssize(elements) ||
        (vector && vector != extract.getSource()))
      return {};
    vector = extract.getSource();
  }
  return vector;
}

Value ThreadBuilder::makeVector(ValueRange elements) {
  if (Value vector = findVector(elements))
    return vector;
  auto type = VectorType::get(elements.size(), elements.front().getType());
  return vector::FromElementsOp::create(*this, type, elements);
}

Slots ThreadBuilder::splitVector(Value vector) {
  if (auto made = vector.getDefiningOp<vector::FromElementsOp>())
    return made.getElements();
  int64_t size = cast<VectorType>(vector.getType()).getNumElements();
  return llvm::map_to_vector(llvm::seq(size), [&](int64_t index) -> Value {
    return vector::ExtractOp::create(*this, vector, index);
  });
}

/// A type of the element's size in memory that LLVM knows.
static Type getStorageType(Type element) {
  if (isa<FloatType>(element) && getStorageBytes(element) > 1)
    return element;
  return IntegerType::get(element.getContext(), 8 * getStorageBytes(element));
}

Value ThreadBuilder::toStorage(Value element) {
  Type type = getStorageType(element.getType());
  if (element.getType().isInteger(1))
    return arith::ExtUIOp::create(*this, type, element);
  if (element.getType().isFloat(8))
    return arith::BitcastOp::create(*this, type, element);
  return resize(element, type);
}

Value ThreadBuilder::fromStorage(Value stored, Type elementType) {
  if (elementType.isInteger(1))
    return compare(arith::CmpIPredicate::ne, stored, zero(stored.getType()));
  if (elementType.isFloat(8))
    return arith::BitcastOp::create(*this, elementType, stored);
  return resize(stored, elementType);
}

static Value bitcast(ThreadBuilder &builder, Value value, Type type) {
  if (value.getType() == type)
    return value;
  auto earlier = value.getDefiningOp<LLVM::BitcastOp>();
  if (earlier && earlier.getArg().getType() == type)
    return earlier.getArg();
  return LLVM::BitcastOp::create(builder, type, value);
}

Slots ThreadBuilder::packWords(ValueRange elements) {
  int64_t bytes = getStorageBytes(elements.front().getType());
  int64_t perWord = std::clamp<int64_t>(4 / bytes, 1, elements.size());
  Type wordType = getIntegerType(8 * bytes * perWord);
  Slots words;
  for (; !elements.empty(); elements = elements.drop_front(perWord)) {
    Slots stored = llvm::map_to_vector(elements.take_front(perWord),
                                       [&](Value e) { return toStorage(e); });
    words.push_back(bitcast(
        *this, perWord == 1 ? stored.front() : makeVector(stored), wordType));
  }
  return words;
}

Slots ThreadBuilder::unpackWords(ValueRange words, Type elementType) {
  Type type = getStorageType(elementType);
  int64_t perWord =
      getStorageBytes(words.front().getType()) / getStorageBytes(type);
  Slots elements;
  for (Value word : words) {
    Slots stored =
        perWord == 1
            ? Slots{bitcast(*this, word, type)}
            : splitVector(bitcast(*this, word, VectorType::get(perWord, type)));
    for (Value element : stored)
      elements.push_back(fromStorage(element, elementType));
  }
  return elements;
}

Type ThreadBuilder::joinTypes(ArrayRef<Type> results) {
  if (results.size() > 1)
    return LLVM::LLVMStructType::getLiteral(getContext(), results);
  return results.empty() ? Type() : results.front();
}

Slots ThreadBuilder::splitResults(Value joined) {
  auto type = dyn_cast<LLVM::LLVMStructType>(joined.getType());
  if (!type)
    return {joined};
  return llvm::map_to_vector(
      llvm::seq(std::ssize(type.getBody())), [&](int64_t index) -> Value {
        return LLVM::ExtractValueOp::create(*this, joined, index);
      });
}

Slots ThreadBuilder::shuffle(ValueRange values, NVVM::ShflKind kind,
                             Value lane) {
  auto shuffleWord = [&](Value word) {
    return NVVM::ShflOp::create(*this, word.getType(), i32(-1), word, lane,
                                i32(kLanesPerWarp - 1), kind, UnitAttr());
  };
  Type type = values.front().getType();
  int64_t bytes = getStorageBytes(type);
  // Narrow elements are repeated to fill their last word.
  Slots padded(values);
  padded.resize(llvm::alignTo(values.size(), std::max<int64_t>(4 / bytes, 1)),
                values.back());
  Slots words = packWords(padded);
  for (Value &word : words) {
    if (bytes <= 4) {
      word = shuffleWord(word);
      continue;
    }
    Slots halves = unpackWords(word, getI32Type());
    for (Value &half : halves)
      half = shuffleWord(half);
    word = bitcast(*this, makeVector(halves), word.getType());
  }
  Slots received = unpackWords(words, type);
  received.truncate(values.size());
  return received;
}

SmallVector<Slots>
ThreadBuilder::mapSlots(ArrayRef<Slots> operands, bool inPairs,
                        function_ref<Slots(ValueRange)> compute) {
  auto getColumn = [&](size_t slot) {
    return llvm::map_to_vector(operands,
                               [&](const Slots &tile) { return tile[slot]; });
  };
  size_t numSlots = operands.front().size();
  SmallVector<Slots> columns =
      llvm::map_to_vector(llvm::seq(numSlots), getColumn);
  DenseMap<ArrayRef<Value>, Slots> known;
  for (size_t slot = 0; slot < numSlots; ++slot) {
    ArrayRef<Value> column = columns[slot];
    if (known.contains(column))
      continue;
    if (!inPairs || slot % 2 != 0 || slot + 1 == numSlots ||
        column == ArrayRef(columns[slot + 1])) {
      known[column] = compute(column);
      continue;
    }
    Slots pairs;
    for (auto [first, second] : llvm::zip_equal(column, columns[slot + 1]))
      pairs.push_back(makeVector({first, second}));
    Slots low;
    Slots high;
    for (Value pair : compute(pairs)) {
      Slots halves = splitVector(pair);
      low.push_back(halves[0]);
      high.push_back(halves[1]);
    }
    known[column] = low;
    known[columns[slot + 1]] = high;
  }

  SmallVector<Slots> results(known.begin()->second.size());
  for (ArrayRef<Value> column : columns)
    for (auto [result, value] : llvm::zip_equal(results, known.at(column)))
      result.push_back(value);
  return results;
}

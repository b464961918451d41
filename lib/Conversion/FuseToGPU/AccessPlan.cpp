//===- AccessPlan.cpp - Moving all of a thread's slots --------------------===//
//
// Every run is first moved whole, under its predicate. Runs that are partly on
// exist only at the edges of a buffer, so one branch skips the code for them.
//
//===----------------------------------------------------------------------===//

#include "AccessPlan.h"

#include "fuse-mlir/Dialect/KernelOps.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"

#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

/// The offsets that fit into an instruction of the hardware are below this.
static constexpr int64_t immediateLimit = int64_t{1} << 23;

SmallVector<Run> fuse::findRuns(const Layout &layout, Type element,
                                std::optional<int64_t> dim, int64_t alignment) {
  int64_t length = 1;
  int64_t stride = 1;
  if (dim) {
    int64_t most =
        std::min(alignment, kMaxAccessBytes) / getStorageBytes(element);
    length = std::gcd(layout.getRunLength(*dim), std::max<int64_t>(most, 1));
    stride = getRowMajorStrides(layout.getShape())[*dim];
  }
  SmallVector<Run> runs;
  for (int64_t slot : llvm::seq(layout.getNumSlots())) {
    int64_t first = layout.getSlotOffset(slot);
    if (first / stride % length != 0)
      continue;
    Run &run = runs.emplace_back();
    for (int64_t index : llvm::seq(length))
      run.slots.push_back(layout.findSlot(first + index * stride));
  }
  return runs;
}

/// Dynamic strides, each with a constant number of steps.
using Steps = SmallVector<std::pair<Value, int64_t>, 2>;

/// Adds `to - from` to `steps`, if they are alike but for constants in factors.
static bool findSteps(Value from, Value to, Steps &steps) {
  if (from == to)
    return true;
  if (auto a = from.getDefiningOp<arith::AddIOp>(),
      b = to.getDefiningOp<arith::AddIOp>();
      a && b)
    return findSteps(a.getLhs(), b.getLhs(), steps) &&
           findSteps(a.getRhs(), b.getRhs(), steps);
  auto a = from.getDefiningOp<arith::MulIOp>();
  auto b = to.getDefiningOp<arith::MulIOp>();
  for (unsigned i = 0; a && b && i < 2; ++i) {
    Index start = Index::split(a->getOperand(1 - i));
    Index end = Index::split(b->getOperand(1 - i));
    if (a->getOperand(i) == b->getOperand(i) && start.base == end.base) {
      steps.emplace_back(a->getOperand(i), end.constant - start.constant);
      return true;
    }
  }
  return false;
}

/// The pointer to `distance`, by multiply-adds from the `pointer` to `known`,
/// or null if they are not whole strides apart.
static Value stepPointer(ThreadBuilder &builder, const Buffer &buffer,
                         Value pointer, Value known, Value distance) {
  Steps steps;
  if (!distance.getType().isInteger(32) || !findSteps(known, distance, steps))
    return {};
  Type i64 = builder.getI64Type();
  for (auto [stride, count] : steps) {
    Value bytes = builder.binary<arith::MulIOp>(
        builder.resize(stride, i64),
        builder.constant(i64,
                         count * getStorageBytes(buffer.getElementType())));
    pointer = LLVM::GEPOp::create(builder, pointer.getType(),
                                  builder.getI8Type(), pointer, bytes);
  }
  return pointer;
}

/// Runs whose distances have the same base share a pointer. The constant that
/// is split off is never negative, so the rest of a distance that fits its type
/// fits too, and may be widened on its own whatever flags computed it.
SmallVector<Address> fuse::getAddresses(ThreadBuilder &builder,
                                        const Buffer &buffer,
                                        const AccessPlan &plan) {
  int64_t bytes = getStorageBytes(buffer.getElementType());
  auto getConstant = [&](const Run &run) {
    return llvm::SignExtend64(run.distance.constant,
                              plan.distanceType.getIntOrFloatBitWidth());
  };
  int64_t lowest = 0;
  for (const Run &run : plan.runs)
    lowest = std::min(lowest, getConstant(run));

  DenseMap<Value, Value> pointers;
  auto getPointer = [&](Value distance) {
    Value &pointer = pointers[distance];
    return pointer = pointer ? pointer : buffer.getAddress(builder, distance);
  };
  // The first distance under each predicate. Under another, it may be poison.
  DenseMap<Value, Value> anchors;
  DenseMap<std::pair<Value, Value>, Value> stepped;
  return llvm::map_to_vector(plan.runs, [&](const Run &run) {
    int64_t immediate = (uint64_t(getConstant(run)) - uint64_t(lowest)) %
                        (immediateLimit / bytes);
    Value distance = builder.materialize(
        builder.subtract(run.distance, {Value(), immediate}),
        plan.distanceType);
    Value anchor = anchors.try_emplace(run.whole, distance).first->second;
    Value &pointer = stepped[{anchor, distance}];
    if (!pointer && plan.isExact)
      pointer =
          stepPointer(builder, buffer, getPointer(anchor), anchor, distance);
    if (!pointer)
      pointer = getPointer(distance);
    return Address{pointer, immediate * bytes};
  });
}

static Value negate(ThreadBuilder &builder, Value predicate) {
  return builder.binary<arith::XOrIOp>(
      predicate, builder.constant(builder.getI1Type(), 1));
}

/// Whether some run may be partly on. Null if none ever is.
static Value mayHaveEdge(ThreadBuilder &builder, const AccessPlan &plan) {
  if (!plan.buildMask)
    return {};
  Value all;
  for (const Run &run : plan.runs)
    all = builder.both(all, run.gate ? builder.binary<arith::OrIOp>(
                                           run.whole, negate(builder, run.gate))
                                     : run.whole);
  return all ? negate(builder, all) : Value();
}

/// Whether `slot` is on, though the wide access to its run did not happen.
static Value isLeftOver(ThreadBuilder &builder, const AccessPlan &plan,
                        const Run &run, int64_t slot) {
  return builder.andThen(builder.both(run.gate, negate(builder, run.whole)),
                         plan.buildMask(builder, slot));
}

/// Completes the `words` of all runs with the elements of those partly on.
static Slots loadEdges(ThreadBuilder &builder, const AccessPlan &plan,
                       ArrayRef<Address> addresses, ValueRange words,
                       Type element, bool readOnly) {
  Slots elements = builder.unpackWords(words, element);
  MutableArrayRef<Value> rest = elements;
  Slots completed;
  for (auto [run, address] : llvm::zip_equal(plan.runs, addresses)) {
    for (auto [index, slot] : llvm::enumerate(run.slots)) {
      if (!run.whole)
        break;
      Slots word =
          loadWords(builder, address + index * getStorageBytes(element),
                    element, 1, readOnly, isLeftOver(builder, plan, run, slot),
                    builder.packWords(rest[index]));
      rest[index] = builder.unpackWords(word, element).front();
    }
    llvm::append_range(completed,
                       builder.packWords(rest.take_front(run.slots.size())));
    rest = rest.drop_front(run.slots.size());
  }
  return completed;
}

Slots fuse::loadRuns(ThreadBuilder &builder, const Buffer &buffer,
                     const AccessPlan &plan, Value fill, bool readOnly) {
  Type element = buffer.getElementType();
  int64_t length = plan.runs.front().slots.size();
  Slots filled = fill ? builder.packWords(Slots(length, fill)) : Slots();
  SmallVector<Address> addresses = getAddresses(builder, buffer, plan);
  auto loadWide = [&](ThreadBuilder &at, bool isMasked) {
    Slots words;
    for (auto [run, address] : llvm::zip_equal(plan.runs, addresses))
      llvm::append_range(words,
                         loadWords(at, address, element, length, readOnly,
                                   isMasked ? run.whole : Value(), filled));
    return words;
  };
  auto loadMasked = [&](ThreadBuilder &at) {
    Slots words = loadWide(at, /*isMasked=*/true);
    Value atEdge = mayHaveEdge(at, plan);
    return !atEdge ? words : at.branch(atEdge, words, [&](ThreadBuilder &edge) {
      return loadEdges(edge, plan, addresses, words, element, readOnly);
    });
  };
  Slots words;
  if (fill && plan.buildMask) {
    // There is a branch either way, and this one skips the fills too. A warp
    // that took both arms would issue its wide loads twice.
    Value all;
    SmallVector<Type> types;
    for (const Run &run : plan.runs) {
      all = builder.both(all, run.whole);
      llvm::append_range(types, ValueRange(filled).getTypes());
    }
    words = builder.choose(
        builder.inAllLanes(all), types,
        [&](ThreadBuilder &at) { return loadWide(at, /*isMasked=*/false); },
        loadMasked);
  } else {
    words = loadMasked(builder);
  }

  Slots elements = builder.unpackWords(words, element);
  Slots slots(elements.size());
  const Value *next = elements.begin();
  for (const Run &run : plan.runs)
    for (int64_t slot : run.slots)
      slots[slot] = *next++;
  return slots;
}

void fuse::storeRuns(ThreadBuilder &builder, const Buffer &buffer,
                     const AccessPlan &plan, ValueRange slots, Value enabled) {
  SmallVector<Address> addresses = getAddresses(builder, buffer, plan);
  for (auto [run, address] : llvm::zip_equal(plan.runs, addresses)) {
    Slots elements = llvm::map_to_vector(
        run.slots, [&](int64_t slot) { return slots[slot]; });
    storeElements(builder, address, elements, builder.both(enabled, run.whole));
  }
  Value atEdge = mayHaveEdge(builder, plan);
  if (!atEdge)
    return;
  int64_t bytes = getStorageBytes(buffer.getElementType());
  builder.branch(builder.both(enabled, atEdge), {}, [&](ThreadBuilder &edge) {
    for (auto [run, address] : llvm::zip_equal(plan.runs, addresses))
      if (run.whole)
        for (auto [index, slot] : llvm::enumerate(run.slots))
          storeElements(edge, address + index * bytes, slots[slot],
                        isLeftOver(edge, plan, run, slot));
    return Slots();
  });
}

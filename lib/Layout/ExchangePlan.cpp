//===- ExchangePlan.cpp - Casts by selects and shuffles -------------------===//
//
// A shuffle lets the receiver choose the lane but not the slot. So an atom that
// moves from slots to lanes needs a partner among the sender's lane bits, which
// tells the sender what to offer:
//
//  - a replicated bit: each copy offers another slot;
//  - a bit that moves to slots: this is a 2x2 transposition, in which message r
//    carries slot `lane ^ r` and arrives as slot `lane ^ r`;
//  - none: both slots are sent, and the receiver keeps one.
//
// A message is named by an element offset, whose atoms hold the values of r.
//
//===----------------------------------------------------------------------===//

#include "Atoms.h"

#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/STLExtras.h"

using namespace llvm;
using namespace mlir::fuse;

namespace {
/// Adds a digit of the thread's number to an atom of an offset, cyclically.
struct Selector {
  Atom atom;
  ThreadDigit digit;
};

/// The part that each atom plays.
struct Exchange {
  /// Atoms whose elements share a word.
  Atoms packed;
  /// Atoms that move from lanes to slots, each with its partner, if any.
  SmallVector<std::pair<Atom, std::optional<Atom>>> arriving;
  /// The transpositions come first in both lists; the others halve the words.
  SmallVector<Selector> sender;
  SmallVector<Selector> receiver;
  int64_t numTranspositions = 0;
  SmallVector<ThreadTerm> sourceLane;

  /// Whether `sourceLane` is the lane itself.
  bool readsOwnLane() const {
    return std::ssize(arriving) == numTranspositions &&
           all_of(sourceLane, [](const ThreadTerm &term) {
             return term.digit.divisor == term.factor;
           });
  }
  bool needsShuffles() const { return !arriving.empty() || !readsOwnLane(); }
};
} // namespace

static ThreadDigit getBit(Holder holder) { return {holder.divisor, 2}; }

/// Finds partners for the atoms that move from slots to lanes. `spare` has the
/// lane bits in which the source is replicated.
static void pairAtoms(Exchange &exchange, Atoms leaving, int64_t spare) {
  auto useSpareBit = [&](const Atom &atom, int64_t bit) {
    if (!(spare & bit))
      return false;
    spare &= ~bit;
    exchange.sender.push_back({atom, {bit, 2}});
    exchange.sourceLane.push_back({getBit(atom.to), bit});
    return true;
  };
  auto transpose = [&](const Atom &atom, bool onlySameBit) {
    for (auto &[other, partner] : exchange.arriving) {
      if (partner || (onlySameBit && other.from != atom.to))
        continue;
      partner = atom;
      exchange.sender.insert(exchange.sender.begin(),
                             {atom, getBit(other.from)});
      exchange.receiver.push_back({other, getBit(atom.to)});
      exchange.sourceLane.push_back({getBit(atom.to), other.from.divisor});
      ++exchange.numTranspositions;
      return true;
    }
    return false;
  };
  // A partner in the same bit leaves elements in their lane where it can.
  erase_if(leaving, [&](const Atom &atom) {
    return useSpareBit(atom, atom.to.divisor) || transpose(atom, true);
  });
  erase_if(leaving, [&](const Atom &atom) {
    return useSpareBit(atom, spare & -spare) || transpose(atom, false);
  });
  for (const Atom &atom : leaving)
    exchange.receiver.push_back({atom, getBit(atom.to)});
  for (int64_t bit = 1; bit < kLanesPerWarp; bit *= 2)
    if (spare & bit)
      exchange.sourceLane.push_back({{bit, 2}, bit});
}

static std::optional<Exchange> analyze(const Layout &from, const Layout &to,
                                       int64_t elementBits) {
  if (from.isSplat() || to.isSplat())
    return Exchange();
  std::optional<Atoms> atoms = findAtoms(from, to);
  if (!atoms)
    return std::nullopt;

  Exchange exchange;
  Atoms leaving;
  int64_t spare = kLanesPerWarp - 1;
  for (const Atom &atom : *atoms) {
    if (atom.from.isWarp() && atom.from != atom.to)
      return std::nullopt;
    if (atom.from.isLane()) {
      spare &= ~atom.from.divisor;
      if (atom.to.isSlot())
        exchange.arriving.push_back({atom, std::nullopt});
      else
        exchange.sourceLane.push_back({getBit(atom.to), atom.from.divisor});
    } else if (atom.from.isSlot() && atom.to.isWarp()) {
      exchange.sender.push_back({atom, {atom.to.divisor, atom.size}});
    } else if (atom.from.isSlot() && atom.to.isLane()) {
      leaving.push_back(atom);
    }
  }
  pairAtoms(exchange, leaving, spare);

  if (exchange.needsShuffles())
    for (const Atom &atom : *atoms)
      if (atom.staysInSlots() && atom.size == 2 &&
          getElementBytes(elementBits) << exchange.packed.size() < 4)
        exchange.packed.push_back(atom);
  return exchange;
}

/// The selects that give `words` words, which becomes the number they consume.
static int64_t countSelects(ArrayRef<Selector> selectors,
                            int64_t numTranspositions, int64_t &words) {
  int64_t selects = words * numTranspositions;
  for (const Selector &selector : selectors.drop_front(numTranspositions)) {
    selects += words * (selector.digit.size - 1);
    words *= selector.digit.size;
  }
  return selects;
}

std::optional<CastEstimate> mlir::fuse::estimateExchange(const Layout &from,
                                                         const Layout &to,
                                                         int64_t elementBits) {
  std::optional<Exchange> exchange = analyze(from, to, elementBits);
  if (!exchange)
    return std::nullopt;
  int64_t words = to.getNumSlots() >> exchange->packed.size();
  int64_t selects =
      countSelects(exchange->receiver, exchange->numTranspositions, words);
  int64_t shuffles = exchange->needsShuffles() ? words : 0;
  // Messages that flip no lane bit may stay where they are.
  if (exchange->readsOwnLane())
    shuffles -= shuffles >> exchange->numTranspositions;
  // Lanes that offer the same word to several messages select it once.
  words >>= exchange->arriving.size() - exchange->numTranspositions;
  selects += countSelects(exchange->sender, exchange->numTranspositions, words);

  Cost cost = selects * kInstructionCost + shuffles * kShuffleCost;
  return CastEstimate{shuffles ? CastRoute::Shuffles : CastRoute::Registers,
                      elementBits > 32 ? 2 * cost : cost};
}

namespace {
class ExchangeWriter {
public:
  ExchangeWriter(const Layout &from, const Exchange &exchange)
      : from(from), exchange(exchange),
        packedOffsets(getOffsets(exchange.packed)) {}

  ExchangePlan write(const Layout &to) {
    plan.elementsPerWord = packedOffsets.size();
    if (exchange.needsShuffles())
      plan.sourceLane = exchange.sourceLane;
    for (int64_t slot = 0; slot < to.getNumSlots(); ++slot) {
      int64_t element = from.isSplat() ? 0 : to.getSlotOffset(slot);
      int64_t position = 0;
      for (auto [bit, atom] : enumerate(exchange.packed))
        position |= atom.getValue(element) << bit;
      plan.results.push_back(
          {getWord(0, element - packedOffsets[position]), position});
    }
    return std::move(plan);
  }

private:
  using Word = ExchangePlan::Word;

  template <typename Step>
  Word add(Step step) {
    plan.steps.emplace_back(std::move(step));
    return plan.steps.size() - 1;
  }

  /// The stages, from the result back, are the receiver's selectors, the
  /// shuffle, the sender's selectors and the packing.
  Word getWord(size_t stage, int64_t offset) {
    if (auto known = words.find({stage, offset}); known != words.end())
      return known->second;
    size_t shuffleStage = exchange.receiver.size();
    Word word = 0;
    if (stage < shuffleStage)
      word = select(exchange.receiver[stage], stage + 1, offset);
    else if (stage == shuffleStage)
      word = shuffle(stage + 1, offset);
    else if (stage <= shuffleStage + exchange.sender.size())
      word =
          select(exchange.sender[stage - shuffleStage - 1], stage + 1, offset);
    else
      word = pack(offset);
    return words[{stage, offset}] = word;
  }

  Word select(const Selector &selector, size_t nextStage, int64_t offset) {
    const Atom &atom = selector.atom;
    ExchangePlan::Select step{selector.digit, {}};
    int64_t start = atom.getValue(offset);
    for (int64_t value = 0; value < atom.size; ++value) {
      int64_t change = (start + value) % atom.size - start;
      step.choices.push_back(getWord(nextStage, offset + change * atom.stride));
    }
    return add(step);
  }

  Word shuffle(size_t nextStage, int64_t message) {
    int64_t offered = message, laneFlip = 0;
    for (const auto &[atom, partner] : exchange.arriving) {
      if (atom.getValue(message) == 0)
        continue;
      laneFlip |= atom.from.divisor;
      offered += (partner ? partner->stride : 0) - atom.stride;
    }
    Word word = getWord(nextStage, offered);
    bool staysInLane = laneFlip == 0 && exchange.readsOwnLane();
    return staysInLane ? word : add(ExchangePlan::Shuffle{word, laneFlip});
  }

  Word pack(int64_t offset) {
    ExchangePlan::Pack step;
    for (int64_t packedOffset : packedOffsets)
      step.slots.push_back(from.findSlot(offset + packedOffset));
    return add(step);
  }

  const Layout &from;
  const Exchange &exchange;
  SmallVector<int64_t> packedOffsets;
  DenseMap<std::pair<size_t, int64_t>, Word> words;
  ExchangePlan plan;
};
} // namespace

ExchangePlan mlir::fuse::planExchange(const Layout &from, const Layout &to,
                                      int64_t elementBits) {
  std::optional<Exchange> exchange = analyze(from, to, elementBits);
  assert(exchange && "the cast needs shared memory");
  return ExchangeWriter(from, *exchange).write(to);
}

//===- Arrangement.cpp - Wide accesses without bank conflicts -------------===//
//
// An address has three parts. From the lowest bit:
//
//  - The chunk, of 4 to 16 bytes, decides how wide each side's accesses are and
//    whether they can be matrices. A few chunks are tried. Of equally cheap
//    ones, that wins which keeps small elements in the registers they share.
//  - The bank bits fill the address up to 128 bytes. The lanes that are served
//    together (a phase) must differ in them, unless they share a chunk.
//    The stores' lanes get a bank bit each. So do the loads' while any are
//    left, and the rest each flip the bit of a lane that only the stores have.
//  - Everything else. Slots that stay slots come last, so that rounds, which
//    cut the address at the top, need no guards if there are enough of those.
//
//===----------------------------------------------------------------------===//

#include "Arrangement.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/Support/MathExtras.h"

using namespace llvm;
using namespace mlir::fuse;

using Kind = SharedTransfer::Kind;

const Arrangement::Placed &Arrangement::find(const Atom &atom) const {
  return *find_if(atoms, [&](const Placed &p) { return p.atom == atom; });
}

namespace {
class Arranger {
public:
  Arranger(const Layout &from, const Layout &to, ArrayRef<Atom> atoms,
           int64_t elementBytes, const SharedOptions &options)
      : from(from), to(to), atoms(atoms), elementBytes(elementBytes),
        options(options) {}

  Arrangement run();

private:
  /// How many atoms of size 2 make `bytes`.
  size_t countBits(int64_t bytes) const {
    return bytes > elementBytes ? Log2_64(bytes / elementBytes) : 0;
  }

  /// Appends unused atoms of size 2 that pass `filter`, up to `length`.
  void fill(Atoms &list, size_t length,
            function_ref<bool(const Atom &)> filter) const {
    for (const Atom &atom : atoms)
      if (list.size() < length && atom.size == 2 && filter(atom) &&
          !is_contained(list, atom))
        list.push_back(atom);
  }

  Atoms getWord(Side side) const;
  int countRepacked(const Arrangement &arrangement) const;
  void fillWithSlots(Atoms &list, size_t length, Side side) const;
  void appendLanes(Atoms &list, Side side, int64_t first, int64_t limit) const;
  bool hasMatrix(Side side) const;
  void appendChunks(SmallVectorImpl<Atoms> &chunks, const Atoms &start,
                    Side side) const;
  SmallVector<Atoms, 12> listChunks() const;
  AccessShape getAccess(ArrayRef<Atom> chunk, Side side) const;
  Atoms getPhase(const AccessShape &access, ArrayRef<Atom> chunk,
                 Side side) const;
  void addRegisters(AccessShape &access, ArrayRef<Atom> order, Side side) const;
  Cost getCost(const AccessShape &access, const Layout &layout) const;
  std::optional<Arrangement> tryChunk(ArrayRef<Atom> chunk) const;

  const Layout &from;
  const Layout &to;
  ArrayRef<Atom> atoms;
  int64_t elementBytes;
  const SharedOptions &options;
};
} // namespace

/// The atoms of the slots that share a 32-bit register, lowest first.
Atoms Arranger::getWord(Side side) const {
  const Layout &layout = side == &Atom::from ? from : to;
  Atoms word;
  for (size_t bit = 0; bit < countBits(4) && word.size() == bit; ++bit)
    fill(word, bit + 1, [&](const Atom &atom) {
      return (atom.*side).isSlot() && layout.findSlot(atom.stride) == 1 << bit;
    });
  return word;
}

/// How many of the two sides have to take their registers apart.
int Arranger::countRepacked(const Arrangement &arrangement) const {
  auto repacks = [&](const AccessShape &access, Side side) {
    Atoms word = getWord(side);
    return !equal(ArrayRef(access.vector).take_front(word.size()), word);
  };
  return repacks(arrangement.stores, &Atom::from) +
         repacks(arrangement.loads, &Atom::to);
}

/// Prefers slots that also widen the other side's accesses, and then those that
/// its first lanes hold, which need no bank bit inside a chunk.
void Arranger::fillWithSlots(Atoms &list, size_t length, Side side) const {
  Side other = side == &Atom::from ? &Atom::to : &Atom::from;
  for (int64_t divisor : {0, 1, 2, 4, 8, 16})
    fill(list, length, [&](const Atom &atom) {
      return (atom.*side).isSlot() && (atom.*other).divisor == divisor;
    });
  fill(list, length, [&](const Atom &atom) { return (atom.*side).isSlot(); });
}

void Arranger::appendLanes(Atoms &list, Side side, int64_t first,
                           int64_t limit) const {
  for (int64_t bit = first; bit < limit; bit *= 2)
    fill(list, list.size() + 1,
         [&](const Atom &atom) { return (atom.*side).divisor == bit; });
}

bool Arranger::hasMatrix(Side side) const {
  bool onChip =
      side == &Atom::from ? options.hasStoreMatrix : options.hasLoadMatrix;
  auto isLane = [&](const Atom &atom) { return (atom.*side).isLane(); };
  return onChip && elementBytes <= 4 && count_if(atoms, isLane) == 5;
}

/// Appends the chunks that begin with `start` and suit `side`.
void Arranger::appendChunks(SmallVectorImpl<Atoms> &chunks, const Atoms &start,
                            Side side) const {
  for (int64_t bytes = kMaxAccessBytes; bytes >= 4; bytes /= 2) {
    Atoms &chunk = chunks.emplace_back(start);
    fillWithSlots(chunk, countBits(bytes), side);
    // Lanes that share a word do not conflict, whichever they are.
    fill(chunk, countBits(4), [](const Atom &) { return true; });
  }
  if (!hasMatrix(side))
    return;
  // Lane 4r + c has word c of row r.
  fillWithSlots(chunks.emplace_back(start), countBits(4), side);
  appendLanes(chunks.back(), side, 1, 4);
}

SmallVector<Atoms, 12> Arranger::listChunks() const {
  SmallVector<Atoms, 12> chunks;
  for (Side side : {&Atom::to, &Atom::from}) {
    appendChunks(chunks, {}, side);
    if (Atoms word = getWord(side); !word.empty())
      appendChunks(chunks, word, side);
    // With `.trans`, lane 4r + c has element r of two rows.
    if (hasMatrix(side) && elementBytes == 2)
      appendLanes(chunks.emplace_back(), side, 4, kLanesPerWarp);
  }
  return chunks;
}

AccessShape Arranger::getAccess(ArrayRef<Atom> chunk, Side side) const {
  AccessShape access;
  append_range(access.vector, chunk.take_while([&](const Atom &atom) {
    return (atom.*side).isSlot();
  }));
  if (!hasMatrix(side) || chunk.size() != countBits(kMaxAccessBytes))
    return access;

  auto endsInLanes = [&](ArrayRef<int64_t> divisors) {
    return equal(chunk.drop_front(access.vector.size()), divisors,
                 [&](const Atom &atom, int64_t divisor) {
                   return (atom.*side).divisor == divisor;
                 });
  };
  if (endsInLanes({1, 2})) {
    access.kind = Kind::Matrix;
    appendLanes(access.addressed, side, 4, kLanesPerWarp);
  } else if (elementBytes == 2 && endsInLanes({4, 8, 16})) {
    if (access.vector.empty())
      access.vector = getWord(side);
    fillWithSlots(access.vector, 1, side);
    if (access.vector.empty())
      return access;
    access.kind = Kind::TransposedMatrix;
    access.addressed = access.vector;
    appendLanes(access.addressed, side, 1, 4);
  }
  return access;
}

/// The atoms outside the chunk in which the addresses of one phase differ.
Atoms Arranger::getPhase(const AccessShape &access, ArrayRef<Atom> chunk,
                         Side side) const {
  if (access.kind != Kind::Vector)
    return access.addressed;
  int64_t lanes = kBankRowBytes / (elementBytes << access.vector.size());
  Atoms phase;
  appendLanes(phase, side, 1, std::min(lanes, kLanesPerWarp));
  erase_if(phase, [&](const Atom &atom) { return is_contained(chunk, atom); });
  return phase;
}

/// Widens a matrix access to four registers, from atoms low in `order`.
void Arranger::addRegisters(AccessShape &access, ArrayRef<Atom> order,
                            Side side) const {
  if (access.kind == Kind::Vector)
    return;
  for (const Atom &atom : order)
    if (access.addressed.size() < 5 && atom.size == 2 &&
        (atom.*side).isSlot() && !is_contained(access.vector, atom))
      access.addressed.push_back(atom);
}

Cost Arranger::getCost(const AccessShape &access, const Layout &layout) const {
  int64_t slots = int64_t{1} << access.vector.size();
  if (access.kind != Kind::Vector)
    slots <<= access.addressed.size() - 3;
  int64_t wavefronts = divideCeil(slots * elementBytes, 4);
  return layout.getNumSlots() / slots *
         (kInstructionCost + wavefronts * kWavefrontCost);
}

std::optional<Arrangement> Arranger::tryChunk(ArrayRef<Atom> chunk) const {
  Arrangement result;
  result.stores = getAccess(chunk, &Atom::from);
  result.loads = getAccess(chunk, &Atom::to);
  Atoms storePhase = getPhase(result.stores, chunk, &Atom::from);
  Atoms loadPhase = getPhase(result.loads, chunk, &Atom::to);
  size_t rowBits = countBits(kBankRowBytes);
  if (chunk.size() + std::max(storePhase.size(), loadPhase.size()) > rowBits)
    return std::nullopt;

  Atoms order(chunk);
  append_range(order, storePhase);
  fill(order, atoms.size(),
       [&](const Atom &atom) { return is_contained(loadPhase, atom); });
  size_t numBanked = order.size();
  fill(order, atoms.size(),
       [](const Atom &atom) { return atom.from.isLane() || atom.to.isLane(); });
  fill(order, rowBits, [](const Atom &) { return true; });
  for (bool stays : {false, true})
    for (const Atom &atom : atoms)
      if (atom.staysInSlots() == stays && !is_contained(order, atom))
        order.push_back(atom);

  int64_t weight = 1;
  for (const Atom &atom : order) {
    result.atoms.push_back({atom, weight});
    weight *= atom.size;
  }
  erase_if(storePhase,
           [&](const Atom &atom) { return is_contained(loadPhase, atom); });
  for (size_t i = rowBits; i < numBanked; ++i)
    result.atoms[i].flip = result.find(storePhase[i - rowBits]).weight;

  addRegisters(result.stores, order, &Atom::from);
  addRegisters(result.loads, order, &Atom::to);
  result.cost = getCost(result.stores, from) + getCost(result.loads, to);
  return result;
}

Arrangement Arranger::run() {
  auto getRank = [&](const Arrangement &arrangement) {
    return std::pair(arrangement.cost, countRepacked(arrangement));
  };
  std::optional<Arrangement> best;
  for (const Atoms &chunk : listChunks()) {
    std::optional<Arrangement> tried = tryChunk(chunk);
    if (tried && (!best || getRank(*tried) < getRank(*best)))
      best = std::move(tried);
  }
  assert(best && "a chunk of one word leaves a bank bit for every lane bit");
  return std::move(*best);
}

Arrangement mlir::fuse::arrange(const Layout &from, const Layout &to,
                                ArrayRef<Atom> atoms, int64_t elementBytes,
                                const SharedOptions &options) {
  return Arranger(from, to, atoms, elementBytes, options).run();
}

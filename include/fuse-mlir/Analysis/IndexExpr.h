//===- IndexExpr.h - Symbolic sizes, coordinates and addresses --*- C++ -*-===//
//
// An IndexExpr is a polynomial over symbols and *digits*, where a digit is
// `(x floordiv d) mod m`. Expressions are kept in a normal form in which digits
// that were split apart join up again. For a point `p` of an M x N array,
//
//     row = p floordiv N        column = p mod N        N * row + column == p
//
// and with `p = 4 * u + k`, `k < 4` and `N = 4 * n`,
//
//     row == u floordiv n       column == 4 * (u mod n) + k
//
// So whether an access is contiguous, aligned or invariant can be read off its
// terms. MLIR's affine expressions cannot do this for symbolic divisors.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_ANALYSIS_INDEXEXPR_H
#define FUSE_ANALYSIS_INDEXEXPR_H

#include "mlir/Support/LLVM.h"
#include "llvm/ADT/DenseMap.h"
#include "llvm/ADT/SmallVector.h"

#include <deque>
#include <map>

namespace mlir::fuse {

class IndexAlgebra;
struct IndexAtom;

/// A coefficient times a product of atoms, which are sorted by id.
struct IndexTerm {
  int64_t coefficient = 1;
  SmallVector<const IndexAtom *, 2> atoms;

  bool operator==(const IndexTerm &) const = default;
};

/// A uniqued sum of terms: equal normal forms compare equal.
class IndexExpr {
public:
  IndexExpr() = default;
  explicit operator bool() const { return impl; }
  bool operator==(const IndexExpr &) const = default;
  /// An arbitrary but repeatable order, for use as a key.
  bool operator<(IndexExpr other) const { return impl->id < other.impl->id; }

  IndexAlgebra &getAlgebra() const { return *impl->algebra; }
  ArrayRef<IndexTerm> getTerms() const { return impl->terms; }
  std::optional<int64_t> getConstant() const;
  bool is(int64_t value) const { return getConstant() == value; }
  /// The atom, if the expression is just that.
  const IndexAtom *getAtom() const;

  IndexExpr operator+(IndexExpr other) const;
  IndexExpr operator-(IndexExpr other) const { return *this + other * -1; }
  IndexExpr operator*(IndexExpr other) const;
  IndexExpr operator+(int64_t value) const;
  IndexExpr operator-(int64_t value) const { return *this + -value; }
  IndexExpr operator*(int64_t value) const;

  /// Divisors are positive wherever the result is used.
  IndexExpr floorDiv(IndexExpr divisor) const;
  IndexExpr floorDiv(int64_t divisor) const;
  IndexExpr ceilDiv(int64_t divisor) const;
  IndexExpr mod(IndexExpr modulus) const;
  IndexExpr mod(int64_t modulus) const;
  /// The quotient, or null if the terms do not show that there is no remainder.
  IndexExpr divideExactly(IndexExpr divisor) const;

  // Each of these is true only if the terms prove it.
  bool isNonNegative() const;
  bool isBelow(IndexExpr limit) const;
  bool isMultipleOf(int64_t factor) const;

  /// The first factor of any term that satisfies `predicate`, or null.
  const IndexAtom *
  findAtom(function_ref<bool(const IndexAtom *)> predicate) const;
  /// Whether any symbol, also within a digit, satisfies `predicate`.
  bool anySymbol(function_ref<bool(const IndexAtom *)> predicate) const;
  bool dependsOn(IndexExpr symbol) const;
  /// Replaces each symbol for which `replacement` is not null.
  IndexExpr
  substitute(function_ref<IndexExpr(const IndexAtom *)> replacement) const;
  /// The value at the given symbols. Meant for estimates, hence a double.
  double evaluate(function_ref<double(const IndexAtom *)> valueOf) const;
  std::string str(function_ref<std::string(const IndexAtom *)> nameOf) const;

private:
  friend class IndexAlgebra;
  struct Storage {
    IndexAlgebra *algebra;
    size_t id;
    SmallVector<IndexTerm, 2> terms;
  };
  explicit IndexExpr(const Storage *impl) : impl(impl) {}

  const Storage *impl = nullptr;
};

struct IndexAtom {
  size_t id = 0;
  bool nonNegative = false;
  /// If not null, the atom is less than this.
  IndexExpr bound;
  /// A digit is `(source floordiv divisor) mod modulus`, or has a null modulus.
  IndexExpr source, divisor, modulus;

  bool isDigit() const { return static_cast<bool>(source); }
  /// Whether it is `1 mod size`: 0 if the size is broadcast, and otherwise 1.
  bool isBroadcastStep() const { return modulus && source.is(1); }
};

/// Sizes or coordinates, one for each dimension.
using IndexList = SmallVector<IndexExpr, 4>;

/// Owns expressions.
class IndexAlgebra {
public:
  IndexAlgebra() = default;
  IndexAlgebra(const IndexAlgebra &) = delete;

  IndexExpr constant(int64_t value);
  /// A new symbol that is not negative.
  IndexExpr size();
  /// A new symbol about which nothing is known.
  IndexExpr unknown();
  /// Tags that no axis of a trace has.
  enum Tag : unsigned {
    ChunkTag = 1U << 31,
    ChunkCountTag,
    BatchTag,
    /// For a symbol that only asks how an expression varies.
    ProbeTag
  };
  /// A symbol in `[0, extent)`: the same one whenever tag and extent recur.
  IndexExpr coordinate(unsigned tag, IndexExpr extent);

  IndexExpr atom(const IndexAtom *atom) { return intern({{1, {atom}}}); }
  IndexExpr sum(SmallVector<IndexTerm> terms);
  IndexExpr product(ArrayRef<IndexExpr> factors);

  /// The row-major position of `coordinates` in `shape`, and its inverse.
  IndexExpr linearize(ArrayRef<IndexExpr> coordinates,
                      ArrayRef<IndexExpr> shape);
  IndexList delinearize(IndexExpr position, ArrayRef<IndexExpr> shape);

private:
  friend class IndexExpr;
  /// A digit exactly as given: floorDiv and mod simplify before they come here.
  IndexExpr digit(IndexExpr source, IndexExpr divisor, IndexExpr modulus);
  IndexExpr addAtom(IndexAtom newAtom);
  IndexExpr intern(SmallVector<IndexTerm> terms);
  bool joinDigits(SmallVector<IndexTerm> &terms);

  std::deque<IndexAtom> atoms;
  std::map<SmallVector<int64_t>, IndexExpr::Storage> sums;
  std::map<std::tuple<IndexExpr, IndexExpr, IndexExpr>, IndexExpr> digits;
  std::map<std::pair<unsigned, IndexExpr>, IndexExpr> coordinates;
};

/// What is known to be equal, kept as replacements for symbols.
class IndexEquations {
public:
  /// Records `a == b` if one side is a lone symbol; the later symbol gives way.
  void equate(IndexExpr a, IndexExpr b);
  IndexExpr resolve(IndexExpr expr) const;
  IndexList resolve(ArrayRef<IndexExpr> exprs) const;

private:
  DenseMap<const IndexAtom *, IndexExpr> replacements;
};

/// What estimates take a dynamic size to be.
constexpr double nominalSize = 2048;

/// `size` with every symbol at its nominal value.
double estimateSize(IndexExpr size);

} // namespace mlir::fuse

#endif // FUSE_ANALYSIS_INDEXEXPR_H

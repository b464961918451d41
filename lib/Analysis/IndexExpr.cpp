//===- IndexExpr.cpp - The normal form and its rewriting rules ------------===//

#include "fuse-mlir/Analysis/IndexExpr.h"

#include "llvm/ADT/STLExtras.h"
#include "llvm/ADT/StringExtras.h"
#include "llvm/Support/MathExtras.h"

#include <cmath>
#include <numeric>

using namespace mlir;
using namespace mlir::fuse;

//===----------------------------------------------------------------------===//
// Terms
//===----------------------------------------------------------------------===//

static bool precedes(const IndexAtom *a, const IndexAtom *b) {
  return a->id < b->id;
}

/// Coefficients wrap, as `index` arithmetic does.
static IndexTerm multiply(const IndexTerm &a, const IndexTerm &b) {
  IndexTerm product;
  llvm::MulOverflow(a.coefficient, b.coefficient, product.coefficient);
  std::ranges::merge(a.atoms, b.atoms, std::back_inserter(product.atoms),
                     precedes);
  return product;
}

static SmallVector<IndexTerm> multiply(ArrayRef<IndexTerm> a,
                                       ArrayRef<IndexTerm> b) {
  SmallVector<IndexTerm> products;
  for (const IndexTerm &left : a)
    for (const IndexTerm &right : b)
      products.push_back(multiply(left, right));
  return products;
}

static std::optional<IndexTerm> divide(const IndexTerm &a, const IndexTerm &b) {
  if (b.coefficient <= 0 || a.coefficient % b.coefficient != 0 ||
      !std::ranges::includes(a.atoms, b.atoms, precedes))
    return std::nullopt;
  IndexTerm quotient{a.coefficient / b.coefficient, {}};
  std::ranges::set_difference(a.atoms, b.atoms,
                              std::back_inserter(quotient.atoms), precedes);
  return quotient;
}

static IndexTerm commonFactor(const IndexTerm &a, const IndexTerm &b) {
  IndexTerm factor{
      static_cast<int64_t>(std::gcd(llvm::AbsoluteValue(a.coefficient),
                                    llvm::AbsoluteValue(b.coefficient))),
      {}};
  std::ranges::set_intersection(a.atoms, b.atoms,
                                std::back_inserter(factor.atoms), precedes);
  return factor;
}

/// Takes `parts` out of `terms` if every one of them is there.
static bool removeAll(SmallVector<IndexTerm> &terms,
                      ArrayRef<IndexTerm> parts) {
  if (!llvm::all_of(parts, [&](const IndexTerm &part) {
        return llvm::is_contained(terms, part);
      }))
    return false;
  llvm::erase_if(terms, [&](const IndexTerm &term) {
    return llvm::is_contained(parts, term);
  });
  return true;
}

static void collectLikeTerms(SmallVector<IndexTerm> &terms) {
  llvm::sort(terms, [](const IndexTerm &a, const IndexTerm &b) {
    return std::ranges::lexicographical_compare(a.atoms, b.atoms, precedes);
  });
  SmallVector<IndexTerm> collected;
  for (IndexTerm &term : terms) {
    if (collected.empty() || collected.back().atoms != term.atoms)
      collected.push_back(std::move(term));
    else
      llvm::AddOverflow(collected.back().coefficient, term.coefficient,
                        collected.back().coefficient);
  }
  llvm::erase_if(collected,
                 [](const IndexTerm &term) { return term.coefficient == 0; });
  terms = std::move(collected);
}

//===----------------------------------------------------------------------===//
// IndexAlgebra
//===----------------------------------------------------------------------===//

IndexExpr IndexAlgebra::intern(SmallVector<IndexTerm> terms) {
  SmallVector<int64_t> key;
  for (const IndexTerm &term : terms) {
    key.append({term.coefficient, static_cast<int64_t>(term.atoms.size())});
    for (const IndexAtom *factor : term.atoms)
      key.push_back(factor->id);
  }
  auto [entry, isNew] = sums.try_emplace(std::move(key));
  if (isNew)
    entry->second = {this, sums.size(), std::move(terms)};
  return IndexExpr(&entry->second);
}

IndexExpr IndexAlgebra::addAtom(IndexAtom newAtom) {
  newAtom.id = atoms.size();
  return atom(&atoms.emplace_back(newAtom));
}

IndexExpr IndexAlgebra::constant(int64_t value) { return sum({{value, {}}}); }
IndexExpr IndexAlgebra::unknown() { return addAtom({}); }

IndexExpr IndexAlgebra::size() {
  IndexAtom symbol;
  symbol.nonNegative = true;
  return addAtom(symbol);
}

IndexExpr IndexAlgebra::coordinate(unsigned tag, IndexExpr extent) {
  if (extent.is(1))
    return constant(0);
  IndexExpr &known = coordinates[{tag, extent}];
  if (!known)
    known = addAtom({0, /*nonNegative=*/true, extent, {}, {}, {}});
  return known;
}

IndexExpr IndexAlgebra::digit(IndexExpr source, IndexExpr divisor,
                              IndexExpr modulus) {
  IndexExpr &known = digits[{source, divisor, modulus ? modulus : constant(0)}];
  if (known)
    return known;
  IndexExpr bound = modulus;
  const IndexAtom *whole = source.getAtom();
  if (!bound && whole && whole->bound)
    bound = whole->bound.divideExactly(divisor);
  return known = addAtom({0, modulus || source.isNonNegative(), bound, source,
                          divisor, modulus});
}

/// Rewrites one `c * m * high + c * low`, where `low` is a digit of modulus `m`
/// and `high` the next digit of the same number, as a single wider digit.
bool IndexAlgebra::joinDigits(SmallVector<IndexTerm> &terms) {
  SmallVector<std::pair<IndexTerm, const IndexAtom *>> found;
  for (const IndexTerm &term : terms)
    for (const IndexAtom *factor : term.atoms)
      if (factor->isDigit())
        found.emplace_back(*divide(term, {1, {factor}}), factor);

  for (auto &[scale, low] : found) {
    for (const IndexAtom *high : llvm::make_second_range(found)) {
      if (!low->modulus || high == low || high->source != low->source ||
          high->divisor != low->divisor * low->modulus)
        continue;
      SmallVector<IndexTerm> parts = multiply(
          multiply(scale, IndexTerm{1, {high}}), low->modulus.getTerms());
      parts.push_back(multiply(scale, IndexTerm{1, {low}}));
      if (!removeAll(terms, parts))
        continue;
      IndexExpr joined = low->source.floorDiv(low->divisor);
      if (high->modulus)
        joined = joined.mod(low->modulus * high->modulus);
      terms.append(multiply(ArrayRef(scale), joined.getTerms()));
      return true;
    }
  }
  return false;
}

IndexExpr IndexAlgebra::sum(SmallVector<IndexTerm> terms) {
  do
    collectLikeTerms(terms);
  while (terms.size() > 1 && joinDigits(terms));
  return intern(std::move(terms));
}

IndexExpr IndexAlgebra::product(ArrayRef<IndexExpr> factors) {
  return std::accumulate(factors.begin(), factors.end(), constant(1),
                         std::multiplies<>());
}

IndexExpr IndexAlgebra::linearize(ArrayRef<IndexExpr> coordinates,
                                  ArrayRef<IndexExpr> shape) {
  IndexExpr position = constant(0);
  for (auto [coordinate, extent] : llvm::zip_equal(coordinates, shape))
    position = position * extent + coordinate;
  return position;
}

IndexList IndexAlgebra::delinearize(IndexExpr position,
                                    ArrayRef<IndexExpr> shape) {
  IndexList result(shape.size(), constant(0));
  size_t outermost =
      llvm::find_if(shape, [](IndexExpr e) { return !e.is(1); }) -
      shape.begin();
  for (size_t dim = shape.size(); dim-- > outermost;) {
    result[dim] = dim == outermost ? position : position.mod(shape[dim]);
    if (dim != outermost)
      position = position.floorDiv(shape[dim]);
  }
  return result;
}

//===----------------------------------------------------------------------===//
// Sums and products
//===----------------------------------------------------------------------===//

std::optional<int64_t> IndexExpr::getConstant() const {
  if (getTerms().empty())
    return 0;
  if (getTerms().size() == 1 && getTerms()[0].atoms.empty())
    return getTerms()[0].coefficient;
  return std::nullopt;
}

const IndexAtom *IndexExpr::getAtom() const {
  if (getTerms().size() != 1)
    return nullptr;
  const IndexTerm &term = getTerms()[0];
  return term.coefficient == 1 && term.atoms.size() == 1 ? term.atoms[0]
                                                         : nullptr;
}

IndexExpr IndexExpr::operator+(IndexExpr other) const {
  return getAlgebra().sum(llvm::to_vector_of<IndexTerm>(
      llvm::concat<const IndexTerm>(getTerms(), other.getTerms())));
}

IndexExpr IndexExpr::operator*(IndexExpr other) const {
  return getAlgebra().sum(multiply(getTerms(), other.getTerms()));
}

IndexExpr IndexExpr::operator+(int64_t value) const {
  return *this + getAlgebra().constant(value);
}

IndexExpr IndexExpr::operator*(int64_t value) const {
  return *this * getAlgebra().constant(value);
}

//===----------------------------------------------------------------------===//
// Division
//===----------------------------------------------------------------------===//

namespace {
/// `divisor * quotient + remainder`, with no promise about the remainder's
/// size.
struct Split {
  IndexExpr quotient, remainder;
};
} // namespace

/// Moves every term that is visibly a multiple of `divisor` to the quotient.
static Split split(IndexExpr expr, IndexExpr divisor) {
  SmallVector<IndexTerm> quotient;
  SmallVector<IndexTerm> remainder(expr.getTerms());
  for (const IndexTerm &term : expr.getTerms()) {
    std::optional<IndexTerm> multiple =
        divisor.is(0) ? std::nullopt : divide(term, divisor.getTerms().back());
    if (multiple &&
        removeAll(remainder, multiply(ArrayRef(*multiple), divisor.getTerms())))
      quotient.push_back(*multiple);
  }
  IndexAlgebra &algebra = expr.getAlgebra();
  return {algebra.sum(quotient), algebra.sum(remainder)};
}

/// Finds a factor of `divisor` for which `expr` is `factor * high + low` with
/// `low < factor`: then `low` cannot carry into the quotient.
static std::optional<std::pair<IndexExpr, Split>>
splitAtFactor(IndexExpr expr, IndexExpr divisor) {
  for (IndexTerm term : expr.getTerms()) {
    for (const IndexTerm &other : divisor.getTerms())
      term = commonFactor(term, other);
    IndexExpr factor = expr.getAlgebra().sum({term});
    if (factor.is(1) || !factor.isNonNegative())
      continue;
    Split parts = split(expr, factor);
    if (parts.remainder.isBelow(factor))
      return std::pair(factor, parts);
  }
  return std::nullopt;
}

IndexExpr IndexExpr::divideExactly(IndexExpr divisor) const {
  Split parts = split(*this, divisor);
  return parts.remainder.is(0) && !divisor.is(0) ? parts.quotient : IndexExpr();
}

IndexExpr IndexExpr::floorDiv(IndexExpr divisor) const {
  IndexAlgebra &algebra = getAlgebra();
  // Nothing is computed over an empty extent, so any value will do.
  if (divisor.is(0))
    return divisor;
  if (getConstant() && divisor.getConstant())
    return algebra.constant(
        llvm::divideFloorSigned(*getConstant(), *divisor.getConstant()));

  auto [quotient, rest] = split(*this, divisor);
  if (rest.is(0) || rest.isBelow(divisor))
    return quotient;
  if (rest.getConstant() && divisor.getConstant())
    return quotient + rest.floorDiv(divisor);
  if (auto found = splitAtFactor(rest, divisor))
    return quotient +
           found->second.quotient.floorDiv(divisor.divideExactly(found->first));
  const IndexAtom *inner = rest.getAtom();
  if (inner && inner->isDigit()) {
    if (!inner->modulus)
      return quotient + inner->source.floorDiv(inner->divisor * divisor);
    if (IndexExpr modulus = inner->modulus.divideExactly(divisor))
      return quotient +
             inner->source.floorDiv(inner->divisor * divisor).mod(modulus);
  }
  return quotient + algebra.digit(rest, divisor, {});
}

IndexExpr IndexExpr::mod(IndexExpr modulus) const {
  IndexAlgebra &algebra = getAlgebra();
  if (modulus.is(0))
    return modulus;
  IndexExpr rest = split(*this, modulus).remainder;
  if (rest.is(0) || rest.isBelow(modulus))
    return rest;
  if (rest.getConstant() && modulus.getConstant())
    return rest - rest.floorDiv(modulus) * modulus;
  if (auto found = splitAtFactor(rest, modulus)) {
    auto [factor, parts] = *found;
    return factor * parts.quotient.mod(modulus.divideExactly(factor)) +
           parts.remainder;
  }
  const IndexAtom *inner = rest.getAtom();
  if (inner && inner->isDigit() &&
      (!inner->modulus || inner->modulus.divideExactly(modulus)))
    return algebra.digit(inner->source, inner->divisor, modulus);
  return algebra.digit(rest, algebra.constant(1), modulus);
}

IndexExpr IndexExpr::floorDiv(int64_t divisor) const {
  return floorDiv(getAlgebra().constant(divisor));
}

IndexExpr IndexExpr::mod(int64_t modulus) const {
  return mod(getAlgebra().constant(modulus));
}

IndexExpr IndexExpr::ceilDiv(int64_t divisor) const {
  return (*this + (divisor - 1)).floorDiv(divisor);
}

//===----------------------------------------------------------------------===//
// Queries
//===----------------------------------------------------------------------===//

bool IndexExpr::isNonNegative() const {
  return llvm::all_of(getTerms(), [](const IndexTerm &term) {
    return term.coefficient > 0 &&
           llvm::all_of(term.atoms,
                        [](const IndexAtom *a) { return a->nonNegative; });
  });
}

bool IndexExpr::isBelow(IndexExpr limit) const {
  if (!isNonNegative())
    return false;
  IndexAlgebra &algebra = getAlgebra();
  IndexExpr slack = limit - 1;
  for (const IndexTerm &term : getTerms()) {
    IndexExpr largest = algebra.constant(term.coefficient);
    for (const IndexAtom *atom : term.atoms)
      largest = largest * (atom->bound ? atom->bound - 1 : algebra.atom(atom));
    slack = slack - largest;
  }
  return slack.isNonNegative();
}

/// `expr` without the remainders that make no difference modulo `factor`.
static IndexExpr unwrap(IndexExpr expr, IndexExpr factor) {
  IndexAlgebra &algebra = expr.getAlgebra();
  IndexExpr congruent = algebra.constant(0);
  for (const IndexTerm &term : expr.getTerms()) {
    // `c * (x mod m)` is congruent to `c * x` if `factor` divides `c * m`.
    const IndexAtom *digit = term.atoms.size() == 1 ? term.atoms[0] : nullptr;
    bool unwraps = digit && digit->modulus && digit->divisor.is(1) &&
                   (digit->modulus * term.coefficient).divideExactly(factor) &&
                   !algebra.constant(term.coefficient).divideExactly(factor);
    congruent =
        congruent + (unwraps ? unwrap(digit->source * term.coefficient, factor)
                             : algebra.sum({term}));
  }
  return congruent;
}

bool IndexExpr::isMultipleOf(int64_t factor) const {
  IndexExpr divisor = getAlgebra().constant(factor);
  return static_cast<bool>(unwrap(*this, divisor).divideExactly(divisor));
}

const IndexAtom *
IndexExpr::findAtom(function_ref<bool(const IndexAtom *)> predicate) const {
  for (const IndexTerm &term : getTerms())
    for (const IndexAtom *atom : term.atoms)
      if (predicate(atom))
        return atom;
  return nullptr;
}

bool IndexExpr::anySymbol(
    function_ref<bool(const IndexAtom *)> predicate) const {
  auto matches = [&](const IndexAtom *atom) {
    if (!atom->isDigit())
      return predicate(atom);
    return atom->source.anySymbol(predicate) ||
           atom->divisor.anySymbol(predicate) ||
           (atom->modulus && atom->modulus.anySymbol(predicate));
  };
  return llvm::any_of(getTerms(), [&](const IndexTerm &term) {
    return llvm::any_of(term.atoms, matches);
  });
}

bool IndexExpr::dependsOn(IndexExpr symbol) const {
  return anySymbol(
      [&](const IndexAtom *atom) { return atom == symbol.getAtom(); });
}

IndexExpr IndexExpr::substitute(
    function_ref<IndexExpr(const IndexAtom *)> replacement) const {
  IndexAlgebra &algebra = getAlgebra();
  auto replace = [&](const IndexAtom *atom) {
    if (!atom->isDigit()) {
      IndexExpr replaced = replacement(atom);
      return replaced ? replaced : algebra.atom(atom);
    }
    IndexExpr quotient = atom->source.substitute(replacement)
                             .floorDiv(atom->divisor.substitute(replacement));
    return atom->modulus ? quotient.mod(atom->modulus.substitute(replacement))
                         : quotient;
  };
  SmallVector<IndexTerm> terms;
  for (const IndexTerm &term : getTerms()) {
    IndexExpr product = algebra.constant(term.coefficient);
    for (const IndexAtom *atom : term.atoms)
      product = product * replace(atom);
    llvm::append_range(terms, product.getTerms());
  }
  return algebra.sum(std::move(terms));
}

double
IndexExpr::evaluate(function_ref<double(const IndexAtom *)> valueOf) const {
  auto evaluateAtom = [&](const IndexAtom *atom) {
    if (!atom->isDigit())
      return valueOf(atom);
    double quotient =
        std::floor(atom->source.evaluate(valueOf) /
                   std::max(atom->divisor.evaluate(valueOf), 1.0));
    if (!atom->modulus)
      return quotient;
    double modulus = std::max(atom->modulus.evaluate(valueOf), 1.0);
    return quotient - std::floor(quotient / modulus) * modulus;
  };
  double total = 0;
  for (const IndexTerm &term : getTerms()) {
    double product = term.coefficient;
    for (const IndexAtom *atom : term.atoms)
      product *= evaluateAtom(atom);
    total += product;
  }
  return total;
}

std::string
IndexExpr::str(function_ref<std::string(const IndexAtom *)> nameOf) const {
  auto operand = [&](IndexExpr expr) {
    std::string text = expr.str(nameOf);
    return expr.getAtom() || expr.getConstant() ? text : "(" + text + ")";
  };
  auto describe = [&](const IndexAtom *atom) {
    if (!atom->isDigit())
      return nameOf(atom);
    return "(" + operand(atom->source) +
           (atom->divisor.is(1) ? "" : " / " + operand(atom->divisor)) +
           (atom->modulus ? " % " + operand(atom->modulus) : "") + ")";
  };
  SmallVector<std::string> terms;
  for (const IndexTerm &term : llvm::reverse(getTerms())) {
    auto factors = llvm::map_to_vector(term.atoms, describe);
    if (term.coefficient != 1 || factors.empty())
      factors.insert(factors.begin(), std::to_string(term.coefficient));
    terms.push_back(llvm::join(factors, " * "));
  }
  return terms.empty() ? "0" : llvm::join(terms, " + ");
}

double mlir::fuse::estimateSize(IndexExpr size) {
  return std::max(size.evaluate([](const IndexAtom *) { return nominalSize; }),
                  size.getConstant() ? 0.0 : 1.0);
}

//===----------------------------------------------------------------------===//
// IndexEquations
//===----------------------------------------------------------------------===//

void IndexEquations::equate(IndexExpr a, IndexExpr b) {
  a = resolve(a);
  b = resolve(b);
  auto replaceable = [](IndexExpr side, IndexExpr other) {
    const IndexAtom *atom = side.getAtom();
    return atom && !atom->isDigit() && !other.dependsOn(side) ? atom : nullptr;
  };
  const IndexAtom *left = replaceable(a, b);
  const IndexAtom *right = replaceable(b, a);
  if (left && (!right || precedes(right, left)))
    replacements[left] = b;
  else if (right)
    replacements[right] = a;
}

IndexExpr IndexEquations::resolve(IndexExpr expr) const {
  if (!expr.anySymbol(
          [&](const IndexAtom *atom) { return replacements.contains(atom); }))
    return expr;
  return expr.substitute([&](const IndexAtom *atom) {
    IndexExpr replacement = replacements.lookup(atom);
    return replacement ? resolve(replacement) : replacement;
  });
}

IndexList IndexEquations::resolve(ArrayRef<IndexExpr> exprs) const {
  return llvm::map_to_vector<4>(exprs,
                                [&](IndexExpr expr) { return resolve(expr); });
}

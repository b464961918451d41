//===- IndexExprTest.cpp - The index algebra against brute force ----------===//
//
// Random expressions are built twice: symbolically, and as a table of their
// values at every assignment of the symbols. Whatever the algebra simplifies or
// claims must hold in the table.
//
//===----------------------------------------------------------------------===//

#include "fuse-mlir/Analysis/IndexExpr.h"

#include "llvm/ADT/Sequence.h"
#include "llvm/Support/MathExtras.h"
#include "gtest/gtest.h"

#include <random>

using namespace mlir;
using namespace mlir::fuse;

namespace {

/// An expression, and its value at each point.
struct Sample {
  IndexExpr expr;
  std::vector<int64_t> values;
};

class Universe {
public:
  explicit Universe(unsigned seed) : random(seed) {
    IndexExpr size = algebra.size();
    symbols = {size, algebra.coordinate(0, size * 4),
               algebra.coordinate(1, algebra.constant(4)), algebra.unknown()};
    for (int64_t n : {1, 2, 3})
      for (int64_t i : llvm::seq(4 * n))
        for (int64_t k : llvm::seq(4))
          for (int64_t u : {-7, 2})
            points.push_back({n, i, k, u});
  }

  Sample draw(int depth) {
    if (depth == 0)
      return pick(3) == 0 ? constant(pick(13) - 4) : symbol(pick(4));
    Sample a = draw(depth - 1);
    switch (pick(7)) {
    case 0:
      return add(a, draw(pick(depth)));
    case 1:
      return add(multiply(a, drawDivisor()), draw(pick(depth)));
    case 2:
      return multiply(a, draw(0));
    case 3:
      return divide(a, drawDivisor());
    case 4:
      return modulo(a, drawDivisor());
    case 5: {
      Sample divisor = drawDivisor();
      return add(multiply(divide(a, divisor), divisor),
                 modulo(a, pick(2) ? divisor : drawDivisor()));
    }
    default:
      return modulo(divide(a, drawDivisor()), drawDivisor());
    }
  }

  Sample drawDivisor() {
    constexpr std::array factors = {1, 2, 3, 4, 6, 8, 12};
    Sample factor = constant(factors[pick(factors.size())]);
    switch (pick(6)) {
    case 0:
    case 1:
      return multiply(factor, symbol(0));
    case 2:
      return add(factor, symbol(0));
    default:
      return factor;
    }
  }

  /// Reads the normal form itself, and so trusts no code of the algebra.
  std::vector<int64_t> tabulate(IndexExpr expr) const {
    std::vector<int64_t> values;
    values.reserve(points.size());
    for (const Point &point : points)
      values.push_back(evaluate(expr, point));
    return values;
  }

private:
  using Point = std::array<int64_t, 4>;

  int64_t evaluate(IndexExpr expr, const Point &point) const {
    int64_t total = 0;
    for (const IndexTerm &term : expr.getTerms()) {
      int64_t value = term.coefficient;
      for (const IndexAtom *atom : term.atoms)
        value *= evaluate(*atom, point);
      total += value;
    }
    return total;
  }

  int64_t evaluate(const IndexAtom &atom, const Point &point) const {
    for (auto [symbol, value] : llvm::zip_equal(symbols, point))
      if (symbol.getAtom() == &atom)
        return value;
    int64_t value = llvm::divideFloorSigned(evaluate(atom.source, point),
                                            evaluate(atom.divisor, point));
    return atom.modulus ? llvm::mod(value, evaluate(atom.modulus, point))
                        : value;
  }

  int pick(size_t count) { return int(random() % count); }
  Sample constant(int64_t value) {
    return {algebra.constant(value), std::vector(points.size(), value)};
  }
  Sample symbol(int which) {
    return {symbols[which], tabulate(symbols[which])};
  }
  static Sample combine(IndexExpr expr, const Sample &a, const Sample &b,
                        function_ref<int64_t(int64_t, int64_t)> apply) {
    Sample result{expr, {}};
    std::ranges::transform(a.values, b.values,
                           std::back_inserter(result.values), apply);
    return result;
  }
  static Sample add(const Sample &a, const Sample &b) {
    return combine(a.expr + b.expr, a, b, std::plus());
  }
  static Sample multiply(const Sample &a, const Sample &b) {
    return combine(a.expr * b.expr, a, b, std::multiplies());
  }
  static Sample divide(const Sample &a, const Sample &b) {
    return combine(a.expr.floorDiv(b.expr), a, b, [](int64_t x, int64_t y) {
      return llvm::divideFloorSigned(x, y);
    });
  }
  static Sample modulo(const Sample &a, const Sample &b) {
    return combine(a.expr.mod(b.expr), a, b,
                   [](int64_t x, int64_t y) { return llvm::mod(x, y); });
  }

  std::mt19937 random;
  IndexAlgebra algebra;
  std::array<IndexExpr, 4> symbols;
  std::vector<Point> points;
};

constexpr unsigned seeds = 3000;

std::string print(IndexExpr expr) {
  return expr.str([](const IndexAtom *symbol) {
    return std::string(1, "nikuvw"[symbol->id]);
  });
}

TEST(IndexExpr, NormalFormKeepsValues) {
  for (unsigned seed : llvm::seq(seeds)) {
    Universe universe(seed);
    Sample sample = universe.draw(int(1 + seed % 4));
    ASSERT_TRUE(universe.tabulate(sample.expr) == sample.values)
        << "seed " << seed << ": " << print(sample.expr);
  }
}

TEST(IndexExpr, ClaimsHoldAtEveryPoint) {
  std::array<unsigned, 4> claims = {};
  for (unsigned seed : llvm::seq(seeds)) {
    Universe universe(seed);
    Sample sample = universe.draw(int(1 + seed % 3));
    Sample other = universe.drawDivisor();
    IndexExpr quotient = sample.expr.divideExactly(other.expr);
    std::array claimed = {sample.expr.isNonNegative(),
                          sample.expr.isBelow(other.expr),
                          sample.expr.isMultipleOf(4), bool(quotient)};
    for (auto [value, limit, times] :
         llvm::zip_equal(sample.values, other.values,
                         universe.tabulate(quotient ? quotient : other.expr))) {
      std::array holds = {value >= 0, value < limit, value % 4 == 0,
                          value == times * limit};
      for (size_t i : llvm::seq(holds.size()))
        ASSERT_TRUE(holds[i] || !claimed[i])
            << "claim " << i << " at seed " << seed << ": "
            << print(sample.expr) << " against " << print(other.expr);
    }
    std::ranges::transform(claims, claimed, claims.begin(), std::plus());
  }
  for (unsigned count : claims)
    EXPECT_GT(count, seeds / 50);
}

TEST(IndexExpr, DigitsJoinUpAgain) {
  IndexAlgebra algebra;
  IndexList shape = {algebra.size(), algebra.constant(3), algebra.size() * 2};
  IndexExpr position = algebra.coordinate(0, algebra.product(shape));
  EXPECT_TRUE(algebra.linearize(algebra.delinearize(position, shape), shape) ==
              position);
}

TEST(IndexExpr, LanesStayOutOfDivisions) {
  IndexAlgebra algebra;
  IndexExpr n = algebra.size();
  IndexExpr vector = algebra.size();
  IndexExpr lane = algebra.coordinate(0, algebra.constant(4));
  IndexExpr position = vector * 4 + lane;
  EXPECT_TRUE(position.floorDiv(n * 4) == vector.floorDiv(n));
  EXPECT_TRUE(position.mod(n * 4) == vector.mod(n) * 4 + lane);
}

} // namespace

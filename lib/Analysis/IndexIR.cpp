//===- IndexIR.cpp - IndexExprs from IR, and IR from IndexExprs -----------===//

#include "fuse-mlir/Analysis/IndexIR.h"

#include "mlir/Dialect/Affine/IR/AffineOps.h"
#include "mlir/Dialect/Arith/IR/Arith.h"
#include "mlir/IR/Matchers.h"

using namespace mlir;
using namespace mlir::fuse;

static IndexExpr applyExpr(IndexAlgebra &algebra, AffineExpr expr,
                           ArrayRef<IndexExpr> dims,
                           ArrayRef<IndexExpr> symbols) {
  if (auto constant = dyn_cast<AffineConstantExpr>(expr))
    return algebra.constant(constant.getValue());
  if (auto dim = dyn_cast<AffineDimExpr>(expr))
    return dims[dim.getPosition()];
  if (auto symbol = dyn_cast<AffineSymbolExpr>(expr))
    return symbols[symbol.getPosition()];
  auto binary = cast<AffineBinaryOpExpr>(expr);
  IndexExpr lhs = applyExpr(algebra, binary.getLHS(), dims, symbols);
  IndexExpr rhs = applyExpr(algebra, binary.getRHS(), dims, symbols);
  switch (expr.getKind()) {
  case AffineExprKind::Add:
    return lhs + rhs;
  case AffineExprKind::Mul:
    return lhs * rhs;
  case AffineExprKind::Mod:
    return lhs.mod(rhs);
  case AffineExprKind::FloorDiv:
    return lhs.floorDiv(rhs);
  default:
    return (lhs + rhs - 1).floorDiv(rhs);
  }
}

IndexList mlir::fuse::applyMap(IndexAlgebra &algebra, AffineMap map,
                               ArrayRef<IndexExpr> operands) {
  return llvm::map_to_vector<4>(map.getResults(), [&](AffineExpr result) {
    return applyExpr(algebra, result, operands.take_front(map.getNumDims()),
                     operands.drop_front(map.getNumDims()));
  });
}

/// Past these limits an expression is a hash rather than an address. It would
/// grow without bound, and division does not commute with its overflow.
static bool isModest(IndexExpr expr) {
  return expr.getTerms().size() <= 32 &&
         llvm::all_of(expr.getTerms(), [](const IndexTerm &term) {
           return llvm::isInt<32>(term.coefficient) && term.atoms.size() <= 6;
         });
}

static IndexExpr interpretBinary(Operation *op, IndexExpr lhs, IndexExpr rhs) {
  if (isa<arith::AddIOp>(op))
    return lhs + rhs;
  if (isa<arith::SubIOp>(op))
    return lhs - rhs;
  if (isa<arith::MulIOp>(op))
    return lhs * rhs;
  // All the roundings agree when neither operand is negative.
  if (!lhs.isNonNegative() || !rhs.isNonNegative())
    return {};
  if (isa<arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp>(op))
    return lhs.floorDiv(rhs);
  if (isa<arith::RemUIOp, arith::RemSIOp>(op))
    return lhs.mod(rhs);
  return {};
}

IndexExpr
mlir::fuse::interpretIndexOp(IndexAlgebra &algebra, Operation *op,
                             function_ref<IndexExpr(Value)> operandOf) {
  // Frontends often do index arithmetic in i64, which is just as wide.
  auto isWide = [](Type type) { return type.isIndex() || type.isInteger(64); };
  if (!isa<arith::ConstantOp, arith::IndexCastOp, arith::AddIOp, arith::SubIOp,
           arith::MulIOp, arith::DivUIOp, arith::DivSIOp, arith::FloorDivSIOp,
           arith::RemUIOp, arith::RemSIOp, affine::AffineApplyOp>(op) ||
      !llvm::all_of(op->getResultTypes(), isWide) ||
      !llvm::all_of(op->getOperandTypes(), isWide))
    return {};
  IndexList operands = llvm::map_to_vector<4>(op->getOperands(), operandOf);
  if (llvm::is_contained(operands, IndexExpr()))
    return {};
  if (auto apply = dyn_cast<affine::AffineApplyOp>(op))
    return applyMap(algebra, apply.getMap(), operands).front();

  IndexExpr result;
  if (auto constant = dyn_cast<arith::ConstantOp>(op))
    result = algebra.constant(cast<IntegerAttr>(constant.getValue()).getInt());
  else if (isa<arith::IndexCastOp>(op))
    result = operands[0];
  else
    result = interpretBinary(op, operands[0], operands[1]);
  return result && isModest(result) ? result : IndexExpr();
}

bool mlir::fuse::mayFailToDivide(Operation *op) {
  APInt divisor;
  return isa<arith::CeilDivSIOp, arith::CeilDivUIOp, arith::DivSIOp,
             arith::DivUIOp, arith::FloorDivSIOp, arith::RemSIOp,
             arith::RemUIOp>(op) &&
         (!matchPattern(op->getOperand(1), m_ConstantInt(&divisor)) ||
          divisor.isZero() || divisor.isAllOnes());
}

AffineExpr
mlir::fuse::toAffineExpr(IndexExpr expr, MLIRContext *context,
                         function_ref<AffineExpr(const IndexAtom *)> symbolOf) {
  auto convert = [&](IndexExpr part) {
    return toAffineExpr(part, context, symbolOf);
  };
  AffineExpr total = getAffineConstantExpr(0, context);
  for (const IndexTerm &term : expr.getTerms()) {
    AffineExpr product = getAffineConstantExpr(1, context);
    for (const IndexAtom *atom : term.atoms) {
      AffineExpr factor =
          atom->isDigit()
              ? convert(atom->source).floorDiv(convert(atom->divisor))
              : symbolOf(atom);
      product =
          product * (atom->modulus ? factor % convert(atom->modulus) : factor);
    }
    total = total + product * term.coefficient;
  }
  return total;
}

Value mlir::fuse::materializeIndex(
    ImplicitLocOpBuilder &builder, IndexExpr expr,
    function_ref<Value(const IndexAtom *)> valueOf) {
  auto constant = [&](int64_t value) -> Value {
    return arith::ConstantIndexOp::create(builder, value);
  };
  auto divide = [&](Value value, IndexExpr by) {
    Value divisor = builder.createOrFold<arith::MaxSIOp>(
        materializeIndex(builder, by, valueOf), constant(1));
    return builder.createOrFold<arith::FloorDivSIOp>(value, divisor);
  };
  auto materializeAtom = [&](const IndexAtom *atom) -> Value {
    if (!atom->isDigit())
      return valueOf(atom);
    Value quotient =
        divide(materializeIndex(builder, atom->source, valueOf), atom->divisor);
    if (!atom->modulus)
      return quotient;
    Value whole = builder.createOrFold<arith::MulIOp>(
        divide(quotient, atom->modulus),
        materializeIndex(builder, atom->modulus, valueOf));
    return builder.createOrFold<arith::SubIOp>(quotient, whole);
  };

  Value total;
  for (const IndexTerm &term : llvm::reverse(expr.getTerms())) {
    auto factors = llvm::map_to_vector(term.atoms, materializeAtom);
    if (term.coefficient != 1 || factors.empty())
      factors.push_back(constant(term.coefficient));
    Value product = factors.front();
    for (Value factor : llvm::drop_begin(factors))
      product = builder.createOrFold<arith::MulIOp>(product, factor);
    total =
        total ? builder.createOrFold<arith::AddIOp>(total, product) : product;
  }
  return total ? total : constant(0);
}

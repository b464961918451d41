//===- MathFunctions.cpp - Choose the form of each math function ----------===//
//
// A function of 16-bit values is computed in f32 and rounded once. What follows
// the function, and its flags, decide how accurate that f32 has to be.
//
//===----------------------------------------------------------------------===//

#include "Approximations.h"
#include "Patterns.h"
#include "Trigonometry.h"

#include "mlir/Dialect/GPU/IR/GPUDialect.h"
#include "mlir/Dialect/LLVMIR/LLVMDialect.h"
#include "mlir/Dialect/Math/IR/Math.h"
#include "mlir/Dialect/Vector/IR/VectorOps.h"
#include "mlir/IR/TypeUtilities.h"
#include "llvm/ADT/TypeSwitch.h"

#include <numbers>

namespace mlir::fuse::arithmetic {

using arith::FastMathFlags;

//===----------------------------------------------------------------------===//
// Full accuracy
//===----------------------------------------------------------------------===//

/// Calls the function that libdevice has under this name from C's math.h.
static Real callLibdevice(StringRef name, ArrayRef<Real> arguments) {
  Real first = arguments.front();
  ImplicitLocOpBuilder &b = first.getBuilder();
  Operation *parent = b.getInsertionBlock()->getParentOp();
  auto module = parent->getParentOfType<gpu::GPUModuleOp>();
  std::string symbol =
      ("__nv_" + name + (first.getWidth() == 32 ? "f" : "")).str();

  SmallVector<Value> operands(arguments);
  auto function = module.lookupSymbol<LLVM::LLVMFuncOp>(symbol);
  if (!function) {
    OpBuilder::InsertionGuard guard(b);
    b.setInsertionPointToStart(module.getBody());
    SmallVector<Type> types(operands.size(), first.getType());
    function = LLVM::LLVMFuncOp::create(
        b, symbol, LLVM::LLVMFunctionType::get(first.getType(), types));
  }
  return first.wrap(LLVM::CallOp::create(b, function, operands).getResult());
}

static Real computeAccurately(Operation *op, ArrayRef<Real> arguments) {
  Real x = arguments.front();
  return llvm::TypeSwitch<Operation *, Real>(op)
      .Case([&](math::SinOp) { return computeSin(x); })
      .Case([&](math::CosOp) { return computeCos(x); })
      .Case([&](math::TanOp) { return computeTan(x); })
      .Case([&](math::PowFOp) { return callLibdevice("pow", arguments); })
      .Case([&](arith::RemFOp) { return callLibdevice("fmod", arguments); })
      .Case([&](math::RsqrtOp) {
        // For f32 this is all that libdevice does, and linking it takes time.
        return x.getWidth() == 32 ? x.callIntrinsic("llvm.nvvm.rsqrt.approx.f")
                                  : callLibdevice("rsqrt", x);
      })
      .Default([&](Operation *) {
        return callLibdevice(op->getName().stripDialect(), arguments);
      });
}

//===----------------------------------------------------------------------===//
// Cheaper forms
//===----------------------------------------------------------------------===//

/// The 16-bit type, if any, to which the result is at once rounded to nearest.
static Type getNarrowResultType(Operation *op) {
  Type type = op->getResult(0).getType();
  if (!type.isF32())
    return type.isF64() ? nullptr : type;

  auto getSoleUser = [](Operation *from) {
    return from->hasOneUse() ? *from->user_begin() : nullptr;
  };
  Operation *user = getSoleUser(op);
  // Values are rounded in pairs.
  if (isa_and_present<vector::FromElementsOp>(user))
    user = getSoleUser(user);
  auto rounding = dyn_cast_if_present<arith::TruncFOp>(user);
  if (!rounding || rounding.getRoundingmode())
    return nullptr;
  return getElementTypeOrSelf(rounding.getType());
}

/// A form whose error, in `type`, is a small fraction of a rounding.
static std::optional<Real> computeNarrowly(Operation *op, Real x, Type type) {
  // f32's subnormals are zero in f16, but not in bf16.
  Subnormals subnormals = type.isF16() ? Subnormals::Flush : Subnormals::Keep;
  return llvm::TypeSwitch<Operation *, std::optional<Real>>(op)
      .Case([&](math::ExpOp) { return approximateExp(x, subnormals); })
      .Case([&](math::Exp2Op) { return approximateExp2(x, subnormals); })
      .Case([&](math::TanhOp) { return approximateTanh(x); })
      .Case([&](math::ErfOp) { return approximateErf(x); })
      .Default(std::nullopt);
}

static bool isOnlyAddedToOne(Operation *op) {
  return llvm::all_of(op->getUsers(), [](Operation *user) {
    return isa<arith::AddFOp>(user) &&
           llvm::any_of(user->getOperands(),
                        [](Value v) { return matchConstant(v) == 1; });
  });
}

static std::optional<Real> computeFast(Operation *op, Real x) {
  using std::numbers::ln10;
  using std::numbers::ln2;
  return llvm::TypeSwitch<Operation *, std::optional<Real>>(op)
      .Case([&](math::ExpOp) { return approximateExp(x, Subnormals::Flush); })
      .Case([&](math::Exp2Op) { return approximateExp2(x, Subnormals::Flush); })
      .Case([&](math::Log2Op) { return approximateLog2(x); })
      .Case([&](math::LogOp) { return approximateLog2(x) * ln2; })
      .Case([&](math::Log10Op) { return approximateLog2(x) * (ln2 / ln10); })
      .Case([&](math::SinOp) { return approximateSin(x); })
      .Case([&](math::CosOp) { return approximateCos(x); })
      .Case([&](math::TanhOp) { return approximateTanh(x); })
      .Case([&](math::ErfOp) {
        return isOnlyAddedToOne(op) ? approximateErfAbsolutely(x)
                                    : approximateErf(x);
      })
      .Default(std::nullopt);
}

//===----------------------------------------------------------------------===//
// Patterns
//===----------------------------------------------------------------------===//

static Value lowerAnyFunction(ImplicitLocOpBuilder &b, Operation *op,
                              const Policy &policy) {
  SmallVector<Real> arguments;
  for (Value operand : op->getOperands())
    arguments.push_back(Real(b, operand).widen());

  Real x = arguments.front();
  std::optional<Real> result;
  if (x.getWidth() == 32 && policy.allows(op, FastMathFlags::afn))
    result = computeFast(op, x);
  else if (Type narrow = getNarrowResultType(op))
    result = computeNarrowly(op, x, narrow);
  if (!result)
    result = computeAccurately(op, arguments);
  return result->convertTo(op->getResult(0).getType());
}

template <typename Op>
static Value lowerFunction(ImplicitLocOpBuilder &b, Op op,
                           const Policy &policy) {
  return lowerAnyFunction(b, op, policy);
}

template <typename... Ops>
static void addFunctions(RewritePatternSet &patterns, const Policy &policy) {
  (addRewrite(patterns, policy, lowerFunction<Ops>), ...);
}

/// Without `afn`, LLVM's square root and quotient are correctly rounded. That
/// holds for 16-bit types too: f32 has more than twice their precision.
static Value lowerSqrt(ImplicitLocOpBuilder &b, math::SqrtOp op,
                       const Policy &policy) {
  if (op.getType().isF64() || !policy.allows(op, FastMathFlags::afn))
    return LLVM::SqrtOp::create(b, op.getOperand());
  Real x = Real(b, op.getOperand()).widen();
  return x.callIntrinsic("llvm.nvvm.sqrt.approx.f").convertTo(op.getType());
}

/// div.approx is a reciprocal and a product, so it returns zero when the
/// divisor exceeds 2^126. That is harmless in a sigmoid, but other quotients
/// get div.full, which scales its operands first.
static Value lowerFastDivision(ImplicitLocOpBuilder &b, arith::DivFOp op,
                               const Policy &policy) {
  if (op.getType().isF64() || !policy.allows(op, FastMathFlags::afn))
    return nullptr;
  // Nor can an f16 leave that range.
  bool isInRange = isLogisticDenominator(op.getRhs()) || op.getType().isF16();
  Real dividend = Real(b, op.getLhs()).widen();
  Value divisor = Real(b, op.getRhs()).widen();
  return dividend
      .callIntrinsic(isInRange ? "llvm.nvvm.div.approx.ftz.f"
                               : "llvm.nvvm.div.full",
                     divisor)
      .convertTo(op.getType());
}

static Value lowerClamp(ImplicitLocOpBuilder &b, math::ClampFOp op,
                        const Policy &) {
  return Real(b, op.getValue())
      .apply<arith::MinimumFOp>(Real(b, op.getMax()))
      .apply<arith::MaximumFOp>(Real(b, op.getMin()));
}

/// LLVM merges the two reductions of the angle again.
static LogicalResult splitSincos(math::SincosOp op, PatternRewriter &rewriter) {
  Value sine = math::SinOp::create(rewriter, op.getLoc(), op.getOperand(),
                                   op.getFastmath());
  Value cosine = math::CosOp::create(rewriter, op.getLoc(), op.getOperand(),
                                     op.getFastmath());
  rewriter.replaceOp(op, {sine, cosine});
  return success();
}

void populateFunctionPatterns(RewritePatternSet &patterns,
                              const Policy &policy) {
  using namespace math;
  addFunctions<AcosOp, AcoshOp, AsinOp, AsinhOp, AtanOp, Atan2Op, AtanhOp,
               CbrtOp, CosOp, CoshOp, ErfOp, ErfcOp, ExpOp, Exp2Op, ExpM1Op,
               LogOp, Log10Op, Log1pOp, Log2Op, PowFOp, RsqrtOp, SinOp, SinhOp,
               TanOp, TanhOp, arith::RemFOp>(patterns, policy);
  addRewrite(patterns, policy, lowerSqrt);
  addRewrite(patterns, policy, lowerFastDivision);
  addRewrite(patterns, policy, lowerClamp);
  patterns.add(splitSincos);
}

} // namespace mlir::fuse::arithmetic

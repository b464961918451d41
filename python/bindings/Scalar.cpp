//===- Scalar.cpp - A Python number as a scalar argument ------------------===//

#include "Scalar.h"

#include "fuse-mlir/Runtime/Error.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <optional>

namespace nb = nanobind;
using namespace fuse::runtime;

static_assert(std::endian::native == std::endian::little,
              "a narrow value lies in the low bits of its storage");

/// Rounds to a 16-bit format with this many bits after the point.
static uint16_t roundTo16Bits(double value, int fractionBits) {
  int bias = (1 << (14 - fractionBits)) - 1;
  int sign = std::signbit(value) ? 0x8000 : 0;
  int infinity = (2 * bias + 1) << fractionBits;
  if (std::isnan(value))
    return sign | infinity | 1 << (fractionBits - 1);
  int exponent =
      std::clamp(value == 0 ? -bias : std::ilogb(value), 1 - bias, bias + 1);
  // The leading one, and a carry out of the fraction, add to the exponent.
  double bits =
      std::nearbyint(std::ldexp(std::fabs(value), fractionBits - exponent)) +
      ((exponent + bias - 1) << fractionBits);
  return sign | int(std::min<double>(bits, infinity));
}

static uint64_t encodeFloat(double value, DLDataType dtype) {
  if (dtype.bits == 64)
    return std::bit_cast<uint64_t>(value);
  if (dtype.bits == 32)
    return std::bit_cast<uint32_t>(float(value));
  return roundTo16Bits(value, dtype.code == kDLBfloat ? 7 : 10);
}

static std::optional<uint64_t> encodeInteger(nb::handle number, int bits) {
  int64_t asSigned = 0;
  if (uint64_t asUnsigned = 0; nb::try_cast(nb::int_(number), asUnsigned))
    return int(std::bit_width(asUnsigned)) <= bits ? std::optional(asUnsigned)
                                                   : std::nullopt;
  if (bits > 1 && nb::try_cast(number, asSigned) &&
      asSigned >> (bits - 1) == -1)
    return asSigned;
  return std::nullopt;
}

void fuse::python::convertScalar(const Parameter &parameter, nb::handle value,
                                 uint64_t &storage) {
  nb::object number = nb::borrow(value);
  auto isNumber = [&] {
    return PyLong_Check(number.ptr()) || PyFloat_Check(number.ptr());
  };
  if (!isNumber() && nb::hasattr(number, "item") &&
      nb::getattr(number, "ndim", nb::none()).equal(nb::int_(0)))
    number = number.attr("item")();

  DLDataType dtype = parameter.type.dtype;
  bool isFloat = dtype.code == kDLFloat || dtype.code == kDLBfloat;
  std::optional<uint64_t> bits;
  if (isFloat && isNumber())
    bits = encodeFloat(double(nb::float_(number)), dtype);
  else if (PyLong_Check(number.ptr()))
    bits = encodeInteger(number, dtype.code == FUSE_DL_BOOL ? 1 : dtype.bits);
  if (!bits)
    throw Error(FuseInvalidArgument, parameter.getLabel(),
                " must be a scalar that fits ", toString(parameter.type),
                ", but is ",
                isNumber() ? nb::repr(number).c_str()
                           : concat("of type ", nb::inst_name(value).c_str()));
  storage = *bits;
}

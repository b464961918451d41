//===- Signature.cpp - Declared types against tensors ---------------------===//

#include "fuse-mlir/Runtime/Signature.h"

#include "fuse-mlir/Runtime/Error.h"

#include <algorithm>

namespace fuse::runtime {

static std::string spellSize(int64_t size) {
  return size == FUSE_DYNAMIC ? "?" : std::to_string(size);
}

static std::string spellElement(DLDataType dtype) {
  int bits = dtype.bits;
  if (dtype.lanes == 1) {
    switch (dtype.code) {
    case kDLInt:
      return concat("i", bits);
    case kDLUInt:
      return concat("ui", bits);
    case kDLFloat:
      return concat("f", bits);
    case kDLBfloat:
      return concat("bf", bits);
    case FUSE_DL_BOOL:
      return "i1";
    default:
      break;
    }
  }
  return concat("(DLPack code ", int(dtype.code), ", ", bits, " bits, ",
                countOf(dtype.lanes, "lane"), ")");
}

static std::string spellShaped(const char *container,
                               std::span<const int64_t> sizes,
                               DLDataType dtype) {
  std::string text = concat(container, "<");
  for (int64_t size : sizes)
    text += spellSize(size) + "x";
  return text + spellElement(dtype) + ">";
}

template <typename T>
static std::string join(std::span<const T> items, auto spell) {
  std::string text;
  for (const T &item : items)
    text += (text.empty() ? "" : ", ") + spell(item);
  return text;
}

std::string toString(const FuseValueType &type) {
  if (type.kind == FuseValueScalar)
    return spellElement(type.dtype);
  return spellShaped(type.kind == FuseValueBuffer ? "memref" : "tensor",
                     {type.sizes, size_t(type.rank)}, type.dtype);
}

std::string toString(const DLTensor &tensor) {
  return spellShaped("tensor", {tensor.shape, size_t(tensor.ndim)},
                     tensor.dtype);
}

std::string toString(std::span<const int64_t> values) {
  return "[" + join(values, spellSize) + "]";
}

std::string toString(const FuseEntry &entry) {
  auto spellList = [](const FuseValueType *types, int64_t count) {
    return join(std::span(types, count),
                [](const FuseValueType &type) { return toString(type); });
  };
  return concat("@", entry.name, "(",
                spellList(entry.arguments, entry.numArguments), ") -> (",
                spellList(entry.results, entry.numResults), ")");
}

std::string countOf(int64_t count, const char *noun) {
  return concat(count, " ", noun, count == 1 ? "" : "s");
}

size_t sumRanks(const FuseValueType *types, int64_t count) {
  size_t sum = 0;
  for (const FuseValueType &type : std::span(types, count))
    sum += type.rank;
  return sum;
}

void checkCount(const FuseEntry &entry, const char *noun, int64_t declared,
                int64_t given) {
  if (given != declared)
    throw Error(FuseInvalidArgument, toString(entry), " has ",
                countOf(declared, noun), ", but the call has ", given);
}

std::string Parameter::getLabel() const {
  bool isNamed = type.name && *type.name;
  return concat(isResult ? "result " : "argument ", index,
                isNamed ? concat(" (%", type.name, ")") : "", " of @",
                entry.name);
}

static bool acceptsElement(DLDataType declared, DLDataType given) {
  bool isSignless = declared.code == kDLInt && given.code == kDLUInt;
  return (declared.code == given.code || isSignless) &&
         declared.bits == given.bits && given.lanes == 1;
}

void Parameter::checkType(const DLTensor &tensor) const {
  if (tensor.ndim < 0 || (tensor.ndim > 0 && !tensor.shape))
    throw Error(FuseInvalidArgument, getLabel(), " has no shape");

  auto mismatch = [&](const auto &...reason) {
    return Error(FuseInvalidArgument, getLabel(), " must be ", toString(type),
                 ", but is ", toString(tensor), ": ", reason...);
  };
  if (!acceptsElement(type.dtype, tensor.dtype))
    throw mismatch("the element type differs");
  if (tensor.ndim != type.rank)
    throw mismatch("the rank is ", tensor.ndim, ", not ", type.rank);

  int64_t bytes = getElementBytes(type.dtype);
  for (int dim = 0; dim < type.rank; ++dim) {
    int64_t size = tensor.shape[dim];
    if (size < 0)
      throw mismatch("dimension ", dim, " is negative");
    if (type.sizes[dim] != FUSE_DYNAMIC && type.sizes[dim] != size)
      throw mismatch("dimension ", dim, " is ", size, ", not ",
                     type.sizes[dim]);
    if (__builtin_mul_overflow(bytes, std::max<int64_t>(size, 1), &bytes))
      throw mismatch("its size in bytes does not fit in 63 bits");
  }
}

} // namespace fuse::runtime

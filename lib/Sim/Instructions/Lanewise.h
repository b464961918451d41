//===- Lanewise.h - Instructions that act on each lane alone --------------===//
//
// The types of a scalar function say how to read the operands:
//
//   lanewise(d, [](uint32_t a, uint32_t b) -> uint32_t { return a + b; });
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_SIM_INSTRUCTIONS_LANEWISE_H
#define FUSE_SIM_INSTRUCTIONS_LANEWISE_H

#include "Decode/Decoder.h"

#include <utility>

namespace fuse::sim {

/// The type of the operand that holds a C++ value.
template <typename T>
constexpr Type operandType() {
  if constexpr (std::is_same_v<T, bool>)
    return pred;
  return {std::is_floating_point_v<T> ? Type::Float : Type::Bits,
          8 * sizeof(T)};
}

namespace detail {

template <typename Call>
struct Signature;

template <typename Closure, typename Result, typename... Arguments>
struct Signature<Result (Closure::*)(Arguments...) const> {
  template <typename... Registers>
  static void emit(Decoder &d, Closure function, Register result,
                   Registers... inputs) {
    d.emitPure([=](RegisterFile file, LaneMask lanes) {
      file.setEach(result, lanes, [=](unsigned lane) -> Result {
        return function(file.get<Arguments>(inputs, lane)...);
      });
    });
  }

  template <size_t... Indices>
  static void bindAndEmit(Decoder &d, Closure function,
                          std::index_sequence<Indices...>) {
    Register result = d.result(operandType<Result>());
    Register inputs[] = {d.input(operandType<Arguments>())...};
    emit(d, function, result, inputs[Indices]...);
  }

  using Indices = std::index_sequence_for<Arguments...>;
};

} // namespace detail

/// Emits `result = function(inputs...)`.
template <typename Function, typename... Registers>
void lanewise(Decoder &d, Function function, Register result,
              Registers... inputs) {
  detail::Signature<decltype(&Function::operator())>::emit(d, function, result,
                                                           inputs...);
}

/// The same, for the next operands of the instruction.
template <typename Function>
void lanewise(Decoder &d, Function function) {
  using Signature = detail::Signature<decltype(&Function::operator())>;
  Signature::bindAndEmit(d, function, typename Signature::Indices());
}

/// Calls \p visit with a zero of whichever C++ type is as wide as \p type.
template <typename... Candidates, typename Visit>
void withWidthOf(Type type, Visit visit) {
  ((type.bytes() == sizeof(Candidates) ? visit(Candidates()) : void()), ...);
}

template <typename Visit>
void withUnsigned(Type type, Visit visit) {
  withWidthOf<uint16_t, uint32_t, uint64_t>(type, visit);
}

template <typename Visit>
void withInteger(Type type, Visit visit) {
  if (type.isSigned())
    withWidthOf<int16_t, int32_t, int64_t>(type, visit);
  else
    withUnsigned(type, visit);
}

template <typename Visit>
void withFloat(Type type, Visit visit) {
  withWidthOf<float, double>(type, visit);
}

} // namespace fuse::sim

#endif // FUSE_SIM_INSTRUCTIONS_LANEWISE_H

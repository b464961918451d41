//===- MatrixShape.cpp - Modifiers that mma.sync and wgmma share ----------===//

#include "Instructions/MatrixShape.h"

#include <charconv>

namespace fuse::sim {

void expectWholeWarp(Decoder &d) {
  d.expect("sync");
  d.expect("aligned");
  d.instruction.gather = Instruction::Gather::WholeWarp;
}

MatrixShape expectShape(Decoder &d) {

  std::string_view text = d.acceptPrefixed("m").value_or("");
  auto takeExtent = [&](char letter) -> unsigned {
    uint16_t extent = 0;
    if (text.starts_with(letter))
      text = {std::from_chars(text.begin() + 1, text.end(), extent).ptr,
              text.end()};
    return extent;
  };
  MatrixShape shape{takeExtent('m'), takeExtent('n'), takeExtent('k')};
  if (!shape.m || !shape.n || !shape.k || !text.empty())
    d.reject("expected a shape such as .m16n8k16");
  return shape;
}

ProductTypes expectProductTypes(Decoder &d) {
  Type result = d.type({f16, f32, s32});
  Type left = result == s32   ? d.type({s8, u8, s4, u4})
              : result == f16 ? d.type({f16, e4m3, e5m2})
                              : d.type({f16, bf16, tf32, e4m3, e5m2});
  // Types of a byte or less mix with others of their width.
  Type right = left.bits() > 8    ? d.type({left})
               : left.isFloat()   ? d.type({e4m3, e5m2})
               : left.bits() == 8 ? d.type({s8, u8})
                                  : d.type({s4, u4});
  return {result, left, right};
}

} // namespace fuse::sim

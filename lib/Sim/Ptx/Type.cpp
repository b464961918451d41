//===- Type.cpp - PTX's types and state spaces ----------------------------===//

#include "Ptx/Type.h"

#include <utility>

namespace fuse::sim {

static constexpr std::pair<std::string_view, Type> typeNames[] = {
    {"pred", pred},   {"b8", b8},         {"b16", b16},
    {"b32", b32},     {"b64", b64},       {"u4", u4},
    {"u8", u8},       {"u16", u16},       {"u32", u32},
    {"u64", u64},     {"s4", s4},         {"s8", s8},
    {"s16", s16},     {"s32", s32},       {"s64", s64},
    {"u16x2", u16x2}, {"s16x2", s16x2},   {"f16", f16},
    {"f32", f32},     {"f64", f64},       {"f16x2", f16x2},
    {"f32x2", f32x2}, {"bf16", bf16},     {"bf16x2", bf16x2},
    {"tf32", tf32},   {"e4m3", e4m3},     {"e4m3x2", e4m3x2},
    {"e5m2", e5m2},   {"e5m2x2", e5m2x2}, {"u2", u2},
    {"s2", s2}};

/// A cluster is always one block here, so its shared memory is the block's.
static constexpr std::pair<std::string_view, Space> spaceNames[] = {
    {"global", Space::Global},
    {"const", Space::Const},
    {"shared", Space::Shared},
    {"shared::cta", Space::Shared},
    {"shared::cluster", Space::Shared},
    {"local", Space::Local},
    {"param", Space::Param},
    {"param::entry", Space::Param},
    {"param::func", Space::Param},
    {"reg", Space::Reg}};

std::optional<Type> Type::named(std::string_view name) {
  for (auto [spelling, type] : typeNames)
    if (spelling == name)
      return type;
  return std::nullopt;
}

std::string_view nameOf(Space space) {
  for (auto [spelling, candidate] : spaceNames)
    if (candidate == space)
      return spelling;
  return "generic";
}

std::optional<Space> spaceNamed(std::string_view name) {
  for (auto [spelling, space] : spaceNames)
    if (spelling == name)
      return space;
  return std::nullopt;
}

} // namespace fuse::sim

//===- Type.h - PTX's types and state spaces ------------------------------===//

#ifndef FUSE_SIM_PTX_TYPE_H
#define FUSE_SIM_PTX_TYPE_H

#include <cstdint>
#include <optional>
#include <string_view>

namespace fuse::sim {

struct Type {
  enum Kind : uint8_t {
    Predicate,
    Bits,
    Unsigned,
    Signed,
    Float,
    BFloat,
    TensorFloat,
    E4M3,
    E5M2
  };

  Kind kind = Bits;
  uint8_t elementBits = 0;
  /// Two for a packed type such as f16x2.
  uint8_t count = 1;

  constexpr unsigned bits() const { return elementBits * count; }
  constexpr unsigned bytes() const { return bits() / 8; }
  constexpr Type element() const { return {kind, elementBits}; }
  constexpr bool isSigned() const { return kind == Signed; }
  constexpr bool isFloat() const { return kind >= Float; }
  bool operator==(const Type &) const = default;

  /// Looks up a name without its dot.
  static std::optional<Type> named(std::string_view name);
};

inline namespace types {
constexpr Type pred{Type::Predicate, 1};
constexpr Type b8{Type::Bits, 8}, b16{Type::Bits, 16}, b32{Type::Bits, 32},
    b64{Type::Bits, 64};
constexpr Type u4{Type::Unsigned, 4}, u8{Type::Unsigned, 8},
    u16{Type::Unsigned, 16}, u32{Type::Unsigned, 32}, u64{Type::Unsigned, 64};
constexpr Type s4{Type::Signed, 4}, s8{Type::Signed, 8}, s16{Type::Signed, 16},
    s32{Type::Signed, 32}, s64{Type::Signed, 64};
constexpr Type u2{Type::Unsigned, 2}, s2{Type::Signed, 2};
constexpr Type u16x2{Type::Unsigned, 16, 2}, s16x2{Type::Signed, 16, 2};
constexpr Type f16{Type::Float, 16}, f32{Type::Float, 32}, f64{Type::Float, 64};
constexpr Type f16x2{Type::Float, 16, 2}, f32x2{Type::Float, 32, 2};
constexpr Type bf16{Type::BFloat, 16}, bf16x2{Type::BFloat, 16, 2};
constexpr Type tf32{Type::TensorFloat, 32};
constexpr Type e4m3{Type::E4M3, 8}, e4m3x2{Type::E4M3, 8, 2};
constexpr Type e5m2{Type::E5M2, 8}, e5m2x2{Type::E5M2, 8, 2};
} // namespace types

enum class Space : uint8_t {
  Generic,
  Global,
  Const,
  Shared,
  Local,
  Param,
  Reg
};

std::string_view nameOf(Space space);
/// Looks up a name without its dot, such as `shared::cta`.
std::optional<Space> spaceNamed(std::string_view name);

} // namespace fuse::sim

#endif // FUSE_SIM_PTX_TYPE_H

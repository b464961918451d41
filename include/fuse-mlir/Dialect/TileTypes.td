//===- TileTypes.td - Type constraints of the tile level ---*- tablegen -*-===//
//
// A tile is a static tensor whose encoding, if it has one, is its layout.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILETYPES_TD
#define FUSE_DIALECT_TILETYPES_TD

include "fuse-mlir/Dialect/FuseDialect.td"
include "mlir/Interfaces/SideEffectInterfaces.td"

def Fuse_TileElement : Type<CPred<"::mlir::fuse::isTileElement($_self)">,
    "index, or a signless integer or a float of 1, 8, 16, 32 or 64 bits">;

class Fuse_TileOf<list<Type> elements, string summary> : Type<
    And<[CPred<"::mlir::fuse::isTile($_self)">,
         RankedTensorOf<elements>.predicate]>,
    summary # " (a static, non-empty tensor)",
    "::mlir::RankedTensorType">;

def Fuse_Tile : Fuse_TileOf<[Fuse_TileElement],
                            "tile of 1-, 8-, 16-, 32- or 64-bit elements">;
def Fuse_IntegerTile
    : Fuse_TileOf<[I8, I16, I32, I64, Index], "tile of integers">;
def Fuse_OffsetTile : Fuse_TileOf<[I32, I64], "tile of i32 or i64">;
def Fuse_MaskTile : Fuse_TileOf<[I1], "tile of i1">;

#endif // FUSE_DIALECT_TILETYPES_TD

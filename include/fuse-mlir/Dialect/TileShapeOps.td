//===- TileShapeOps.td - Making and rearranging tiles ------*- tablegen -*-===//
//
// Of these ops only `layout_cast` ever moves an element between threads.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILESHAPEOPS_TD
#define FUSE_DIALECT_TILESHAPEOPS_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_IotaOp : Fuse_Op<"iota", [Pure]> {
  let summary = "A tile of coordinates";
  let description = [{
    Each element is its own coordinate along `dimension`. Every thread computes
    its elements from its number, in any layout.

    ```mlir
    %columns = fuse.iota 1 : tensor<64x8xi32>
    ```
  }];
  let arguments = (ins Arg<I64Attr, "the dimension to count along">:$dimension);
  let results = (outs Fuse_IntegerTile:$result);
  let assemblyFormat = "$dimension attr-dict `:` type($result)";
  let hasVerifier = 1;
}

def Fuse_SplatOp : Fuse_Op<"splat", [Pure,
    TypesMatchWith<"value has the result's element type", "result", "value",
                   "::mlir::getElementTypeOrSelf($_self)">]> {
  let summary = "A tile that repeats one scalar";
  let description = [{
    Costs nothing, in any layout.

    ```mlir
    %limit = fuse.splat %n : tensor<512x1xi32>
    ```
  }];
  let arguments = (ins Arg<Fuse_TileElement, "every element's value">:$value);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = "$value attr-dict `:` type($result)";
}

def Fuse_BroadcastOp : Fuse_Op<"broadcast",
    [Pure, SameOperandsAndResultElementType]> {
  let summary = "Repeat a tile along its dimensions of size 1";
  let description = [{
    The result has the source's rank. A dimension either keeps its size or
    grows from 1. Costs nothing: the source is replicated where it is needed.

    ```mlir
    %all = fuse.broadcast %rows : tensor<64x1xf32> to tensor<64x8xf32>
    ```
  }];
  let arguments = (ins Arg<Fuse_Tile, "the tile to repeat">:$source);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Fuse_ReshapeOp : Fuse_Op<"reshape",
    [Pure, SameOperandsAndResultElementType]> {
  let summary = "Give a tile's elements another shape";
  let description = [{
    Keeps the elements in row-major order. Costs nothing: the layout is
    reshaped along with them.

    ```mlir
    %column = fuse.reshape %sums : tensor<64xf32> to tensor<64x1xf32>
    ```
  }];
  let arguments = (ins Arg<Fuse_Tile, "the tile to reshape">:$source);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

def Fuse_TransposeOp : Fuse_Op<"transpose",
    [Pure, SameOperandsAndResultElementType]> {
  let summary = "Reorder a tile's dimensions";
  let description = [{
    Dimension `i` of the result is dimension `permutation[i]` of the source.
    Costs nothing: the layout is transposed along with the elements.

    ```mlir
    %t = fuse.transpose %a [1, 0] : tensor<64x8xf32> to tensor<8x64xf32>
    ```
  }];
  let arguments = (ins
    Arg<Fuse_Tile, "the tile to transpose">:$source,
    Arg<DenseI64ArrayAttr, "each result dimension's origin">:$permutation);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = [{
    $source $permutation attr-dict `:` type($source) `to` type($result)
  }];
  let hasVerifier = 1;
}

def Fuse_LayoutCastOp : Fuse_Op<"layout_cast",
    [Pure, SameOperandsAndResultShape, SameOperandsAndResultElementType]> {
  let summary = "Change which threads hold a tile's elements";
  let description = [{
    Yields the same elements in the result's layout. This is free within a
    thread, takes shuffles within a warp, and takes shared memory otherwise.

    Either side may lack a layout. That is how an author pins one value and
    leaves its neighbours to inference, so the op never folds.

    ```mlir
    %b = fuse.layout_cast %a
        : tensor<512xf32> to tensor<512xf32, #fuse.strided<4>>
    ```
  }];
  let arguments = (ins Arg<Fuse_Tile, "the tile to redistribute">:$source);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = "$source attr-dict `:` type($source) `to` type($result)";
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_TILESHAPEOPS_TD

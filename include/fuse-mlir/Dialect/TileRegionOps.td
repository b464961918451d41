//===- TileRegionOps.td - Tile ops that carry scalar code --*- tablegen -*-===//
//
// These ops check their types in C++, and implement no interface that checks
// them first, because several of their errors have a documented wording.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILEREGIONOPS_TD
#define FUSE_DIALECT_TILEREGIONOPS_TD

include "fuse-mlir/Dialect/TileTypes.td"
include "mlir/Dialect/Vector/IR/VectorAttributes.td"

def Fuse_MultiReduceOp : Fuse_Op<"multi_reduce",
    [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "Combine a tile's elements along one dimension";
  let description = [{
    The results and the optional accumulators have the sources' shape without
    the reduced dimension. Each element counts once, however many threads hold
    it, and so does the accumulator. The source needs a tiled layout, or none.

    A kind reduces one source, in any order.

    ```mlir
    %sums = fuse.multi_reduce <add> %x into %acc dims [1]
        : (tensor<64x8xf32>, tensor<64xf32>) -> tensor<64xf32>
    ```

    A combiner reduces several sources together. It takes the left values and
    then the right ones, and must be associative. It need not be commutative:
    elements are combined in index order, after the accumulator.

    ```mlir
    %last = fuse.multi_reduce %x dims [0] : (tensor<512xi32>) -> tensor<i32> {
    ^bb0(%left: i32, %right: i32):
      fuse.yield %right : i32
    }
    ```

    Elements meet in registers, then by shuffles, and then, if several warps
    hold a part of the dimension, in shared memory behind one barrier.
  }];
  let arguments = (ins
    Arg<Variadic<Fuse_Tile>, "the tiles to reduce">:$sources,
    Arg<Variadic<Fuse_Tile>, "none, or one for each source">:$accumulators,
    Arg<DenseI64ArrayAttr, "the one dimension to reduce">:$dims,
    Arg<OptionalAttr<Vector_CombiningKindAttr>, "absent with a combiner">:$kind);
  let results = (outs Variadic<Fuse_Tile>:$results);
  let regions = (region MaxSizedRegion<1>:$combiner);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$source, "::mlir::Value":$accumulator,
      "int64_t":$dim, "::mlir::vector::CombiningKind":$kind)>,
    OpBuilder<(ins "::mlir::ValueRange":$sources,
      "::mlir::ValueRange":$accumulators, "int64_t":$dim)>
  ];
  let assemblyFormat = [{
    `` custom<Kind>($kind) $sources (`into` $accumulators^)? `dims` $dims
    attr-dict `:` functional-type(operands, results) ($combiner^)?
  }];
  let extraClassDeclaration = [{
    int64_t getDim() { return getDims().front(); }
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Fuse_MapOp : Fuse_Op<"map",
    [AttrSizedOperandSegments, RecursiveMemoryEffects]> {
  let summary = "Run scalar code for each element";
  let description = [{
    Inputs, mask and results have one shape. The region may branch, loop, load
    and assert, and may use scalars and buffers from outside. It does not run
    where the mask is off; results there are unspecified, but not poison. An
    element that several threads hold runs the region in each of them.

    ```mlir
    %q = fuse.map(%a, %b : tensor<512xi32>, tensor<512xi32>)
        mask(%inside : tensor<512xi1>) -> tensor<512xi32> {
    ^bb0(%x: i32, %y: i32):
      %quotient = arith.divsi %x, %y : i32
      fuse.yield %quotient : i32
    }
    ```
  }];
  let arguments = (ins
    Arg<Variadic<Fuse_Tile>, "one for each region argument">:$inputs,
    Arg<Optional<Fuse_MaskTile>, "where the region runs">:$mask);
  let results = (outs Variadic<Fuse_Tile>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `` `(` ($inputs^ `:` type($inputs))? `)`
    (`mask` `(` $mask^ `:` type($mask) `)`)? (`->` type($results)^)?
    attr-dict-with-keyword $body
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Fuse_InlineOp : Fuse_Op<"inline"> {
  let summary = "Per-thread code on tiles of declared layouts";
  let description = [{
    The way to an instruction that the dialect has no op for. The region's
    arguments declare what it takes: tiles with a layout, and buffers. The op's
    result types declare what it gives: tiles with a layout. An operand or a
    yielded value that has no layout yet is cast to the declared one.

    Every thread runs the body once. It reaches its own registers with
    `fuse.unpack` and `fuse.pack`, and may use `arith`, `math`, `vector`, `scf`,
    `gpu`, `nvvm` and `llvm` ops on them, as well as tile ops. Scalars from
    outside are used directly; tiles and buffers must be operands.

    ```mlir
    %r = fuse.inline(%x : tensor<128xi32>)
        -> tensor<128xi32, #fuse.strided<1>> {
    ^bb0(%tile: tensor<128xi32, #fuse.strided<1>>):
      %mine = fuse.unpack %tile
          : tensor<128xi32, #fuse.strided<1>> to vector<1xi32>
      %bits = llvm.intr.bitreverse(%mine) : (vector<1xi32>) -> vector<1xi32>
      %all = fuse.pack %bits
          : vector<1xi32> to tensor<128xi32, #fuse.strided<1>>
      fuse.yield %all : tensor<128xi32, #fuse.strided<1>>
    }
    ```
  }];
  let arguments = (ins Arg<Variadic<AnyType>, "tiles and buffers">:$inputs);
  let results = (outs Variadic<AnyType>:$results);
  let regions = (region SizedRegion<1>:$body);
  let assemblyFormat = [{
    `` `(` ($inputs^ `:` type($inputs))? `)` (`->` type($results)^)?
    attr-dict-with-keyword $body
  }];
  let hasVerifier = 1;
  let hasRegionVerifier = 1;
}

def Fuse_UnpackOp : Fuse_Op<"unpack",
    [Pure, SameOperandsAndResultElementType]> {
  let summary = "The elements of a tile that this thread holds";
  let description = [{
    Gives the thread's registers in the order of the layout's slots. Valid only
    inside `fuse.inline`. Costs nothing.

    ```mlir
    %mine = fuse.unpack %t : tensor<512xf32, #fuse.strided<4>> to vector<4xf32>
    ```
  }];
  let arguments = (ins Arg<Fuse_Tile, "a tile with a layout">:$tile);
  let results = (outs FixedVectorOfRank<[1]>:$registers);
  let assemblyFormat = [{
    $tile attr-dict `:` type($tile) `to` type($registers)
  }];
  let hasVerifier = 1;
}

def Fuse_PackOp : Fuse_Op<"pack", [Pure, SameOperandsAndResultElementType]> {
  let summary = "A tile made of every thread's registers";
  let description = [{
    The inverse of `fuse.unpack`. Threads that hold the same element in the
    result's layout must supply the same value for it.

    ```mlir
    %t = fuse.pack %mine : vector<4xf32> to tensor<512xf32, #fuse.strided<4>>
    ```
  }];
  let arguments = (ins
    Arg<FixedVectorOfRank<[1]>, "one element for each slot">:$registers);
  let results = (outs Fuse_Tile:$tile);
  let assemblyFormat = [{
    $registers attr-dict `:` type($registers) `to` type($tile)
  }];
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_TILEREGIONOPS_TD

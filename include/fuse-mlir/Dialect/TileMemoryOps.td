//===- TileMemoryOps.td - Between tiles and global memory --*- tablegen -*-===//
//
// `load` and `store` address a window by coordinates and mask it themselves.
// `gather` and `scatter` take offsets and masks, and can express any access.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_TILEMEMORYOPS_TD
#define FUSE_DIALECT_TILEMEMORYOPS_TD

include "fuse-mlir/Dialect/TileTypes.td"

def Fuse_AlignmentAttr : DefaultValuedOptionalAttr<I64Attr, "0">;

def Fuse_LoadOp : Fuse_Op<"load", [AttrSizedOperandSegments]> {
  let summary = "Read a window of a buffer";
  let description = [{
    Reads the window whose first element is at the signed `offsets`, one for
    each dimension of the buffer. A tile of lower rank spans the buffer's last
    dimensions. Elements outside the buffer, on either side, are not touched
    and read as `fill`, or as an unspecified value if there is none.

    `align` promises that every row of the window starts at a multiple of that
    many bytes. It allows wide accesses where the types alone do not.
    `in_bounds` promises that the window lies within the buffer.

    From shared memory, a window that is known to be in bounds is read by
    `ldmatrix` if its layout is that of a tensor core's operand.

    ```mlir
    %t = fuse.load %in[%row, %c0] fill(%zero : f32) align 16
        : memref<?x?xf32> -> tensor<64x8xf32>
    ```
  }];
  let arguments = (ins
    Arg<AnyStridedMemRef, "the buffer to read", [MemRead]>:$source,
    Arg<Variadic<Index>, "where the window starts">:$offsets,
    Arg<Optional<Fuse_TileElement>, "the value outside the buffer">:$fill,
    Arg<Fuse_AlignmentAttr, "of each row, in bytes; 0 if unknown">:$alignment,
    Fuse_PropSince<2, UnitProp, "false">:$in_bounds);
  let results = (outs Fuse_Tile:$result);
  let assemblyFormat = [{
    $source `[` $offsets `]` (`fill` `(` $fill^ `:` type($fill) `)`)?
    (`align` $alignment^)? (`in_bounds` $in_bounds^)? attr-dict
    `:` type($source) `->` type($result)
  }];
  let hasVerifier = 1;
}

def Fuse_StoreOp : Fuse_Op<"store"> {
  let summary = "Write a window of a buffer";
  let description = [{
    The counterpart of `fuse.load`. Elements outside the buffer are dropped.
    Of the threads that hold the same element, one stores it.

    ```mlir
    fuse.store %t, %out[%row, %c0] : tensor<64x8xf32>, memref<?x8xf32>
    ```
  }];
  let arguments = (ins
    Arg<Fuse_Tile, "the tile to write">:$value,
    Arg<AnyStridedMemRef, "the buffer to write", [MemWrite]>:$dest,
    Arg<Variadic<Index>, "where the window starts">:$offsets,
    Arg<Fuse_AlignmentAttr, "of each row, in bytes; 0 if unknown">:$alignment,
    Fuse_PropSince<2, UnitProp, "false">:$in_bounds);
  let assemblyFormat = [{
    $value `,` $dest `[` $offsets `]` (`align` $alignment^)?
    (`in_bounds` $in_bounds^)? attr-dict `:` type($value) `,` type($dest)
  }];
  let hasVerifier = 1;
}

defvar Fuse_AddressingArguments = (ins
  Arg<Fuse_OffsetTile, "in elements, from the buffer's first">:$offsets,
  Arg<Optional<Fuse_MaskTile>, "which runs or elements to touch">:$mask,
  Arg<OptionalAttr<I64Attr>, "the dimension that is consecutive">:$runDim,
  Arg<Fuse_AlignmentAttr, "of each run, in bytes; 0 if unknown">:$alignment,
  Arg<DefaultValuedOptionalAttr<DenseI64ArrayAttr, "{}">,
      "the dimensions that are adjacent in memory, fastest first">:$order);

defvar Fuse_AddressingFormat = [{
  `[` $offsets `]` (`mask` $mask^)? (`run` $runDim^)? (`align` $alignment^)?
  (`order` $order^)? attr-dict `:`
}];

def Fuse_GatherOp : Fuse_Op<"gather"> {
  let summary = "Read elements, or runs of them, at given offsets";
  let description = [{
    `offsets` counts elements from the buffer's first one: the buffer's own
    offset applies, its strides do not. It has the result's shape, except that
    it has size 1 in the `run` dimension, along which the elements are
    consecutive in memory. `align` promises the alignment of each run's start.

    A mask of the offsets' shape turns whole runs on or off, and costs one
    predicate. With a mask of the result's shape, a run that is partly on is
    read element by element. What is masked off is never touched, may have a
    poison offset, and reads as an unspecified value that is not poison.

    `order` only guides the choice of a layout. A buffer that the kernel never
    writes is read through the read-only cache.

    ```mlir
    %t = fuse.gather %in[%starts] mask %inside run 1 align 16 order [1, 0]
        : memref<?xf32>, tensor<512x1xi32>, tensor<512x1xi1>
        -> tensor<512x4xf32>
    ```
  }];
  let arguments = !con(
    (ins Arg<AnyStridedMemRef, "the buffer to read", [MemRead]>:$source),
    Fuse_AddressingArguments);
  let results = (outs Fuse_Tile:$result);
  let builders = [
    OpBuilder<(ins "::mlir::Type":$result, "::mlir::Value":$source,
      "::mlir::Value":$offsets, "::mlir::Value":$mask,
      "std::optional<int64_t>":$runDim, "int64_t":$alignment,
      "::llvm::ArrayRef<int64_t>":$order)>
  ];
  let assemblyFormat = !strconcat("$source", Fuse_AddressingFormat, [{
    type($source) `,` type($offsets) (`,` type($mask)^)? `->` type($result)
  }]);
  let hasVerifier = 1;
}

def Fuse_ScatterOp : Fuse_Op<"scatter"> {
  let summary = "Write elements, or runs of them, at given offsets";
  let description = [{
    The counterpart of `fuse.gather`. Of the threads that hold the same
    element, one stores it. If two elements have the same offset, either wins.
    The same holds between two scatters to global memory that both have the
    attribute `fuse.unordered`, which saves the barrier between them.

    ```mlir
    fuse.scatter %t, %out[%starts] run 1 align 16 order [1, 0]
        : tensor<512x4xf32>, memref<?xf32>, tensor<512x1xi32>
    ```
  }];
  let arguments = !con(
    (ins Arg<Fuse_Tile, "the tile to write">:$value,
         Arg<AnyStridedMemRef, "the buffer to write", [MemWrite]>:$dest),
    Fuse_AddressingArguments);
  let builders = [
    OpBuilder<(ins "::mlir::Value":$value, "::mlir::Value":$dest,
      "::mlir::Value":$offsets, "::mlir::Value":$mask,
      "std::optional<int64_t>":$runDim, "int64_t":$alignment,
      "::llvm::ArrayRef<int64_t>":$order)>
  ];
  let assemblyFormat = !strconcat("$value `,` $dest", Fuse_AddressingFormat, [{
    type($value) `,` type($dest) `,` type($offsets) (`,` type($mask)^)?
  }]);
  let extraClassDeclaration = [{
    /// It is discardable, since to lose it only costs a barrier.
    static constexpr ::llvm::StringLiteral unorderedAttrName = "fuse.unordered";
  }];
  let hasVerifier = 1;
}

#endif // FUSE_DIALECT_TILEMEMORYOPS_TD

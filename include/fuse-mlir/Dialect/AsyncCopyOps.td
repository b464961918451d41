//===- AsyncCopyOps.td - Copies that bypass the registers --*- tablegen -*-===//
//
// A copy from global to shared memory lands at some time between its start and
// the wait that covers it. Keeping other accesses off its bytes meanwhile is up
// to the author; the barriers before its start and after its wait are not.
//
//===----------------------------------------------------------------------===//

#ifndef FUSE_DIALECT_ASYNCCOPYOPS_TD
#define FUSE_DIALECT_ASYNCCOPYOPS_TD

include "fuse-mlir/Dialect/TileMemoryOps.td"

def Fuse_AsyncCopyOp : Fuse_Op<"async_copy", [AttrSizedOperandSegments]> {
  let summary = "Start to copy a window from global to shared memory";
  let description = [{
    Like a `fuse.load` with a fill of zero and a `fuse.store` of a tile of
    `shape`. `align` and `in_bounds` speak of the source. The window must lie
    within the destination.

    Rows that are not known to be aligned to 4 bytes on both sides go through
    registers, and so do not overlap with other work.

    ```mlir
    fuse.async_copy %a[%row, %k] to %ring[%stage, %c0, %c0] shape [128, 32]
        : memref<?x512xf16>
        to memref<3x128x32xf16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins
    Arg<AnyStridedMemRef, "a buffer in global memory", [MemRead]>:$source,
    Arg<Variadic<Index>, "where the window starts there">:$sourceOffsets,
    Arg<AnyStaticShapeMemRef, "a shared buffer", [MemWrite]>:$dest,
    Arg<Variadic<Index>, "where the window starts there">:$destOffsets,
    Arg<DenseI64ArrayAttr, "of the window">:$shape,
    Arg<Fuse_AlignmentAttr, "of each row, in bytes; 0 if unknown">:$alignment,
    Arg<UnitAttr, "whether the window lies within the source">:$in_bounds);
  let assemblyFormat = [{
    $source `[` $sourceOffsets `]` `to` $dest `[` $destOffsets `]`
    `shape` $shape (`align` $alignment^)? (`in_bounds` $in_bounds^)? attr-dict
    `:` type($source) `to` type($dest)
  }];
  let hasVerifier = 1;
}

def Fuse_AsyncGatherOp : Fuse_Op<"async_gather", [AttrSizedOperandSegments]> {
  let summary = "Start to copy runs at given offsets to shared memory";
  let description = [{
    Each of the `offsets` names `length` consecutive elements of the source, as
    in `fuse.gather`. Side by side along the last dimension they fill a window,
    which must lie within the destination. A run whose `mask` is off is not
    read, and becomes zeros. `align` promises the alignment of each run's start.

    This fills a window of 128x32:

    ```mlir
    fuse.async_gather %a[%starts] mask %inside length 8 align 16
        to %ring[%stage, %c0, %c0]
        : memref<?xf16>, tensor<128x4xi32>, tensor<128x4xi1>
        to memref<3x128x32xf16, #gpu.address_space<workgroup>>
    ```
  }];
  let arguments = (ins
    Arg<AnyStridedMemRef, "a buffer in global memory", [MemRead]>:$source,
    Arg<Fuse_OffsetTile, "in elements, from the buffer's first">:$offsets,
    Arg<Optional<Fuse_MaskTile>, "which runs to read">:$mask,
    Arg<AnyStaticShapeMemRef, "a shared buffer", [MemWrite]>:$dest,
    Arg<Variadic<Index>, "where the window starts there">:$destOffsets,
    Arg<ConfinedAttr<I32Attr, [IntPositive]>, "of each run">:$length,
    Arg<Fuse_AlignmentAttr, "of each run, in bytes; 0 if unknown">:$alignment);
  let assemblyFormat = [{
    $source `[` $offsets `]` (`mask` $mask^)? `length` $length
    (`align` $alignment^)? `to` $dest `[` $destOffsets `]` attr-dict
    `:` type($source) `,` type($offsets) (`,` type($mask)^)? `to` type($dest)
  }];
  let extraClassDeclaration = [{
    /// Of the window.
    SmallVector<int64_t> getShape();
  }];
  let hasVerifier = 1;
}

def Fuse_AsyncCommitOp : Fuse_Op<"async_commit"> {
  let summary = "Close a group of copies";
  let description = [{
    The copies since the last commit become a group, even if there are none.

    ```mlir
    fuse.async_commit
    ```
  }];
  let assemblyFormat = "attr-dict";
}

class Fuse_WaitOp<string mnemonic> : Fuse_Op<mnemonic> {
  let arguments = (ins
    DefaultValuedOptionalAttr<
        ConfinedAttr<I32Attr, [IntNonNegative, IntMaxValue<63>]>, "0">:$keep);
  let assemblyFormat = "(`keep` $keep^)? attr-dict";
}

def Fuse_AsyncWaitOp : Fuse_WaitOp<"async_wait"> {
  let summary = "Wait for copies to land";
  let description = [{
    Waits for all groups but the newest `keep`. Without `keep` it waits for all
    copies, committed or not, and only that frees a destination's bytes for
    other buffers.

    ```mlir
    fuse.async_wait keep 1
    ```
  }];
}

#endif // FUSE_DIALECT_ASYNCCOPYOPS_TD
